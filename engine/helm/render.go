package helm

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mitchellh/copystructure"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/client-go/rest"

	"meshup/engine/object"
)

// Target is the release and the cluster that a chart is rendered for.
type Target struct {
	Name, Namespace string
	Revision        int
	Upgrade         bool
	KubeVersion     string
	// APIVersions is asked for the kinds that will exist, given the chart's own crds/ folder.
	APIVersions func(crds []object.Object) []string
	// Cluster answers a template's lookup. Without it, lookups find nothing.
	Cluster    *rest.Config
	SkipSchema bool
}

// Rendered is a chart's output.
type Rendered struct {
	// CRDs come from crds/ folders. Helm leaves them out of the release. Renders share them, so they must not be changed.
	CRDs []object.Object
	// Objects include the hooks, in Helm's install order.
	Objects []object.Object
	Notes   string
}

// ValidName checks a release name against Helm's rules.
func ValidName(name string) error { return chartutil.ValidateReleaseName(name) }

// Supports reports whether the chart's kubeVersion admits the given Kubernetes version.
func (c *Chart) Supports(kubeVersion string) bool {
	// Providers add a suffix, such as -gke.100, that semver would read as a pre-release.
	core, _, _ := strings.Cut(kubeVersion, "-")
	return c.KubeVersion == "" || chartutil.IsCompatibleRange(c.KubeVersion, core)
}

var capabilityTest = regexp.MustCompile(`APIVersions\.Has\s+"([^"]+)"`)

// AsksFor lists the API versions and kinds whose presence the templates can be seen to test for.
func (c *Chart) AsksFor() (kinds []string) {
	for _, template := range templatesOf(c.pristine) {
		for _, match := range capabilityTest.FindAllSubmatch(template.Data, -1) {
			kinds = append(kinds, string(match[1]))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(kinds)))
}

// AsksIndirectly reports whether the templates read the API versions in a way that AsksFor cannot follow, as through a variable.
func (c *Chart) AsksIndirectly() bool {
	return slices.ContainsFunc(templatesOf(c.pristine), func(template *chart.File) bool {
		return bytes.Count(template.Data, []byte(".APIVersions")) > len(capabilityTest.FindAll(template.Data, -1))
	})
}

var lookupCall = regexp.MustCompile(`lookup\s+["$.(]`)

// LooksUp reports whether the templates can be seen to read the cluster.
func (c *Chart) LooksUp() bool {
	return slices.ContainsFunc(templatesOf(c.pristine), func(template *chart.File) bool { return lookupCall.Match(template.Data) })
}

func templatesOf(parent *chart.Chart) []*chart.File {
	templates := slices.Clone(parent.Templates)
	for _, subchart := range parent.Dependencies() {
		templates = append(templates, templatesOf(subchart)...)
	}
	return templates
}

// CRDs returns the content of the crds/ folders of the chart and of the subcharts that values enable.
func (c *Chart) CRDs(values map[string]any) ([]object.Object, error) {
	if len(c.pristine.CRDObjects()) == 0 {
		return nil, nil
	}
	_, crds, err := c.prepare(values)
	return crds, err
}

func (c *Chart) prepare(values map[string]any) (*chart.Chart, []object.Object, error) {
	if c.pristine.Metadata.Type == "library" {
		return nil, nil, fmt.Errorf("%s is a library chart, which cannot be installed", c.Name)
	}
	for _, wanted := range c.pristine.Metadata.Dependencies {
		if !slices.ContainsFunc(c.pristine.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			return nil, nil, fmt.Errorf("its subchart %s is missing from charts/; run `helm dependency build`", wanted.Name)
		}
	}

	working := clone(c.pristine)
	if err := chartutil.ProcessDependenciesWithMerge(working, copyValues(values)); err != nil {
		return nil, nil, err
	}
	crds, err := c.parseCRDs(working.CRDObjects())
	return working, crds, err
}

// parseCRDs takes the files side by side, since a chart may have megabytes of them, and each only once.
func (c *Chart) parseCRDs(files []chart.CRD) ([]object.Object, error) {
	parse := func(file chart.CRD) func() ([]object.Object, error) {
		return func() ([]object.Object, error) { return object.Parse(file.File.Data) }
	}
	for _, file := range files {
		c.parsedCRDs.Start(file.Filename, parse(file))
	}

	var crds []object.Object
	for _, file := range files {
		objects, err := c.parsedCRDs.Get(file.Filename, parse(file))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Filename, err)
		}
		crds = append(crds, objects...)
	}
	return crds, nil
}

// Render runs the chart's templates. Values that its schema refuses give a SchemaError.
func (c *Chart) Render(values map[string]any, target Target) (*Rendered, error) {
	working, crds, err := c.prepare(values)
	if err != nil {
		return nil, err
	}
	kubeVersion, err := chartutil.ParseKubeVersion(target.KubeVersion)
	if err != nil {
		return nil, fmt.Errorf("reading Kubernetes version %q: %w", target.KubeVersion, err)
	}
	kubeVersion.Version = target.KubeVersion // parsing drops a suffix such as -gke.100, by which charts tell providers apart

	scope, err := chartutil.ToRenderValuesWithSchemaValidation(working, copyValues(values),
		chartutil.ReleaseOptions{
			Name: target.Name, Namespace: target.Namespace, Revision: target.Revision,
			IsUpgrade: target.Upgrade, IsInstall: !target.Upgrade,
		},
		&chartutil.Capabilities{
			KubeVersion: *kubeVersion, APIVersions: target.APIVersions(crds),
			HelmVersion: chartutil.DefaultCapabilities.HelmVersion,
		}, target.SkipSchema)
	if err != nil {
		return nil, asSchemaError(err, working.Name())
	}

	var templates engine.Engine
	if target.Cluster != nil {
		templates = engine.New(target.Cluster)
	}
	files, err := templates.Render(working, scope)
	if err != nil {
		return nil, err
	}

	rendered := &Rendered{CRDs: crds, Notes: files[path.Join(working.Name(), "templates", "NOTES.txt")]}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "NOTES.txt") || strings.HasPrefix(path.Base(name), "_") {
			continue
		}
		// Helm ends a document at any line that starts with ---, whatever follows. Its own splitter is slow on large files.
		for document := range strings.SplitSeq("\n"+strings.TrimSpace(files[name]), "\n---") {
			objects, err := object.Parse([]byte(strings.TrimSpace(document)))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			rendered.Objects = append(rendered.Objects, objects...)
		}
	}
	rendered.Objects = slices.DeleteFunc(rendered.Objects, isUnknownHook)
	slices.SortStableFunc(rendered.Objects, byInstallOrder)
	return rendered, nil
}

func byInstallOrder(a, b object.Object) int {
	return cmp.Or(installRank(a)-installRank(b), strings.Compare(a.GetKind(), b.GetKind()))
}

func installRank(o object.Object) int {
	if rank := slices.Index(releaseutil.InstallOrder, o.GetKind()); rank >= 0 {
		return rank
	}
	return len(releaseutil.InstallOrder)
}

// clone copies the parts of a chart that Helm changes while it processes dependencies.
func clone(original *chart.Chart) *chart.Chart {
	copied := *original
	copied.Metadata = copystructure.Must(copystructure.Copy(original.Metadata)).(*chart.Metadata)
	copied.Values = copyValues(original.Values)
	var subcharts []*chart.Chart
	for _, subchart := range original.Dependencies() {
		subcharts = append(subcharts, clone(subchart))
	}
	copied.SetDependencies(subcharts...)
	return &copied
}

func copyValues(values map[string]any) map[string]any {
	if values == nil {
		return map[string]any{}
	}
	return copystructure.Must(copystructure.Copy(values)).(map[string]any)
}
