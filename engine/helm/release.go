package helm

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	helmtime "helm.sh/helm/v3/pkg/time"

	"meshup/engine/gitops"
	"meshup/engine/object"
)

// Status is a revision's status, as `helm history` shows it.
type Status string

// The statuses that meshup writes or acts on.
const (
	Deployed       = Status(release.StatusDeployed)
	Superseded     = Status(release.StatusSuperseded)
	Failed         = Status(release.StatusFailed)
	Uninstalling   = Status(release.StatusUninstalling)
	Uninstalled    = Status(release.StatusUninstalled)
	PendingInstall = Status(release.StatusPendingInstall)
	PendingUpgrade = Status(release.StatusPendingUpgrade)
)

// Pending reports whether a writer was at work when the status was stored.
func (s Status) Pending() bool { return release.Status(s).IsPending() || s == Uninstalling }

// Good reports whether the revision succeeded.
func (s Status) Good() bool { return s == Deployed || s == Superseded }

const (
	inputsLabel           = "meshup.io/inputs"
	secretPathsAnnotation = "meshup.io/secret-values"
	// Helm carries labels over to its own revisions, so only the description tells whose a revision is.
	descriptionSuffix = " (meshup)"
	// ownObjects describes the chart of a release that has no real one.
	ownObjects = "Objects written by meshup"
)

// Release is one stored revision of a release.
type Release struct {
	stored *release.Release
	// storedIn is the namespace of its Secret, for a revision that was read from one.
	storedIn string
}

// Content is what a new revision is made of.
type Content struct {
	Name, Namespace string
	// Chart is nil for a release of meshup's own objects, which has only a Version.
	Chart   *Chart
	Version string
	Values  map[string]any
	// SecretPaths are kept with the revision, so that its secrets stay masked
	// after they have left the config file.
	SecretPaths    []string
	Objects, Hooks []object.Object
	Notes          string
	// Inputs is a digest of all that the objects were rendered from.
	Inputs string
}

// NewRelease builds a revision that is yet to be numbered and stored.
func NewRelease(content Content) *Release {
	stored := &chart.Chart{Metadata: &chart.Metadata{
		APIVersion: chart.APIVersionV2, Name: content.Name, Version: content.Version, AppVersion: content.Version,
		Description: ownObjects,
	}}
	if content.Chart != nil {
		stored = content.Chart.forStore(content.Values)
	}

	if len(content.SecretPaths) > 0 {
		paths, _ := json.Marshal(content.SecretPaths)
		annotations := map[string]string{secretPathsAnnotation: string(paths)}
		maps.Insert(annotations, maps.All(stored.Metadata.Annotations))
		stored.Metadata.Annotations = annotations
	}

	r := &release.Release{
		Name: content.Name, Namespace: content.Namespace, Chart: stored, Config: content.Values,
		Manifest: object.Manifest(content.Objects), Info: &release.Info{Notes: content.Notes},
	}
	for _, hook := range content.Hooks {
		r.Hooks = append(r.Hooks, storedHook(hook))
	}
	r.Labels = map[string]string{inputsLabel: seal(content.Inputs, r.Manifest)}
	return &Release{stored: r}
}

// seal ties the inputs to the manifest, so a revision that Helm made from other values does not pass for meshup's.
func seal(inputs, manifest string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(inputs+manifest)))[:40]
}

// RenderedFrom reports whether meshup rendered this revision from these inputs.
func (r *Release) RenderedFrom(inputs string) bool {
	return r.stored.Labels[inputsLabel] == seal(inputs, r.stored.Manifest)
}

// Next returns the same content as the revision that follows latest, which is nil for the first.
func (r *Release) Next(latest *Release, now time.Time) *Release {
	next := *r.stored
	next.Version = 1
	next.Info = &release.Info{FirstDeployed: helmtime.Time{Time: now}, LastDeployed: helmtime.Time{Time: now}, Notes: r.stored.Info.Notes}
	next.Labels = map[string]string{}
	if latest != nil {
		next.Version, next.Info.FirstDeployed = latest.Revision()+1, latest.stored.Info.FirstDeployed
		maps.Copy(next.Labels, customLabels(latest.stored.Labels))
	}
	maps.Copy(next.Labels, customLabels(r.stored.Labels))
	return &Release{stored: &next}
}

// With returns the revision with another status. An empty description keeps the present one.
func (r *Release) With(status Status, description string) *Release {
	changed := *r.stored
	changed.Info, changed.Labels = new(*r.stored.Info), customLabels(r.stored.Labels)
	changed.Info.Status = release.Status(status)
	if description != "" {
		changed.Info.Description = description + descriptionSuffix
	}
	return &Release{stored: &changed}
}

func customLabels(all map[string]string) map[string]string {
	labels := maps.Clone(all)
	for _, key := range driver.GetSystemLabels() {
		delete(labels, key)
	}
	return labels
}

// Name is the release's name.
func (r *Release) Name() string { return r.stored.Name }

// Namespace is the release's namespace.
func (r *Release) Namespace() string { return r.stored.Namespace }

// StoredIn is the namespace of the revision's Secret. Only Flux makes it differ from the release's.
func (r *Release) StoredIn() string { return cmp.Or(r.storedIn, r.Namespace()) }

// Revision is the revision's number.
func (r *Release) Revision() int { return r.stored.Version }

// Status is the revision's status.
func (r *Release) Status() Status { return Status(r.stored.Info.Status) }

// Started is when work on the revision began.
func (r *Release) Started() time.Time { return r.stored.Info.LastDeployed.Time }

// ByMeshup reports whether meshup wrote the revision's present status.
func (r *Release) ByMeshup() bool {
	return strings.HasSuffix(r.stored.Info.Description, descriptionSuffix)
}

// Chart is the name of the revision's chart.
func (r *Release) Chart() string { return r.stored.Chart.Metadata.Name }

// IsOf reports whether the revision comes from a real chart of that name.
func (r *Release) IsOf(chart string) bool {
	return r.Chart() == chart && r.stored.Chart.Metadata.Description != ownObjects
}

// Home is the address of the project behind the revision's chart.
func (r *Release) Home() string { return r.stored.Chart.Metadata.Home }

// Keywords are those of the revision's chart.
func (r *Release) Keywords() []string { return r.stored.Chart.Metadata.Keywords }

// fluxSuffix is what Flux adds to a chart's version: a digest of the source, a generation of its values files, or both.
var fluxSuffix = regexp.MustCompile(`\+([0-9a-f]{12}(\.\d+)?|\d+)$`)

// Version is the version of the revision's chart, as its repository has it.
func (r *Release) Version() string {
	if r.Repackaged() {
		return fluxSuffix.ReplaceAllString(r.stored.Chart.Metadata.Version, "")
	}
	return r.stored.Chart.Metadata.Version
}

// Repackaged reports whether Flux made the revision's chart from a published one, whose defaults it may have changed.
func (r *Release) Repackaged() bool {
	return fluxSuffix.MatchString(r.stored.Chart.Metadata.Version) && strings.Contains(r.stored.Manifest, gitops.HelmReleaseLabel)
}

// Defaults returns a copy of the values in the revision's chart, with those of its subcharts.
func (r *Release) Defaults() map[string]any { return PlainValues(r.stored.Chart.Values) }

// Subchart is a chart that another one includes.
type Subchart struct {
	// Name is the key of its values, which is its alias if it has one. Version may be a range.
	Name, Version, Repo string
}

// Subcharts lists the subcharts that the revision has turned on.
func (r *Release) Subcharts() (subcharts []Subchart) {
	for _, dependency := range r.stored.Chart.Metadata.Dependencies {
		subcharts = append(subcharts, Subchart{cmp.Or(dependency.Alias, dependency.Name), dependency.Version, dependency.Repository})
	}
	return subcharts
}

// Values returns a copy of what `helm get values` shows.
func (r *Release) Values() map[string]any { return PlainValues(r.stored.Config) }

// SecretPaths are the --set keys of the values that came from secretValues.
func (r *Release) SecretPaths() (paths []string) {
	_ = json.Unmarshal([]byte(r.stored.Chart.Metadata.Annotations[secretPathsAnnotation]), &paths) // absent on most releases
	return paths
}

// Objects parses the revision's manifest.
func (r *Release) Objects() ([]object.Object, error) { return r.parse(r.stored.Manifest) }

// Hooks parses the revision's hooks.
func (r *Release) Hooks() ([]object.Object, error) {
	var manifest strings.Builder
	for _, hook := range r.stored.Hooks {
		manifest.WriteString("\n---\n" + hook.Manifest)
	}
	hooks, err := r.parse(manifest.String())
	hooks = slices.DeleteFunc(hooks, isUnknownHook)
	slices.SortStableFunc(hooks, byInstallOrder)
	return hooks, err
}

// tabbedBlock is a block that starts with a tab and does not state its indentation. Revisions that meshup has stored may hold one.
var tabbedBlock = regexp.MustCompile(`([:-] \|)([+-]?\n +\t)`)

func (r *Release) parse(manifest string) ([]object.Object, error) {
	objects, err := object.Parse([]byte(manifest))
	if err != nil && r.ByMeshup() {
		objects, err = object.Parse([]byte(tabbedBlock.ReplaceAllString(manifest, "${1}2${2}")))
	}
	if err != nil {
		return nil, fmt.Errorf("reading revision %d of release %s/%s: %w", r.Revision(), r.Namespace(), r.Name(), err)
	}
	return objects, nil
}

// Content returns what the revision was made of, to store it again.
func (r *Release) Content() (Content, error) {
	objects, err := r.Objects()
	if err != nil {
		return Content{}, err
	}
	hooks, err := r.Hooks()
	return Content{
		Name: r.Name(), Namespace: r.Namespace(), Chart: &Chart{pristine: r.stored.Chart, fromStore: true}, Version: r.Version(),
		Values: r.Values(), SecretPaths: r.SecretPaths(), Objects: objects, Hooks: hooks, Notes: r.stored.Info.Notes,
	}, err
}

// HasFilesOf reports whether the revision's chart has the templates, files and defaults of c. Helm stores no subcharts, so of those only the defaults count.
func (r *Release) HasFilesOf(c *Chart) bool {
	contentOf := func(stored *chart.Chart) string {
		files := map[string][]byte{}
		for _, file := range slices.Concat(stored.Templates, stored.Files) {
			files[file.Name] = file.Data
		}
		content, _ := json.Marshal([]any{files, PlainValues(stored.Values)}) // Helm stores the same as JSON
		return string(content)
	}
	return contentOf(r.stored.Chart) == contentOf(c.forStore(r.Values()))
}

// Notes is the chart's rendered NOTES.txt.
func (r *Release) Notes() string { return r.stored.Info.Notes }

// StoredChart returns the chart that the revision was rendered from. Helm stores no subcharts, so those of like, which may be nil, stand in.
func (r *Release) StoredChart(like *Chart) *Chart {
	stored := *r.stored.Chart
	stored.Metadata = new(*stored.Metadata)
	stored.SetDependencies()
	if like == nil {
		stored.Metadata.Dependencies = nil
	} else {
		borrowed := clone(like.pristine)
		stored.Metadata.Dependencies = borrowed.Metadata.Dependencies
		stored.SetDependencies(borrowed.Dependencies()...)
	}
	return &Chart{Name: r.Chart(), Version: r.Version(), AppVersion: stored.Metadata.AppVersion, pristine: &stored}
}
