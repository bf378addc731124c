package spec

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/gitops"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
)

// HandOver is how a control plane gets a release that meshup can take over.
type HandOver struct {
	Cause string
	Steps []string
	Next  string
}

// RefuseUnadoptable explains why a running control plane, of the catalogue's listing, has no release of its own, and how to give it one.
// plain is the explanation for one that no release holds. It is told the tool that manages the control plane, if one does.
func (e *Env) RefuseUnadoptable(ctx context.Context, listing string, running object.Object, plain func(*gitops.Owner) HandOver) {
	owner, err := gitops.NewFinder(ctx, e.Cluster).Of(running)
	if e.Fail(err) {
		return
	}
	release, err := e.releaseOf(ctx, running)
	if e.Fail(err) {
		return
	}

	way := plain(owner)
	charts := wrappedBeside(release, listing)
	switch {
	case len(charts) > 0:
		way = unwrap(release, charts)
	case release != nil && release.StoredIn() != release.Namespace():
		way = MoveRecords(release)
	}
	refusal := way.Problem(object.RefOf(running).String(), owner)
	refusal.At = e.Doc.At(e.Path(""))
	e.Fail(refusal)
}

// Problem starts the steps with those that have the owner, which may be nil, let go.
func (h HandOver) Problem(subject string, owner *gitops.Owner) problem.Problem {
	if owner != nil && len(h.Steps) > 0 {
		h.Steps = append(owner.LetGo(), h.Steps...)
	}
	if owner != nil {
		h.Cause = "is managed by " + owner.String() + "; it " + h.Cause
	}
	return problem.Problem{Object: subject, Cause: h.Cause, Evidence: problem.Numbered(h.Steps), Next: h.Next}
}

// releaseOf finds the release that an object names, wherever that is stored.
func (e *Env) releaseOf(ctx context.Context, live object.Object) (*helm.Release, error) {
	name, namespace := helm.Owner(live)
	if name == "" {
		return nil, nil
	}
	all, err := e.Store.All(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(all, func(r *helm.Release) bool { return r.Name() == name && r.Namespace() == namespace }); i >= 0 {
		return all[i], nil
	}
	return nil, nil
}

// MoveRecords is the way for a release that Flux stores beside its HelmRelease, where neither Helm nor meshup looks.
func MoveRecords(r *helm.Release) HandOver {
	return HandOver{
		Cause: fmt.Sprintf("has its release, %s, stored in namespace %s rather than in %s", r.Name(), r.StoredIn(), r.Namespace()),
		Steps: r.MoveCommands(),
		Next:  "move the release's records with these steps, which restart nothing, then run `meshup import`",
	}
}

// Wrapped is one of the catalogue's charts, as a subchart of another.
type Wrapped struct {
	helm.Subchart
	// Key is the catalogue's for Listing.
	Key     string
	Listing catalogue.Listing
}

// WrappedCharts lists the catalogue's charts that a release includes as subcharts. Helm stores only the alias of
// a subchart that has one, so one is known by the end of its name. A name such as base needs the catalogue's keyword too.
func WrappedCharts(r *helm.Release) (wrapped []Wrapped) {
	for _, subchart := range r.Subcharts() {
		best := Wrapped{Subchart: subchart}
		for key, listing := range catalogue.All() {
			named := strings.HasSuffix(strings.ToLower(subchart.Name), listing.Chart)
			sameVendor := strings.Contains(subchart.Name+" "+subchart.Repo, listing.Keyword)
			if named && sameVendor && len(listing.Chart) > len(best.Listing.Chart) {
				best.Key, best.Listing = key, listing
			}
		}
		if best.Key != "" {
			wrapped = append(wrapped, best)
		}
	}
	return wrapped
}

// wrappedBeside keeps those from the same repository as a catalogue entry. The release may be nil.
func wrappedBeside(r *helm.Release, listing string) []Wrapped {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(WrappedCharts(r), func(w Wrapped) bool { return w.Listing.Repo != catalogue.All()[listing].Repo })
}

// unwrap is the way to give each of a wrapper's subcharts a release of its own.
func unwrap(wrapper *helm.Release, charts []Wrapped) HandOver {
	name, namespace := wrapper.Name(), wrapper.Namespace()
	steps := []string{
		fmt.Sprintf("helm get values %s -n %s --all -o json > wrapper.json", name, wrapper.StoredIn()),
		"kubectl delete " + wrapper.RecordsForKubectl(),
	}

	for _, chart := range charts {
		install := fmt.Sprintf("helm install %s %s --repo %s --version '%s' -n %s --take-ownership -f -",
			strings.ToLower(chart.Name), chart.Listing.Chart, chart.Listing.Repo, installedVersion(wrapper, chart.Subchart), namespace)
		ownName := cmp.Or(object.Text(wrapper.Values(), chart.Name, "name"), object.Text(wrapper.Defaults(), chart.Name, "name"))
		if chart.Listing.Chart == "gateway" && ownName == "" { // it names its objects after the release
			install += " --set-string name=" + name
		}
		steps = append(steps, fmt.Sprintf(`jq '(.[%q] // {}) * {global: (.global // {})}' wrapper.json | %s`, chart.Name, install))
	}

	return HandOver{
		Cause: fmt.Sprintf("is part of release %s/%s, whose chart %s wraps the mesh's own", namespace, name, wrapper.Chart()),
		Steps: append(steps, "rm wrapper.json"),
		Next: "give each chart a release of its own with these steps and Helm 3.17 or later, then run `meshup import`; " +
			"they keep the CA, the mesh's own pods roll once, and the wrapper's other objects stay with no release",
	}
}

// installedVersion reads a subchart's version from its objects' labels, since the wrapper may name a range.
func installedVersion(wrapper *helm.Release, subchart helm.Subchart) string {
	objects, _ := wrapper.Objects() // without them, what the wrapper names serves
	for _, o := range objects {
		version, labelled := strings.CutPrefix(object.Label(o, "helm.sh/chart"), subchart.Name+"-")
		if labelled && versions.InRange(version, subchart.Version) {
			return version
		}
	}
	return subchart.Version
}
