package istio_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

var none ops.Flags

func installed(t *testing.T, config, workloads string) *opstest.User {
	t.Helper()
	u := newUser(t)
	u.Do(u.Config(config))
	u.Create(workloads)
	u.AwaitRest()
	return u
}

// workload is opstest.App as another kind, or with more in its spec.
func workload(kind, namespace, name, spec string) string {
	app := strings.Replace(opstest.App(namespace, name, "app:1", ""), "Deployment", kind, 1)
	return strings.Replace(app, "spec:\n", "spec:\n  "+strings.ReplaceAll(spec, "\n", "\n  ")+"\n", 1)
}

// proxiesOf names the revisions in an application's pods.
func proxiesOf(u *opstest.User, namespace, selector string) string {
	var revisions []string
	for _, pod := range u.List("v1", "Pod", namespace, selector) {
		if pod.GetDeletionTimestamp() == nil {
			revisions = append(revisions, object.Annotation(pod, "istio.io/rev"))
		}
	}
	slices.Sort(revisions)
	return strings.Join(slices.Compact(revisions), "+")
}

func crashesOnCanary(app string) sandbox.Fault {
	return sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool {
		return pod.Labels["app"] == app && pod.Annotations["istio.io/rev"] == "1-30-3"
	}}
}

// atSoak runs an intent, and calls then once a workload has begun its soak. then may stop the run.
func atSoak(t *testing.T, u *opstest.User, intent ops.Intent, then func(stop func())) *ops.Result {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result, err := u.Session().Do(ctx, intent, func(*ops.Change) (bool, error) { return true, nil }, func(e event.Event) {
		if strings.Contains(e.Message, "soaking") {
			then(stop)
		}
	})
	require.NoError(t, err)
	return result
}

// mirrorWithout copies the mirror's Istio charts, less one.
func mirrorWithout(t *testing.T, mirror, archive string) string {
	t.Helper()
	const charts = "blob.istio.io/istio-release/charts"
	partial := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(partial, charts), os.DirFS(filepath.Join(mirror, charts))))
	require.NoError(t, os.Remove(filepath.Join(partial, charts, archive)))
	return partial
}

func TestACanaryKeepsServingAndChangesOnlyWhatItIsAbout(t *testing.T) {
	t.Parallel()
	const before = "istio: {revisions: [{version: 1.29.6}], gateway: {}}"
	annotated := "metadata: {annotations: {sidecar.istio.io/proxyImage: my/proxy:1.29.6}, labels"
	pinned := strings.Replace(opstest.App("shop", "pinned", "app:1", ""), "metadata: {labels", annotated, 1)
	u := installed(t, strings.Replace(before, "gateway: {}", "gateway: {serviceAnnotations: {team: edge}}", 1),
		opstest.Namespace("shop", "istio-injection: enabled")+pinned+
			workload("Deployment", "shop", "recreate", "replicas: 3\nstrategy: {type: Recreate}")+workload("StatefulSet", "shop", "db", "serviceName: x")+
			"---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: recreate}, "+
			"spec: {minAvailable: 2, selector: {matchLabels: {app: recreate}}}}"+
			opstest.Namespace("search", "istio.io/rev: prod-stable")+opstest.App("search", "index", "app:1", ""))

	t.Log("an apply does not jump to a new version under running proxies")
	jump := u.Refusal(u.Config(strings.Replace(before, "1.29.6", "1.30.3", 1)))
	assert.Regexp(t, "(?s)straight to 1-30-3.*meshup canary start 1.30.3.*--skip-canary", jump)
	u.Plan(u.Again(ops.Flags{SkipCanary: true}))

	t.Log("a step goes by what was applied, whatever else the file lacks or gets wrong")
	u.Config(before + "\nreleases: [{name: foo}]")
	u.Do(ops.CanaryStart("1.30.3", none))
	shift := u.Plan(ops.CanaryShift([]string{"shop"}, none))
	assert.Contains(t, shift.Plan.AllProblems().Report(), "under istio, releases; this step carries none of that in")
	assert.Equal(t, "--allow-downtime", shift.Choices()[0].Flag)

	t.Log("a flag or a gate that could not do its job is said before any write")
	leaving := func(name string) ops.Intent { return ops.CanaryPromote(ops.Flags{LeaveOut: []string{name}}) }
	assert.Regexp(t, "(?s)names no meshed workload.*such as search/deploy/index", u.Refusal(leaving("search/deploy/idnex")))
	assert.Contains(t, u.Refusal(leaving("istio-ingress/deploy/istio-ingressgateway")), "cannot be left out")
	retiring := u.Plan(ops.Upgrade("1.30.3", ops.Flags{Retire: true, LeaveOut: []string{"search/deploy/index"}}))
	assert.Contains(t, retiring.Plan.AllProblems().Report(), "if 1-29-6 still has 3 workloads on it")
	u.Config(before + "\nrollout: {gate: {command: [./missing.sh]}}")
	assert.Contains(t, u.Refusal(shift.Intent), "gate command ./missing.sh: cannot be run")
	u.Config(before + "\nreleases: [{name: foo}]")

	t.Log("what would go down is left alone, and a pinned proxy is no upgrade")
	summary := u.Do(shift.Intent).Summary()
	assert.Contains(t, summary, "2 left alone, 1 pinned to another proxy")
	assert.Contains(t, summary, "left alone: shop/deploy/recreate, since a restart leaves it with no ready pod (its strategy is Recreate)")
	assert.Contains(t, summary, "pinned: shop/deploy/pinned stays on the proxy 1.29.6")
	assert.Equal(t, "1-29-6", proxiesOf(u, "shop", "app in (recreate, db)"))
	assert.Contains(t, u.Status().Findings.Report(), "shop/deploy/pinned: 1.29.6")
	assert.Equal(t, "edge", object.Annotation(u.Get(object.Ref{
		APIVersion: "v1",
		Kind:       "Service",
		Namespace:  "istio-ingress",
		Name:       "istio-ingressgateway",
	}), "team"))

	t.Log("a file from before the start does not undo the shift")
	assert.Regexp(t, "(?s)lacks shop.*--allow-downgrade", u.Refusal(u.Config(before)))

	t.Log("a soak that was interrupted is judged again, and can fail")
	soaked := ops.CanaryShift([]string{"search"}, none)
	soaked.Flags.Soak = new(time.Minute)
	require.True(t, atSoak(t, u, soaked, func(stop func()) { stop() }).Interrupted)
	var heal func()
	failed := atSoak(t, u, soaked, func(func()) { heal = u.Sandbox.Inject(crashesOnCanary("index")) })
	assert.Contains(t, opstest.Outcome(t, failed, "search/deploy/index"), "crashed after it was ready")
	heal()
	u.AwaitRest()
	u.Do(ops.CanaryShift([]string{"search"}, none))

	t.Log("a promotion is refused while a shifted workload is down, or a later phase's chart is missing")
	heal = u.Sandbox.Inject(crashesOnCanary("index"))
	opstest.Eventually(t, "the crash", func() bool { return strings.Contains(u.Status().Findings.Error(), "keeps crashing") })
	assert.Contains(t, u.Refusal(ops.CanaryPromote(none)), "search/deploy/index: container app keeps crashing")
	heal()
	u.AwaitRest()
	whole := u.Options
	u.Options.Mirror, u.Options.CacheDir = mirrorWithout(t, whole.Mirror, "gateway-1.30.3.tgz"), t.TempDir()
	assert.Contains(t, u.Refusal(ops.CanaryPromote(none)), "gateway-1.30.3")
	u.Options = whole

	t.Log("after a promotion that failed, the file from before the start still leads back")
	u.Sandbox.Inject(crashesOnCanary("db"))
	failed = u.Fail(ops.CanaryPromote(ops.Flags{AllowDowntime: true}))
	assert.Contains(t, failed.Summary(), "`meshup canary promote --allow-downtime`, or go back with `meshup canary rollback --allow-downtime`")
	assert.Contains(t, u.Refusal(ops.CanaryRetire()), "finish it with `meshup canary promote --allow-downtime`")
	u.Config(before)
	u.Do(*failed.Undo)
	assert.Equal(t, "1-29-6 1-29-6", proxiesOf(u, "shop", "")+" "+proxiesOf(u, "search", ""))
	assert.Equal(t, "enabled", object.Label(u.Get(object.Namespace("shop")), "istio-injection"))
	assert.Nil(t, u.Status().Step)
}

func TestAPatchThatNamesOneRevisionSaysHowToFitEvery(t *testing.T) {
	t.Parallel()
	const (
		shared    = "istio: {revisions: [{version: 1.29.6}], istiod: {patches: [{patch: '%s', target: %s}]}}"
		inherited = "istio: {revisions: [{version: 1.29.6, patches: [{patch: '%s'}]}]}"
		patch     = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: istiod-1-29-6}, spec: {minReadySeconds: 1}}"
	)
	u, upgrade := newUser(t), ops.Upgrade("1.30.3", none)
	for _, config := range []string{fmt.Sprintf(inherited, patch), fmt.Sprintf(shared, patch, "{kind: Deployment, name: istiod-1-29-6}")} {
		u.Do(u.Config(config))
		refusal := u.Refusal(upgrade)
		t.Log(refusal)
		assert.Contains(t, refusal, "meshup.yaml:2: patch: matches no object of the revision 1-30-3: each revision's objects carry its own name")
		assert.Contains(t, refusal, "{kind: Deployment, name: istiod.*}, and run `meshup apply`")
	}

	u.Do(u.Config(fmt.Sprintf(shared, patch, "{kind: Deployment, name: istiod.*}")))
	assert.NoError(t, u.Plan(upgrade).Err())
}
