package istio_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/diff"
	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/sandbox"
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
