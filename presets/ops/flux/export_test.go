package flux_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/presets/ops/flux"
	"meshup/presets/ops/opstest"
)

func optionsFor(dir string) flux.Options {
	return flux.Options{Dir: dir, Namespace: flux.DefaultName, GitSource: flux.DefaultName}
}

// inRepository makes a folder a Git repository, as far as an export looks, and returns a place in it.
func inRepository(t *testing.T, root string) string {
	require.NoError(t, os.MkdirAll(filepath.Join(root, ".git"), 0o700))
	return filepath.Join(root, "clusters", "prod")
}

func exportOf(t *testing.T, u *opstest.User, dir string, accept ...problem.Check) *flux.Export {
	t.Helper()
	export, err := u.Session().ExportFlux(t.Context(), optionsFor(dir), ops.Flags{Accept: accept})
	require.NoError(t, err)
	return export
}

// generations lists what a restart adds to: the workloads' ReplicaSets and revisions.
func generations(u *opstest.User) (templates []string) {
	for _, kind := range []string{"ReplicaSet", "ControllerRevision"} {
		for _, o := range u.List("apps/v1", kind, "", "") {
			templates = append(templates, object.RefOf(o).String())
		}
	}
	return templates
}

// handOver has the stand-in for Flux take over every release, and checks what must hold afterwards.
func handOver(t *testing.T, u *opstest.User, dir string, export *flux.Export) *controllers {
	t.Helper()
	u.AwaitRest()
	steps, before := u.Plan(u.Again()).Plan.Steps, generations(u)
	c := reconcile(t, u, u.Dir, dir, export.Secrets)
	for _, step := range steps {
		if step.Release != nil {
			c.takeOver(step.Name)
		}
	}
	u.AwaitRest()
	assert.NotEmpty(t, before)
	assert.Equal(t, before, generations(u), "something restarted")

	assert.NoError(t, u.Status().Findings.Err())
	refusal := u.Refusal(u.Again())
	for _, step := range steps {
		if step.Release != nil {
			assert.Contains(t, refusal, "is managed by Flux's HelmRelease flux-system/"+step.Name+",")
		}
	}
	return c
}

func TestFluxTakesOverAndNoSecretReachesTheFolder(t *testing.T) {
	u := opstest.Shared(t)
	installFlux(t, u)
	t.Setenv("SHOP_DB", "correct, horse={battery}")
	u.Chart("shop", "1.0.0", map[string]string{
		"values.yaml":  "extra: kept\n",
		"app.yaml":     opstest.App("", "shop", "example.com/shop:1", ""),
		"secret.yaml":  "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {dsn: {{ quote .Values.db }}, env: {{ toJson .Values.env | quote }} }}",
		"setting.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: setting}, data: {extra: '{{ .Values.extra }}', home: '{{ .Values.home }}'}}",
	})
	opstest.Write(t, u.Dir, "plain.yaml", `
{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: "{{ .Values.kept }}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: staple-4711}}`)
	const stack = `
labels: {team: web}
imageRegistry: mirror.example.com
tolerations: [{key: spot, operator: Exists}]
releases:
  - {name: plain, manifests: [plain.yaml], namespace: shop}
  - name: shop
    chart: ./shop
    needs: [plain]
    values: {extra: null, home: "${HOME}", env: [{name: MODE, value: live}, {name: API_TOKEN, value: tango-0815}]}
    secretValues: {db: {env: SHOP_DB}}
    patches:
      - patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: shop}, spec: {minReadySeconds: 1}}"
      - {target: {kind: ConfigMap}, patch: "data: {patched: 'yes'}"}
`
	dir := inRepository(t, u.Dir)
	u.Config(stack)
	_, err := u.Session().ExportFlux(t.Context(), optionsFor(dir), ops.Flags{})
	require.ErrorContains(t, err, "the cluster differs from the config")

	u.Do(u.Again())
	u.Sandbox.ResetRequests()
	export := exportOf(t, u, dir)
	require.NoError(t, export.Write(dir))
	assert.Empty(t, u.Writes())
	for name, content := range export.Files {
		assert.NotRegexp(t, "horse|tango|staple", content, name)
	}
	assert.NotRegexp(t, "horse|tango|staple", export.Problems.Report())
	assert.Contains(t, export.Problems.Report(), "| Secret flux-system/shop-values")
	assert.Contains(t, export.Files["releases/shop.yaml"], "substitute: disabled")
	assert.Contains(t, export.Files["namespaces.yaml"], "prune: disabled")

	data := func() (all []any) {
		for _, ref := range []object.Ref{
			object.Secret("shop", "db"), object.Secret("shop", "login"), object.ConfigMap("shop", "note"), object.ConfigMap("shop", "setting"),
		} {
			all = append(all, u.Get(ref).Object["data"])
		}
		return all
	}
	before := data()
	c := handOver(t, u, dir, export)
	assert.Equal(t, before, data())
	assert.Equal(t, []map[string]any{{"name": "plain"}}, object.Maps(c.spec("shop"), "dependsOn"))
	assert.Equal(t, "./clusters/prod/charts/plain", object.Text(c.spec("plain"), "chart", "spec", "chart"))
}

// rendered plans a config with no cluster. Its chart ./app has one template.
func rendered(t *testing.T, root, template, release string) *plan.Plan {
	t.Helper()
	opstest.Write(t, root, "app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	opstest.Write(t, root, "app/templates/all.yaml", "---\n"+template)
	cfg, err := config.Load(opstest.Write(t, root, ops.DefaultFile, opstest.Header+"releases: [{name: app, chart: ./app, "+release+"}]"))
	require.NoError(t, err)
	planned, err := ops.New(ops.Options{}).Render(t.Context(), cfg, "")
	require.NoError(t, err)
	return planned
}

func build(t *testing.T, planned *plan.Plan, options flux.Options) *flux.Export {
	return flux.Build(t.Context(), planned, nil, "v"+ops.DefaultKubeVersion+".0", options)
}

func TestWhatCannotBeCarriedOverIsRefused(t *testing.T) {
	const note = "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"
	for name, c := range map[string]struct {
		template, release, want string
		elsewhere               bool
	}{
		"a password drawn on every render": {
			template: "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: x{{ randAlpha 20 }} }}",
			want:     "(?s)Secret app/db would be rewritten.*--accept flux-changes",
		},
		"pods that roll on every upgrade": {
			template: opstest.App("", "app", "app:1", "hostname: x{{ randAlpha 20 | lower }} "), want: "Deployment app/app would restart its pods",
		},
		"a secret in a patch": {
			template: note, release: "patches: [{target: {kind: ConfigMap}, patch: 'data: {password: hunter22}'}]",
			want: "meshup.yaml:2: a patch of app: holds a secret.*\n  next: .*apply$",
		},
		"what may be one": {
			template: note, release: "patches: [{target: {kind: ConfigMap}, patch: 'data: {id: a1b2c3d4e5f6a7b8c9d0e1f2}'}]", want: "--accept flux-patch-text",
		},
		"a chart outside the repository": {template: note, elsewhere: true, want: "outside the Git repository"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			dir := inRepository(t, root)
			if c.elsewhere {
				root = t.TempDir()
			}
			err := build(t, rendered(t, root, c.template, c.release), optionsFor(dir)).Write(dir)
			require.Error(t, err)
			assert.Regexp(t, c.want, err.Error())
			assert.NotContains(t, err.Error(), "hunter22")
			assert.NoDirExists(t, dir)
		})
	}
}

func TestSourcesHoldNoCredential(t *testing.T) {
	root := t.TempDir()
	planned := rendered(t, root, "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}", "")
	from := func(repo string) *flux.Export {
		chart := &planned.Step("app").Release.Chart
		chart.Path, chart.Name, chart.Repo = "", "app", repo
		return build(t, planned, optionsFor(root))
	}

	export := from("oci://robot:hunter22@registry.example.com/charts/")
	require.NoError(t, export.Problems.Err())
	assert.Regexp(t, `(?s)kind: HelmRepository.*name: registry-example-com-charts-\w{4}-login\n  type: oci\n  url: oci://registry.example.com/charts\n`,
		export.Files["sources.yaml"])
	assert.Contains(t, object.Manifest(export.Secrets), "password: hunter22")

	refusal := from("https://charts.example.com?token=hunter22").Problems.Errors().Report()
	assert.Contains(t, refusal, "its query may be a credential")
	assert.NotContains(t, refusal, "hunter22")

	assert.ErrorContains(t, build(t, planned, flux.Options{Dir: root, Namespace: "Flux System"}).Problems.Err(), "--flux-namespace: is not")
}

func TestAnExportReplacesOnlyItsOwnUneditedFiles(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(content)
	}
	export := func(files map[string]string) error { return (&flux.Export{Files: files}).Write(dir) }
	opstest.Write(t, dir, "mine.yaml", "mine")

	require.NoError(t, export(map[string]string{"a.yaml": "one\n", "releases/b.yaml": "one\n"}))
	opstest.Write(t, dir, "a.yaml", strings.ReplaceAll(read("a.yaml"), "\n", "\r\n"))
	require.NoError(t, export(map[string]string{"a.yaml": "two\n"}))
	assert.FileExists(t, filepath.Join(dir, "releases/b.yaml"))

	opstest.Write(t, dir, "releases/b.yaml", read("releases/b.yaml")+"edited: true\n")
	require.NoError(t, os.Symlink(outside, filepath.Join(dir, "charts")))
	require.NoError(t, os.Symlink("missing.yaml", filepath.Join(dir, "link.yaml")))
	for _, name := range []string{"mine.yaml", "releases/b.yaml", "releases", "charts/c.yaml", "link.yaml"} {
		assert.ErrorContains(t, export(map[string]string{"a.yaml": "three\n", name: "three\n"}), "| "+filepath.Join(dir, name))
	}
	assert.True(t, strings.HasSuffix(read("a.yaml"), "\ntwo\n"))
	assert.Equal(t, "mine", read("mine.yaml"))
	assert.NoFileExists(t, filepath.Join(outside, "c.yaml"))
}
