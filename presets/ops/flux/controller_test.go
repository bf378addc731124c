package flux_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/engine/source"
	"meshup/engine/values"
	"meshup/presets/ops/flux"
	"meshup/presets/ops/opstest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// installFlux gives a cluster Flux's own CRDs, from MESHUP_FLUX_CRDS or the folder flux beside the charts.
func installFlux(t *testing.T, u *opstest.User) {
	t.Helper()
	named := os.Getenv("MESHUP_FLUX_CRDS")
	dir := cmp.Or(named, filepath.Join(sandboxtest.Mirror(t), "..", "flux"))
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	require.NoError(t, err)
	if len(files) == 0 {
		const reason = "this test needs Flux's CRDs: set MESHUP_FLUX_CRDS to a folder of them"
		// `make mirror` does not fetch them, so they are expected only where they are named, or beside a shared folder of charts.
		isExpected := named != "" || filepath.Base(filepath.Dir(dir)) == "shared"
		require.False(t, isExpected && os.Getenv("CI") != "", reason)
		t.Skip(reason)
	}

	if u.Get(object.Namespace(flux.DefaultName)) != nil {
		return
	}
	for _, file := range files {
		crds, err := os.ReadFile(file)
		require.NoError(t, err)
		u.Create(string(crds))
	}
	u.Create(opstest.Namespace(flux.DefaultName, ""))
	opstest.Eventually(t, "Flux's kinds", func() bool {
		_, sources := u.Cluster.Typed.Discovery().ServerResourcesForGroupVersion("source.toolkit.fluxcd.io/v1")
		_, releases := u.Cluster.Typed.Discovery().ServerResourcesForGroupVersion("helm.toolkit.fluxcd.io/v2")
		return sources == nil && releases == nil
	})
}

// controllers stands in for Flux. It knows an export only by its folder and its Secrets, and renders with the helm command.
type controllers struct {
	t *testing.T
	u *opstest.User
	// root is the Git repository, and objects what the API server made of the kustomization.
	root    string
	objects []object.Object
}

// reconcile builds a kustomization and applies it server-side, as kustomize-controller does.
func reconcile(t *testing.T, u *opstest.User, root, dir string, secrets []object.Object, dryRun ...string) *controllers {
	t.Helper()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	require.NoError(t, err)
	manifest, err := built.AsYaml()
	require.NoError(t, err)
	objects, err := object.Parse(manifest)
	require.NoError(t, err)

	c := &controllers{t: t, u: u, root: root, objects: slices.Clone(secrets)}
	for _, o := range objects {
		client, served := u.Cluster.Resource(object.RefOf(o))
		require.True(t, served, object.RefOf(o))
		// A server-side apply refuses a field that the schema lacks.
		stored, err := client.Apply(t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: "kustomize-controller", Force: true, DryRun: dryRun})
		require.NoError(t, err, object.RefOf(o))
		c.objects = append(c.objects, stored)
	}
	return c
}

func (c *controllers) find(kind, name string) object.Object {
	c.t.Helper()
	at := slices.IndexFunc(c.objects, func(o object.Object) bool { return o.GetKind() == kind && o.GetName() == name })
	require.GreaterOrEqual(c.t, at, 0, "the export has no %s %s", kind, name)
	return c.objects[at]
}

func (c *controllers) spec(name string) map[string]any {
	return object.Map(c.find("HelmRelease", name).Object, "spec")
}

// arguments are those of the helm command for a HelmRelease: its name, chart, namespace and values.
func (c *controllers) arguments(name string) []string {
	spec, dir := c.spec(name), c.t.TempDir()
	merged := map[string]any{}
	for _, from := range object.Maps(spec, "valuesFrom") {
		var withheld map[string]any
		require.NoError(c.t, yaml.Unmarshal([]byte(object.Text(c.find("Secret", object.Text(from, "name")).Object, "stringData", "values.yaml")), &withheld))
		values.Overlay(merged, withheld)
	}
	values.Overlay(merged, object.Map(spec, "values"))
	require.Equal(c.t, spec["targetNamespace"], spec["storageNamespace"])

	arguments := []string{
		object.Text(spec, "releaseName"), c.chart(object.Map(spec, "chart", "spec")), "--namespace", object.Text(spec, "targetNamespace"),
		"--values", opstest.Write(c.t, dir, "values.yaml", object.YAML(object.Plain(merged))),
	}
	if object.Map(spec, "upgrade")["disableSchemaValidation"] == true {
		arguments = append(arguments, "--skip-schema-validation")
	}
	return arguments
}

func (c *controllers) chart(spec map[string]any) string {
	if object.Text(spec, "sourceRef", "kind") == "GitRepository" {
		return filepath.Join(c.root, object.Text(spec, "chart"))
	}
	repository := c.find("HelmRepository", object.Text(spec, "sourceRef", "name"))
	ref := source.Ref{Repo: object.Text(repository.Object, "spec", "url"), Name: object.Text(spec, "chart"), Version: object.Text(spec, "version")}
	dir := c.t.TempDir()
	require.NoError(c.t, source.New(source.Options{Mirror: c.u.Options.Mirror}).SaveMirror(c.t.Context(), dir, []source.Ref{ref}, nil))

	var archive string
	require.NoError(c.t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".tgz" {
			archive = path
		}
		return err
	}))
	return archive
}

// render returns a HelmRelease's objects and hooks, after its post-renderers.
func (c *controllers) render(name string, flags ...string) []object.Object {
	var stderr bytes.Buffer
	command := c.u.HelmCommand(slices.Concat([]string{"template"}, c.arguments(name), flags)...)
	command.Stderr = &stderr
	manifest, err := command.Output()
	require.NoError(c.t, err, "%s: %s", name, &stderr)
	objects, err := object.Parse(manifest)
	require.NoError(c.t, err)

	for _, renderer := range object.Maps(c.spec(name), "postRenderers") {
		var overlay patch.Overlay
		encoded, err := json.Marshal(renderer["kustomize"])
		require.NoError(c.t, err)
		require.NoError(c.t, json.Unmarshal(encoded, &overlay))
		objects, err = overlay.Run(objects)
		require.NoError(c.t, err)
	}
	return objects
}

// takeOver upgrades a release as helm-controller does one that it has not seen: with its post-renderers, and then its origin labels.
func (c *controllers) takeOver(name string) {
	objects := c.render(name, "--is-upgrade", "--no-hooks", "--dry-run=server", "--validate")
	for _, o := range objects {
		object.SetLabel(o, "helm.toolkit.fluxcd.io/name", name)
		object.SetLabel(o, "helm.toolkit.fluxcd.io/namespace", flux.DefaultName)
	}
	dir := c.t.TempDir()
	opstest.Write(c.t, dir, "rendered.yaml", object.Manifest(objects))
	renderer := opstest.Write(c.t, dir, "renderer", "#!/bin/sh\ncat >/dev/null\ncat \"$(dirname \"$0\")/rendered.yaml\"\n")
	require.NoError(c.t, os.Chmod(renderer, 0o700))
	c.u.Helm(slices.Concat([]string{"upgrade"}, c.arguments(name), []string{"--reset-values", "--post-renderer", renderer})...)
}
