package ops_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// runEagerly runs an apply in which no step waits for the pods of its needs. Only presets can ask for that.
func runEagerly(t *testing.T, u *opstest.User, intent ops.Intent, emit event.Sink) *ops.Result {
	t.Helper()
	change := u.Plan(intent)
	for _, step := range change.Plan.Steps {
		step.NeedsOnlyWritten = step.Needs
	}
	result, err := u.Session().Run(t.Context(), change, emit)
	require.NoError(t, err)
	return result
}

const note = "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"

func TestAStepMayStartOnceItsNeedIsWritten(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("door", "1.0.0", files{"app.yaml": opstest.App("", "door", "app:1", "")})
	u.Chart("guest", "1.0.0", files{"note.yaml": note})
	defer u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("door")})()
	intent := u.Config("releases: [{name: door, chart: ./door}, {name: guest, chart: ./guest, needs: [door]}]")

	result := runEagerly(t, u, intent, func(e event.Event) {
		if e.Component == "guest" && e.State == event.Done {
			t.Cleanup(u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: opstest.PodsOf("door")}))
		}
	})
	assert.Contains(t, opstest.Outcome(t, result, "guest"), "done")
	assert.Contains(t, opstest.Outcome(t, result, "door"), "failed")
	assert.False(t, result.OK())
}

func TestANeedThatFailsBeforeItIsWrittenBlocksThoughItRollsBack(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("porch", "1.0.0", files{"note.yaml": note})
	u.Do(u.Config("releases: [{name: porch, chart: ./porch}]"))

	u.Chart("porch", "2.0.0", files{"note.yaml": note, "hook.yaml": hook("pre-upgrade", "doomed", "job:1")})
	u.Chart("caller", "1.0.0", files{"note.yaml": note})
	defer u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.FailJob, Match: opstest.PodsOf("doomed")})()
	const config = "releases: [{name: porch, chart: ./porch}, {name: caller, chart: ./caller, needs: [porch]}]"

	for _, rollBack := range []bool{true, false} {
		result := runEagerly(t, u, u.Config(config, ops.Flags{RollbackOnFailure: rollBack}), func(event.Event) {})
		require.Equal(t, rollBack, strings.Contains(opstest.Outcome(t, result, "porch"), "rolled back"))
		require.Contains(t, opstest.Outcome(t, result, "caller"), "blocked by porch")
	}
}

func TestAKnativeThatServesWaitsForTheGatewaysPods(t *testing.T) {
	u := opstest.Shared(t)
	u.Options.Mirror = sandboxtest.Mirror(t)
	intent := u.Config("istio: {revisions: [{version: 1.30.3}], gateway: {}}\naddons: {knative: {ingress: istio}}")
	needsOnlyWritten := func() []string {
		change, err := u.Session().Plan(t.Context(), intent, ops.Observer{})
		require.NoError(t, err)
		return change.Plan.Step("knative").NeedsOnlyWritten
	}
	require.NotEmpty(t, needsOnlyWritten())

	outline := strings.NewReplacer("widgets", "knativeservings", "Widget", "KnativeServing", "name: v1", "name: v1beta1")
	u.Borrow(outline.Replace(crd("operator.knative.dev", "")))
	u.Borrow(opstest.Namespace("knative-serving", "") +
		"---\n{apiVersion: operator.knative.dev/v1beta1, kind: KnativeServing, metadata: {name: knative-serving, namespace: knative-serving}}")
	require.Empty(t, needsOnlyWritten())
}

func TestNoPodStartsBeforeItsChartsKindsAreServed(t *testing.T) {
	for name, pods := range map[string]string{
		"early-hook": hook("pre-install", "early", "job:1"),
		"early-app":  opstest.App("", "early", "app:1", ""),
	} {
		t.Run(name, func(t *testing.T) {
			u := opstest.Shared(t)
			u.Chart(name, "1.0.0", files{"crds/widget.yaml": crd(name+".test", ""), "pods.yaml": pods})

			const withheld = 5
			var asked, started atomic.Int64
			u.Sandbox.Intercept(func(r sandbox.Request) int {
				if r.Path == "/apis/"+name+".test/v1" && asked.Add(1) <= withheld {
					return http.StatusNotFound
				}
				startsPods := strings.HasSuffix(r.Path, "/jobs") || strings.HasSuffix(r.Path, "/deployments")
				if r.Write && startsPods {
					started.Add(1)
					assert.Greater(t, asked.Load(), int64(withheld), "%s came before the kind", r.Path)
				}
				return 0
			})
			u.Do(u.Config("releases: [{name: " + name + ", chart: ./" + name + "}]"))
			require.EqualValues(t, 1, started.Load())
		})
	}
}

func TestACRDWhoseNamesClashFailsItsStepBeforeAnythingIsDeleted(t *testing.T) {
	u := opstest.Shared(t)
	u.Borrow(crd("clash.test", ""))
	u.Chart("clash", "1.0.0", files{"note.yaml": note})
	u.Do(u.Config("releases: [{name: clash, chart: ./clash}]"))

	u.Chart("clash", "2.0.0", files{"gadget.yaml": strings.ReplaceAll(crd("clash.test", ""), "widgets", "gadgets")})
	result := u.Fail(u.Again())
	assert.Contains(t, opstest.Outcome(t, result, "clash"), "failed: its names clash with another CRD's")
	assert.NotNil(t, u.Get(object.ConfigMap("clash", "note")))
}

func TestAUserWhoMayGetCRDsButNotListThemCanPlan(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("unlisted", "1.0.0", files{"crds/widget.yaml": crd("unlisted.test", "")})
	u.Do(u.Config("releases: [{name: unlisted, chart: ./unlisted}]"))

	u.Borrow(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: getter}
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  - {apiGroups: ["", apps, coordination.k8s.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: getter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: getter}
subjects: [{kind: User, name: getter}]
`)
	u.AwaitRight("getter", "list", "secrets", "")
	u.Options.Connection.Kubeconfig = opstest.Write(t, u.Dir, "kubeconfig", string(u.Sandbox.KubeconfigFor("getter")))
	require.False(t, u.Plan(u.Again()).Writes())

	u.Chart("unlisted", "2.0.0", files{"crds/gadget.yaml": crd("absent.test", "")})
	assert.Contains(t, u.Refusal(u.Again()), "create customresourcedefinitions")
}

func TestARunTakesOverItsPlansWatches(t *testing.T) {
	u := opstest.Shared(t)
	u.Borrow(opstest.Namespace("watched", "") + opstest.ForeignRevision("watched", "1.30.3", "prod-stable", ""))
	u.Sandbox.ResetRequests()
	u.Do(ops.Restart(nil, ops.Flags{}))

	watches := 0
	for _, r := range u.Sandbox.Requests() {
		if r.Path == "/api/v1/pods" && strings.Contains(r.Query, "watch=true") {
			watches++
		}
	}
	require.Equal(t, 1, watches)
}

// A watch that fails keeps a run from calling any trouble final, so it must open none that it does not need.
func TestARunDoesNotWatchWhatTheFileNoLongerHas(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("bystander", "1.0.0", files{"app.yaml": opstest.App("", "bystander", "app:1", "")})
	u.Chart("newcomer", "1.0.0", files{"note.yaml": note})
	u.Do(u.Config("releases: [{name: bystander, chart: ./bystander}]"))

	u.Sandbox.ResetRequests()
	u.Do(u.Config("releases: [{name: newcomer, chart: ./newcomer}]"))
	for _, r := range u.Sandbox.Requests() {
		assert.NotEqual(t, "/apis/apps/v1/namespaces/bystander/deployments", r.Path)
	}
}
