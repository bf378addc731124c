package spec

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/source"
	"meshup/engine/values"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
)

// Block is a chart block and its path. Chart may be nil, for one that the file leaves out.
type Block struct {
	Path  string
	Chart *Chart
}

// Release is a preset's side of a chart-backed component. The user's blocks go over it.
type Release struct {
	// Name is the component's, and by default the release's.
	Name string
	// Listing is the key of the catalogue's entry.
	Listing string
	// Blocks are layered in order. The last is the component's own.
	Blocks []Block
	// These are defaults, over the catalogue's. With no Version, the installed one stays.
	ReleaseName, Namespace, Version, Repo string
}

// Placed is a release with every choice made. Its Version can decide which values to set.
type Placed struct {
	Release
	Chart source.Ref
}

// Place settles a release's name, namespace, chart and version.
func (e *Env) Place(ctx context.Context, r Release) Placed {
	listing := catalogue.All()[r.Listing]
	r.ReleaseName = cmp.Or(r.ReleaseName, r.Name)
	r.Namespace = cmp.Or(r.Namespace, listing.Namespace)
	r.Repo = cmp.Or(r.Repo, listing.Repo)
	chart, chartAt := listing.Chart, ""
	for _, block := range r.Blocks {
		if c := block.Chart; c != nil {
			e.CheckName(block.Path+".namespace", c.Namespace)
			e.CheckDuration(block.Path+".timeout", c.Timeout)
			r.ReleaseName = cmp.Or(c.ReleaseName, r.ReleaseName)
			r.Namespace = cmp.Or(c.Namespace, r.Namespace)
			r.Version = cmp.Or(c.Version, r.Version)
			r.Repo = cmp.Or(c.Repo, r.Repo)
			chart = cmp.Or(c.Chart, chart)
			chartAt = block.Path
		}
	}

	if repo, name, ok := splitOCI(chart); ok {
		r.Repo, chart = repo, name
	}
	placed := Placed{Release: r}
	if LooksLikePath(chart) || r.Repo == "" && chart != "" {
		placed.Chart.Path = e.Files.Path(chart)
		local, err := helm.OpenPath(placed.Chart.Path)
		if err != nil {
			e.Refuse(chartAt+".chart", "is not a chart that can be loaded: "+err.Error(),
				"give the path of a chart's folder or archive, relative to this file, or a name and a repo")
		} else {
			placed.Version = local.Version
		}
		return placed
	}
	placed.Version = e.settleVersion(ctx, r, chart)
	placed.Chart = source.Ref{Repo: r.Repo, Name: chart, Version: placed.Version}
	return placed
}

// LooksLikePath reports whether a `chart` key names a folder or an archive, whatever the repo says.
func LooksLikePath(chart string) bool {
	return strings.ContainsAny(chart, `/\`) || strings.HasPrefix(chart, ".") || strings.HasSuffix(chart, ".tgz")
}

// settleVersion picks a version where the file gives none, or a range: the installed one if it fits, else the newest tested one.
// For a chart that is not the catalogue's, the repository decides later.
func (e *Env) settleVersion(ctx context.Context, r Release, chart string) string {
	if r.Version != "" && !versions.IsRange(r.Version) {
		return r.Version
	}
	fits := func(version string) bool { return r.Version == "" || versions.InRange(version, r.Version) }

	installed := e.Installed(ctx, r.Namespace, r.ReleaseName)
	listing := catalogue.All()[r.Listing]
	switch {
	case installed != nil && installed.IsOf(chart) && fits(installed.Version()):
		return installed.Version()
	case chart != listing.Chart:
		return r.Version
	case r.Version == "":
		return listing.DefaultVersion()
	}

	// A preset chooses values and images by the version, so it cannot leave the choice to the repository.
	if tested := slices.IndexFunc(listing.Tested, fits); tested >= 0 {
		return listing.Tested[tested]
	}
	e.Refuse(r.lastPath()+".version", "no tested version of "+chart+" is in the range "+r.Version,
		"write one whole version, such as "+listing.DefaultVersion())
	return listing.DefaultVersion()
}

// splitOCI reads a chart written as Helm's command line takes it: oci://HOST/PATH/NAME.
func splitOCI(chart string) (repo, name string, ok bool) {
	last := strings.LastIndex(chart, "/")
	if !strings.HasPrefix(chart, "oci://") || last < len("oci://") {
		return "", "", false
	}
	return chart[:last], chart[last+1:], true
}

// Component builds a placed release's component: own values under the user's,
// with the stack's labels, placement and registry, and the user's patches.
func (e *Env) Component(p Placed, own map[string]any, needs ...string) component.Component {
	c := e.Bare(p.Name, p.lastPath(), needs...)
	c.Version, c.Block = p.Version, e.Path(p.lastPath())
	c.Release = &component.Release{
		Name: p.ReleaseName, Namespace: p.Namespace, Chart: p.Chart,
		Values: []values.Layer{{Origin: values.FromMeshup, Values: own}},
	}
	for _, block := range p.Blocks {
		if block.Chart != nil {
			c.Timeout = cmp.Or(block.Chart.Timeout, c.Timeout)
			c.Release.Values = append(c.Release.Values, e.layers(block)...)
			c.Transform.Patches = append(c.Transform.Patches, e.patches(block)...)
		}
	}

	listing := catalogue.All()[p.Listing]
	if supported, fits := listing.Support(p.Version, e.Facts.Version); !fits {
		e.Warn(p.lastPath()+".version",
			fmt.Sprintf("upstream supports %s %s on Kubernetes %s, and this is %s", listing.Chart, p.Version, supported, e.Facts.Minor()),
			"it may well work; for support, choose another version")
	}
	return c
}

func (r Release) lastPath() string {
	if len(r.Blocks) == 0 {
		return ""
	}
	return r.Blocks[len(r.Blocks)-1].Path
}

// Objects builds a component whose release, called name, holds objects that meshup writes.
func (e *Env) Objects(name, path, namespace string, objects []object.Object, needs ...string) component.Component {
	c := e.Bare(name, path, needs...)
	c.Release = &component.Release{Name: name, Namespace: namespace, Objects: objects, Rewindable: true}
	return c
}

// Bare builds a component with no release, for namespaces, manifests or objects outside Helm.
func (e *Env) Bare(name, path string, needs ...string) component.Component {
	return component.Component{
		Name: name, Owner: e.Key, At: e.Doc.At(e.Path(path)), Needs: slices.Clone(needs),
		Transform: patch.Transform{
			Labels: e.Stack.Labels, NodeSelector: e.Stack.NodeSelector, Tolerations: e.Stack.PodTolerations(),
			ImageRegistry: e.Stack.ImageRegistry, PullSecrets: e.Stack.ImagePullSecrets,
		},
	}
}

// PlaceAddon places the release of a preset whose own block is its chart block.
func (e *Env) PlaceAddon(ctx context.Context, name, listing string, block *Chart) Placed {
	return e.Place(ctx, Release{Name: name, Listing: listing, Blocks: []Block{{Chart: block}}})
}
