//go:build full

package flux_test

import (
	"cmp"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/docs/examples"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/flux"
	"meshup/presets/ops/opstest"
)

// keptByLookup is a Secret that Fission's chart draws anew where there is no cluster to read it back from. The hand-over below covers it.
const keptByLookup = "fission-internal-auth"

func TestFullEveryExampleIsAcceptedAndRendersTheSame(t *testing.T) {
	u := opstest.NewUserWithCharts(t, sandboxtest.Shared(t))
	installFlux(t, u)
	configs := map[string]string{"every setting of the stack": `
labels: {team: net, app: mesh}
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
imageRegistry: mirror.example.com
imagePullSecrets: [mirror]
istio: {mode: ambient, gateway: {}}
addons: {certManager: {}}`}
	names, err := fs.Glob(examples.Files, "*.yaml")
	require.NoError(t, err)
	for _, name := range names {
		configs[name] = opstest.Example(t, name)
	}

	for name, text := range configs {
		t.Run(name, func(t *testing.T) {
			root, planned := t.TempDir(), opstest.Render(t, text)
			dir := inRepository(t, root)
			export := build(t, planned, optionsFor(dir))
			for _, refusal := range export.Problems.Errors() {
				for _, line := range refusal.Evidence {
					assert.Contains(t, line, keptByLookup)
				}
			}
			export.Problems = export.Problems.Accept([]problem.Check{flux.CheckChanges})
			require.NoError(t, export.Write(dir))
			for path, content := range export.Files {
				assert.False(t, strings.Contains(content, "PRIVATE KEY-----"), path)
			}
			assert.NotContains(t, object.Manifest(export.Secrets), "BEGIN CERTIFICATE")

			c := reconcile(t, u, root, dir, export.Secrets, metav1.DryRunAll)
			for _, step := range planned.Steps {
				if step.Release != nil {
					assertSame(t, step, c.render(step.Name, "--kube-version", ops.DefaultKubeVersion+".0", "--api-versions", servedFor(planned, step)))
				}
			}
		})
	}
}

// servedFor lists the kinds that a cluster has once a step's needs are installed.
func servedFor(planned *plan.Plan, step *plan.Step) string {
	kinds := kube.BuiltInKinds()
	for _, change := range step.Direct {
		kinds.Learn(change.Wanted)
	}
	for needs := slices.Clone(step.Needs); len(needs) > 0; needs = append(needs[1:], planned.Step(needs[0]).Needs...) {
		kinds.Learn(planned.Step(needs[0]).Rendered()...)
	}
	return strings.Join(kinds.APIVersions(), ",")
}

// assertSame compares every field of every object. A hook with a random name only has to be there.
func assertSame(t *testing.T, step *plan.Step, byFlux []object.Object) {
	own := slices.Concat(step.Content.Objects, step.Content.Hooks)
	assert.Len(t, byFlux, len(own), step.Name)
	for _, wanted := range own {
		at := slices.IndexFunc(byFlux, func(o object.Object) bool {
			inPlace := wanted.GetNamespace() == "" || wanted.GetNamespace() == cmp.Or(o.GetNamespace(), step.Release.Namespace)
			return inPlace && o.GetKind() == wanted.GetKind() && o.GetName() == wanted.GetName() && helm.IsHook(o) == helm.IsHook(wanted)
		})
		if at < 0 {
			assert.True(t, helm.IsHook(wanted), "%s lacks %s", step.Name, object.RefOf(wanted))
			continue
		}
		if wanted.GetName() == keptByLookup {
			byFlux[at].Object["data"] = wanted.Object["data"]
		}
		byFlux[at].SetNamespace(wanted.GetNamespace())
		assert.Equal(t, object.YAML(normalised(wanted.Object)), object.YAML(normalised(byFlux[at].Object)), "%s: %s", step.Name, object.RefOf(wanted))
	}
}

// normalised leaves out nulls and empty metadata, which kustomize drops, and meshup's version mark on CRDs.
func normalised(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, item := range value {
			item = normalised(item)
			nested, isMap := item.(map[string]any)
			isEmpty := item == nil || isMap && len(nested) == 0 && (key == "annotations" || key == "labels")
			isMark := strings.HasPrefix(key, "meshup.io/") && strings.HasSuffix(key, "-version")
			if !isEmpty && !isMark {
				fields[key] = item
			}
		}
		return fields
	case []any:
		items := []any{}
		for _, item := range value {
			items = append(items, normalised(item))
		}
		return items
	}
	return value
}

func TestFullFluxTakesOverARunningMeshAndRestartsNothing(t *testing.T) {
	for _, name := range []string{"production-istio.yaml", "full-linkerd.yaml", "games-and-functions.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sandboxtest.Mirror(t)
			u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
			installFlux(t, u)
			u.ApplyAs("kustomize-controller", opstest.Namespace("shop", "kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system"))
			u.Do(u.Config(opstest.Example(t, name)))

			dir := inRepository(t, u.Dir)
			export := exportOf(t, u, dir)
			require.NoError(t, export.Write(dir))
			assert.NotContains(t, export.Files["namespaces.yaml"], "name: shop", "it is in Git already")
			assert.Equal(t, strings.Contains(opstest.Example(t, name), "shop"), strings.Contains(export.Problems.Report(), "| Namespace shop: "))

			before := secretsOf(u)
			handOver(t, u, dir, export)
			after := secretsOf(u)
			for name, data := range before {
				assert.True(t, reflect.DeepEqual(data, after[name]), "%s has changed", name)
			}
		})
	}
}

func secretsOf(u *opstest.User) map[string]any {
	data := map[string]any{}
	for _, secret := range u.List("v1", "Secret", "", "owner!=helm") {
		data[object.RefOf(secret).String()] = secret.Object["data"]
	}
	return data
}
