//go:build full

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
	"meshup/presets/spec"
)

// The differences that these tests allow are those in docs/helm.md.

func TestFullParityWithHelm(t *testing.T) {
	t.Parallel()
	box := sandboxtest.Start(t, sandbox.Options{})
	box.Inject(sandbox.Fault{Kind: sandbox.FailJob, Match: opstest.PodsOf("failing")})

	for name, chart := range map[string]map[string]string{"hooks": hooksChart, "objects": objectsChart} {
		t.Run("a chart of "+name, func(t *testing.T) {
			both := newTwins(t, box, name, chart)
			both.apply("install", "{}")
			both.apply("upgrade", "{stage: two, spare: {enabled: true}, doomed: null}")
			both.fail("an upgrade that fails before its writes", "{stage: two, spare: {enabled: true}, fail: pre-upgrade}")
			both.rollBack(2)
			both.fail("an upgrade that fails after its writes", "{stage: four, fail: post-upgrade}")
			both.rollBack(4)
			both.apply("another upgrade", "{stage: five}")
			both.uninstall()
		})
	}

	t.Run("failures do not pile up", func(t *testing.T) {
		both := newTwins(t, box, "trimmed", map[string]string{
			"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
			"b.yaml": "{{ if .Values.fail }}" + marker("Not_A_Name", "pre-upgrade", "0", "") + "{{ end }}",
		})
		both.apply("install", "{}")
		for range 10 {
			both.fail("a failed upgrade", "{fail: true}")
		}
		both.uninstall()
	})

	t.Run("Helm carries on", func(t *testing.T) { carryOn(t, opstest.NewUser(t, box)) })
}

const helmsSide, meshupsSide = "byhelm", "bymeshup"

// twins are one chart, installed twice under the same name: by Helm 3 in one namespace, and by meshup in another.
type twins struct {
	*opstest.User
	t    *testing.T
	name string
}

func newTwins(t *testing.T, box *sandbox.Sandbox, name string, chart map[string]string) twins {
	both := twins{opstest.NewUser(t, box), t, name}
	for _, side := range []string{helmsSide, meshupsSide} {
		opstest.Write(t, both.Dir, side+"/Chart.yaml", "{apiVersion: v2, version: 1.0.0, name: "+name+"}")
		for file, content := range chart {
			if !strings.Contains(file, "/") && file != "values.yaml" {
				file = "templates/" + file
			}
			opstest.Write(t, filepath.Join(both.Dir, side), file, strings.ReplaceAll(content, "SIDE", side))
		}
	}
	return both
}

func (b twins) namespace(side string) string { return b.name + "-" + side }

func (b twins) helmUpgrade(values string) []string {
	return []string{
		"upgrade", "--install", b.name, filepath.Join(b.Dir, helmsSide), "-n", b.namespace(helmsSide), "--create-namespace",
		"--reset-values", "--disable-openapi-validation", "-f", opstest.Write(b.t, b.Dir, "values.yaml", values),
	}
}

func (b twins) config(values string) ops.Intent {
	return b.Config(fmt.Sprintf("releases: [{name: %s, namespace: %s, chart: ./%s, values: %s}]", b.name, b.namespace(meshupsSide), meshupsSide, values))
}

func (b twins) apply(stage, values string) {
	b.Helm(b.helmUpgrade(values)...)
	b.Do(b.config(values))
	b.compare(stage)
}

func (b twins) fail(stage, values string) {
	out, err := b.HelmCommand(b.helmUpgrade(values)...).CombinedOutput()
	require.Error(b.t, err, "%s", out)
	b.Fail(b.config(values))
	b.compare(stage)
}

func (b twins) rollBack(revision int) {
	b.Helm("rollback", b.name, strconv.Itoa(revision), "-n", b.namespace(helmsSide))
	b.Do(ops.Intent{Command: spec.RollBack, Args: []string{b.name}})
	b.compare(fmt.Sprint("rollback to ", revision))
}

func (b twins) uninstall() {
	b.Helm("uninstall", b.name, "-n", b.namespace(helmsSide))
	b.Do(ops.Uninstall([]string{b.name}, ops.Flags{}))
	b.compare("uninstall")
}

func (b twins) compare(stage string) {
	b.t.Helper()
	describe := func(side string) string {
		state := object.Plain(map[string]any{"cluster": b.cluster(side), "hookOrder": b.hookOrder(side), "stored": b.stored(side)})
		return strings.ReplaceAll(object.YAML(state), side, "SIDE")
	}
	assert.Equal(b.t, describe(helmsSide), describe(meshupsSide), "after "+stage)
}

// cluster is a side's objects, less what Kubernetes gives each for itself.
func (b twins) cluster(side string) map[string]any {
	found := slices.DeleteFunc(b.List("apiextensions.k8s.io/v1", object.KindCRD, "", ""), func(crd object.Object) bool {
		return !strings.Contains(crd.GetName(), side)
	})
	for apiVersion, kinds := range map[string][]string{
		"v1": {"ConfigMap", "Secret", "ServiceAccount"}, "apps/v1": {"Deployment"}, "batch/v1": {"Job"},
		"rbac.authorization.k8s.io/v1": {"Role", "RoleBinding"}, side + ".test/v1": {"Widget"},
	} {
		for _, kind := range kinds {
			found = append(found, b.List(apiVersion, kind, b.namespace(side), "owner!=helm")...)
		}
	}

	objects := map[string]any{}
	for _, o := range found {
		if o.GetName() == "default" || o.GetName() == "kube-root-ca.crt" {
			continue
		}
		key := object.RefOf(o).String()
		if o.GetKind() == "Job" { // its spec holds its UID
			objects[key] = "exists"
			continue
		}
		annotations := withoutVersionMark(o).GetAnnotations()
		delete(annotations, "deployment.kubernetes.io/revision")
		o.Object["metadata"] = map[string]any{"labels": o.GetLabels(), "annotations": annotations}
		delete(o.Object, "status")
		objects[key] = o.Object
	}
	return objects
}

// withoutVersionMark takes off the mark by which meshup refuses to downgrade a CRD.
func withoutVersionMark(o object.Object) object.Object {
	annotations := o.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return o.GetKind() == object.KindCRD && strings.HasPrefix(key, "meshup.io/") })
	if len(annotations) == 0 {
		annotations = nil
	}
	o.SetAnnotations(annotations)
	return o
}

// hookOrder lists a side's ConfigMaps in the order that they were last written, if it has hooks among them.
func (b twins) hookOrder(side string) (names []string) {
	configMaps := b.List("v1", "ConfigMap", b.namespace(side), "")
	written := func(o object.Object) int {
		version, _ := strconv.Atoi(o.GetResourceVersion()) // etcd's revision
		return version
	}
	slices.SortFunc(configMaps, func(a, b object.Object) int { return written(a) - written(b) })
	for _, o := range configMaps {
		if helm.IsHook(o) || o.GetName() == "plain" {
			names = append(names, o.GetName())
		}
	}
	return names
}

// stored is a side's revisions as Helm reads them, less times and wording, and with their manifests parsed.
func (b twins) stored(side string) map[string]any {
	namespace := b.namespace(side)
	all, err := driver.NewSecrets(b.Cluster.Typed.CoreV1().Secrets(namespace)).List(func(*release.Release) bool { return true })
	require.NoError(b.t, err)

	parse := func(manifest string) (objects []any) {
		parsed, err := object.Parse([]byte(manifest))
		require.NoError(b.t, err)
		for _, o := range parsed {
			if o.GetKind() != object.KindCRD {
				o.SetNamespace(cmp.Or(o.GetNamespace(), namespace))
			}
			objects = append(objects, withoutVersionMark(o).Object)
		}
		return objects
	}

	revisions := map[string]any{}
	for _, r := range all {
		var hooks []any
		for _, hook := range r.Hooks {
			if len(hook.DeletePolicies) == 0 { // Helm spells the default out once the hook has run
				hook.DeletePolicies = []release.HookDeletePolicy{release.HookBeforeHookCreation}
			}
			hooks = append(hooks, []any{hook.Name, hook.Kind, hook.Events, hook.Weight, hook.DeletePolicies, hook.OutputLogPolicies, parse(hook.Manifest)})
		}
		files := map[string]string{}
		for _, file := range slices.Concat(r.Chart.Templates, r.Chart.Files) {
			files[file.Name] = strings.ReplaceAll(string(file.Data), side, "SIDE")
		}
		revisions[strconv.Itoa(r.Version)] = map[string]any{
			"status": r.Info.Status, "notes": r.Info.Notes, "values": r.Config, "manifest": parse(r.Manifest), "hooks": hooks,
			"chart": r.Chart.Metadata, "defaults": helm.PlainValues(r.Chart.Values), "files": files,
		}
	}
	return revisions
}

// carryOn leaves a release in each state that meshup can leave one in, for each Helm to upgrade, roll back and uninstall.
func carryOn(t *testing.T, u *opstest.User) {
	u.Chart("carried", "1.0.0", map[string]string{
		"values.yaml": "{stage: one, fail: never}",
		"a.yaml":      hooksChart["plain.yaml"] + marker("ran", everyEvent, "0", "") + failingJob("post-install", "") + failingJob("post-upgrade", ""),
	})
	programs := []string{"helm", "helm4"}
	const ok, upgraded, failing = "{}", "{stage: two}", "{stage: two, fail: post-upgrade}"
	states := map[string][2]string{
		"upgraded": {ok, upgraded}, "failed-install": {"{fail: post-install}", "{fail: post-install}"},
		"failed-upgrade": {ok, failing}, "rolled-back": {ok, failing}, "killed": {ok, failing},
	}

	for run := range 2 {
		config := "releases:"
		for _, program := range programs {
			for state, values := range states {
				config += fmt.Sprintf("\n- {name: %s-%s, chart: ./carried, values: %s}", program, state, values[run])
			}
		}
		u.Fail(u.Config(config))
	}
	u.Do(ops.Intent{Command: spec.RollBack, Args: []string{"helm-rolled-back", "helm4-rolled-back"}})

	store := helm.NewStore(u.Cluster)
	for _, program := range programs {
		u.HelmProgram = program
		for state := range states {
			name := program + "-" + state
			if state == "killed" {
				latest, err := store.Latest(t.Context(), name, name)
				require.NoError(t, err)
				require.NoError(t, store.Update(t.Context(), latest.With(helm.PendingUpgrade, "Upgrade underway")))
				u.Helm("rollback", name, "1", "-n", name) // as after a killed Helm
			}
			data := func() any { return u.Get(object.ConfigMap(name, "plain")).Object["data"] }

			u.Helm("upgrade", name, filepath.Join(u.Dir, "carried"), "-n", name, "--set", "stage=last", "--disable-openapi-validation")
			assert.Contains(t, data(), "last", name)
			u.Helm("rollback", name, "1", "-n", name, "--no-hooks")
			assert.Contains(t, data(), "one", name)
			assert.NotContains(t, data(), "last", name)
			u.Helm("uninstall", name, "-n", name)
			assert.Nil(t, u.Get(object.ConfigMap(name, "plain")), name)
		}
	}
}
