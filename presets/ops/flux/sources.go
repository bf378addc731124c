package flux

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// checkout is the Git repository that holds the export, from which Flux also takes the charts that are in no chart repository.
type checkout struct {
	// root is its folder on this machine, and dir the export's. isAssumed is true when there is no repository, and the two are the same.
	root, dir string
	isAssumed bool
}

func (e *exporter) findCheckout() {
	dir, err := filepath.Abs(e.Dir)
	if err != nil {
		e.refuse(e.Dir, "cannot be found: "+err.Error(), "name it by its whole path")
		return
	}
	dir = resolved(dir)

	e.checkout = checkout{root: dir, dir: dir, isAssumed: true}
	for root := dir; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, ".git")); err == nil {
			e.checkout = checkout{root: root, dir: dir}
			return
		}
	}
}

// resolved follows the links in an absolute path, of which the end need not exist yet.
func resolved(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	if name == filepath.Dir(name) {
		return name
	}
	return filepath.Join(resolved(filepath.Dir(name)), filepath.Base(name))
}

// inGit names a chart by its place in the checkout, and reports whether it is there.
func (e *exporter) inGit(chart string) (chartSpec, bool) {
	if e.checkout.isAssumed {
		e.Problems = append(e.Problems, problem.Problem{
			Warning: true, Object: e.Dir, Cause: "is in no Git repository, so the charts in it are named as if it were the root of one",
			Next: "if it is to be a folder in a repository, export straight to that folder",
		})
	}
	relative, err := filepath.Rel(e.checkout.root, chart)
	spec := chartSpec{Chart: "./" + filepath.ToSlash(relative), SourceRef: reference{Kind: "GitRepository", Name: e.GitSource}}
	return spec, err == nil && filepath.IsLocal(relative)
}

// chartSource says where Flux gets a real chart.
func (e *exporter) chartSource(step *plan.Step) chartSpec {
	chart := step.Release.Chart
	if chart.Path == "" {
		return chartSpec{Chart: chart.Name, Version: step.Version, SourceRef: reference{Kind: "HelmRepository", Name: e.addRepository(step)}}
	}

	absolute, err := filepath.Abs(chart.Path)
	spec, isThere := e.inGit(resolved(absolute))
	if err != nil || !isThere {
		e.refuse(step.Name, "has its chart in "+chart.Path+", outside the Git repository of "+e.Dir+", where Flux cannot reach it",
			"move the chart into that repository, or publish it and name its `repo`")
	}
	return spec
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// addRepository returns the name of the HelmRepository that has a step's chart. A registry gets one too, and no OCIRepository:
// helm-controller adds that one's digest to the chart's version, which restarts every pod that has the version in a label.
func (e *exporter) addRepository(step *plan.Step) string {
	address, err := url.Parse(step.Release.Chart.Repo)
	if err != nil || address.RawQuery != "" {
		e.refuse(step.Name, "has a repository whose address cannot be written out, since its query may be a credential", "give it an address with no query")
		return ""
	}
	user := address.User
	address.User, address.Path, address.RawPath = nil, strings.TrimRight(address.Path, "/"), ""

	// The digest tells apart the addresses that read the same once they are made into a name.
	const longest = 48
	words := notInName.ReplaceAllString(strings.ToLower(address.Host+address.Path), "-")
	digest := sha256.Sum256([]byte(address.String()))
	name := fmt.Sprintf("%s-%x", strings.Trim(words[:min(len(words), longest)], "-"), digest[:2])

	spec := helmRepositorySpec{URL: address.String(), Interval: "1h"}
	if address.Scheme == "oci" {
		spec.Type = "oci"
	}
	if user != nil {
		password, _ := user.Password()
		spec.SecretRef = &reference{Name: e.addSecret(name+"-login", map[string]string{"username": user.Username(), "password": password})}
	}
	if e.repositories[name] == nil || user != nil {
		ref := object.Ref{APIVersion: sourceAPI, Kind: "HelmRepository", Namespace: e.Namespace, Name: name}
		e.repositories[name] = object.New(ref, map[string]any{"spec": spec})
	}
	return name
}

// The objects are a file beside the template, and not the template itself, so that text such as {{ stays text.
const (
	ownTemplate      = "---\n{{ .Files.Get \"objects.yaml\" }}\n"
	withheldTemplate = `{{- range required "the objects that hold secrets come from valuesFrom" .Values.objects }}
---
{{ toYaml . }}
{{- end }}
`
)

// addOwnChart writes a release of meshup's own objects as a chart, which keeps its history and its place in the order.
// Objects that hold secrets are returned, as the values that the chart takes them from.
func (e *exporter) addOwnChart(step *plan.Step) (spec chartSpec, withheld map[string]any) {
	var open []object.Object
	var secret []any
	for _, o := range slices.Concat(step.Content.Objects, step.Content.Hooks) {
		if e.holdsSecret(o) {
			secret = append(secret, o.Object)
		} else {
			open = append(open, o)
		}
	}

	folder, template := path.Join("charts", step.Name), ownTemplate
	if len(secret) > 0 {
		template, withheld = template+withheldTemplate, map[string]any{"objects": secret}
	}
	e.Files[folder+"/Chart.yaml"] = object.YAML(map[string]any{"apiVersion": "v2", "name": step.Release.Name, "version": step.Content.Version})
	e.Files[folder+"/objects.yaml"] = object.Manifest(open)
	e.Files[folder+"/templates/objects.yaml"] = template

	spec, _ = e.inGit(filepath.Join(e.checkout.dir, folder))
	spec.ReconcileStrategy = "Revision" // or Flux would ignore an edit until the chart's version changes
	return spec, withheld
}
