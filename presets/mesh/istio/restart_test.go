package istio_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/diff"
	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestARestartWaitsUntilNewPodsWouldGetTheirProxy(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	asStatefulSet := strings.NewReplacer("Deployment", "StatefulSet", "name: app,", "name: app, volumeMounts: [{name: data, mountPath: /data}],")
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable") +
		asStatefulSet.Replace(opstest.App("shop", "db", "db:1", "")) +
		"  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]\n")
	pod := object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: "shop", Name: "db-0"}
	opstest.Eventually(t, "a pod without a proxy", func() bool { return u.Get(pod) != nil })
	before := u.Get(pod).GetUID()
	u.Do(u.Config("istio: {revisions: [{version: 1.29.6}]}"))

	t.Log("an injector that is down")
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.LateWebhook})
	u.AwaitDenial("shop", "failed calling webhook")
	u.Options.Timeout = 5 * time.Second
	result := u.Fail(ops.Restart(nil, ops.Flags{AllowDowntime: true}))
	assert.Regexp(t, `StatefulSet shop/db: was not restarted, since webhook "\S+": does not answer yet`, opstest.Outcome(t, result, "shop/sts/db"))
	u.Options.Timeout = time.Minute

	t.Log("one that is passed by, as it is until admission has caught up with a label or a tag")
	tag := webhooks(diff.MutatingWebhooks, "istio-revision-tag-prod-stable")
	u.Patch(tag, `[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]`)
	result = u.Fail(ops.Restart(nil, ops.Flags{AllowDowntime: true}))
	assert.Contains(t, opstest.Outcome(t, result, "shop/sts/db"), "was not restarted, since its new pods would get no proxy, not 1-29-6")
	require.Equal(t, before, u.Get(pod).GetUID())

	t.Log("and one that comes right meanwhile")
	tries := 0
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Path == "/api/v1/namespaces/shop/pods" && strings.Contains(r.Query, "dryRun") {
			if tries++; tries == 2 {
				heal()
			}
		}
		return 0
	})
	u.Do(ops.Restart(nil, ops.Flags{AllowDowntime: true}))
	assert.Equal(t, "1-29-6", object.Annotation(u.Get(pod), "istio.io/rev"))
}

func TestARestartThatWasPlannedToDoNothingIsPlannedAgainBeforeItDoesAnything(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Create(opstest.Namespace("shop", "") + opstest.App("shop", "cart", "cart:1", ""))
	u.Do(u.Config("istio: {revisions: [{version: 1.29.6}]}"))
	opstest.Eventually(t, "a pod without a proxy", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
	idle := u.Plan(ops.Restart(nil, ops.Flags{}))
	require.False(t, idle.Writes())

	u.Patch(object.Namespace("shop"), `[{"op": "add", "path": "/metadata/labels/istio.io~1rev", "value": "prod-stable"}]`)
	_, err := u.Session().Run(t.Context(), idle, func(event.Event) {})
	require.ErrorIs(t, err, ops.ErrStale)
	assert.EqualValues(t, 1, u.Get(opstest.Deployment("shop", "cart")).GetGeneration())
}

func TestAWorkloadThatHasNotPassedIsNeverPassedOverInSilence(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const mesh = "istio: {revisions: [{version: 1.29.6}]}\n"
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable") + opstest.App("shop", "cart", "cart:1", ""))
	opstest.Eventually(t, "a pod without a proxy", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
	u.Do(u.Config(mesh + `rollout: {gate: {command: ["false"]}}`))
	u.AwaitInjection("shop")
	assert.Contains(t, u.Refusal(ops.Restart([]string{"shop/deploy/cart"}, none)), `"shop/deploy/cart" is not a namespace's name`)

	failed := u.Fail(ops.Restart(nil, none))
	assert.Contains(t, opstest.Outcome(t, failed, "shop/deploy/cart"), "failed: is ready, but the gate's command failed: exit status 1")
	assert.Equal(t, "its counters could not be read: it had no ready pod with a proxy before its restart", failed.Outcomes[0].Traffic.Reason)
	u.AwaitRest()
	assert.Contains(t, u.Status().Findings.Report(), "1 workload: restarted in a batch that has not passed\n  | shop/deploy/cart: on 1-29-6")

	again := u.Plan(ops.Restart(nil, none))
	assert.Equal(t, "Plan: 1 to judge again", again.Summary())
	assert.Equal(t, "already on 1-29-6, 1 pod; judged again, with no restart", again.Restarts()[0][0].Describe())

	spared := u.Do(ops.Restart(nil, ops.Flags{LeaveOut: []string{"shop/deploy/cart"}}))
	assert.Contains(t, spared.Headline(), "1 left alone")
	assert.Equal(t, []string{"left alone: shop/deploy/cart, since you left it out; it runs on 1-29-6, where it has not passed"}, spared.Lines())

	u.Do(u.Config(mesh))
	u.Do(ops.Restart(nil, none))
	assert.NotContains(t, u.Status().Findings.Report(), "has not passed")
}

func TestErrorsThatBeginDuringTheSoakFailTheBatch(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Do(u.Config("istio: {revisions: [{version: 1.29.6}]}\nrollout: {gate: {window: 2s}}"))
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable"))
	u.AwaitInjection("shop")
	u.Sandbox.Drive(sandbox.Load{Match: opstest.PodsOf("cart"), PerSecond: 500})
	u.Create(opstest.App("shop", "cart", "cart:1", ""))
	u.Do(ops.CanaryStart("1.30.3", none))
	u.AwaitRest()

	// By then the first verdict, which takes a sixth of a window, is long past.
	breakLater := func(func()) {
		time.AfterFunc(3*time.Second, func() { u.Sandbox.Drive(sandbox.Load{Match: opstest.PodsOf("cart"), PerSecond: 500, ErrorShare: 0.5}) })
	}
	result := atSoak(t, u, ops.CanaryShift([]string{"shop"}, ops.Flags{Soak: new(20 * time.Second)}), breakLater)
	assert.Contains(t, opstest.Outcome(t, result, "shop/deploy/cart"), "failed: is ready, but errors among requests received rose from 0.0%")

	t.Log("leaving it out ends the shift, but does not make the canary fit to promote")
	u.Do(ops.CanaryShift([]string{"shop"}, ops.Flags{LeaveOut: []string{"shop/deploy/cart"}}))
	assert.Contains(t, u.Refusal(ops.CanaryPromote(none)), "shop/deploy/cart: its batch has not passed")
}

func TestNoSecretThatTheGatesCommandPrintsIsShownOrStored(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable") + opstest.App("shop", "cart", "cart:1", ""))
	opstest.Eventually(t, "a pod without a proxy", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
	opstest.Write(t, u.Dir, "smoke.sh", "echo refused token=hunter2 and $(cat licence); exit 1")
	opstest.Write(t, u.Dir, "licence", "correct-horse")
	u.Chart("notes", "1.0.0", map[string]string{"secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: notes}, stringData: {a: '{{ .Values.licence }}'}}"})
	u.Do(u.Config(`istio: {revisions: [{version: 1.29.6}]}
releases: [{name: notes, chart: ./notes, secretValues: {licence: {file: licence}}}]
rollout: {gate: {command: [sh, smoke.sh]}}`))
	u.AwaitInjection("shop")

	result := u.Fail(ops.Restart(nil, none))
	assert.Contains(t, result.Summary(), "| refused token=(secret) and (secret)\n")
	asJSON, err := json.Marshal([]any{result, u.Events()})
	require.NoError(t, err)
	log, err := os.ReadFile(result.LogFile)
	require.NoError(t, err)
	assert.Empty(t, regexp.MustCompile("hunter2|correct-horse").FindAllString(string(asJSON)+string(log), -1))
	for _, kind := range []string{"Secret", "ConfigMap"} {
		for _, stored := range u.List("v1", kind, record.Namespace, "") {
			var leaks text.Masker // it finds them in base64 too
			leaks.Add("hunter2", "correct-horse")
			assert.Equal(t, stored.Object, leaks.MaskAll(stored.Object), stored.GetName())
		}
	}
}

func TestAWorkloadThatLostItsProxyAndDidNotPassIsJudgedAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const mesh = "istio: {revisions: [{version: 1.29.6}]}\n"
	u.Do(u.Config(mesh + `rollout: {gate: {window: 1s, command: [test, -e, mended]}}`))
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable"))
	u.AwaitInjection("shop")
	u.Create(opstest.App("shop", "cart", "cart:1", ""))
	u.AwaitRest()
	u.Patch(object.Namespace("shop"), `[{"op": "remove", "path": "/metadata/labels/istio.io~1rev"}]`)
	takeOut := ops.Restart([]string{"shop"}, none)

	assert.Contains(t, opstest.Outcome(t, u.Fail(takeOut), "shop/deploy/cart"), "the gate's command failed")
	u.AwaitRest()
	assert.Contains(t, u.Status().Findings.Report(), "restarted in a batch that has not passed\n  | shop/deploy/cart: on no proxy")
	assert.Equal(t, "Plan: 1 to judge again", u.Plan(takeOut).Summary())
	assert.Contains(t, opstest.Outcome(t, u.Fail(takeOut), "shop/deploy/cart"), "the gate's command failed")

	opstest.Write(t, u.Dir, "mended", "")
	assert.Regexp(t, ": 1 judged again, 1 not judged by traffic$", u.Do(ops.Restart(nil, none)).Headline())
	assert.EqualValues(t, 2, u.Get(opstest.Deployment("shop", "cart")).GetGeneration(), "it was restarted once")
	assert.False(t, u.Plan(takeOut).Writes())
}
