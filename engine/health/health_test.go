package health

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/component"
	"meshup/engine/object"
)

// describe writes a status as "state: words".
func describe(s Status) string {
	switch {
	case s.Unknown:
		return "unknown"
	case s.Ready && s.Trouble != nil:
		return fmt.Sprintf("ready, held by %d: %s", s.HeldBy, s.Trouble.Error())
	case s.Ready:
		return "ready: " + s.Message
	case s.Trouble == nil:
		return "waiting: " + s.Message
	case s.Trouble.Hopeless:
		return "hopeless: " + s.Trouble.Headline()
	case s.Trouble.Early:
		return "early: " + s.Trouble.Headline()
	}
	return "troubled: " + s.Trouble.Headline()
}

type cases map[string]struct {
	objects []string
	// want is how the description begins.
	want string
}

func (all cases) check(t *testing.T, subject Subject) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			got := describe(Check(snapshotOf(t, c.objects...), subject))
			assert.True(t, strings.HasPrefix(got, c.want), "want %s\n got %s", c.want, got)
		})
	}
}

var web = Subject{Ref: ref("apps/v1", "Deployment", "web")}

func TestDeployments(t *testing.T) {
	const evicted = "phase: Failed, reason: Evicted, containerStatuses: [{name: app, restartCount: 3, state: {terminated: {exitCode: 137}}}]"
	probeFails := func(until string) []string {
		return starting(podWith("Running", "state: {running: {}}"),
			event("p", "Unhealthy", "Startup probe failed", "firstTimestamp: '2026-01-01T00:00:00Z', lastTimestamp: '2026-01-01T00:"+until+"Z'"))
	}
	cases{
		"at rest":             {[]string{deployment("", 2, 2)}, "ready: 2 of 2 ready"},
		"deleted":             {nil, "hopeless: Deployment shop/web: is missing"},
		"scaled to 0 by hand": {[]string{deployment("", 0, 0)}, "hopeless: Deployment shop/web: is scaled to 0"},
		"scaled to 0 by KEDA": {[]string{deployment("managedFields: [{manager: keda, subresource: scale}]", 0, 0)}, "ready"},
		"not yet observed":    {[]string{deployment("generation: 2", 1, 1)}, "waiting: starting to roll"},
		"an evicted pod":      {starting(pod("old", "set", "", "", evicted)), "waiting: 0 of 1 ready"},

		"a first crash":  {starting(crashing(1, "Error")), "troubled: Pod shop/p: container app keeps crashing (exit code 1, 1 restart)"},
		"a crash loop":   {starting(crashing(3, "Error")), "hopeless: Pod shop/p: container app keeps crashing"},
		"out of memory":  {starting(crashing(1, "OOMKilled")), "hopeless: Pod shop/p: container app ran out of memory"},
		"a first probe":  {probeFails("00:02"), "early: Pod shop/p: runs but fails its probe"},
		"a minute's":     {probeFails("01:00"), "troubled: Pod shop/p: runs but fails its probe"},
		"no room":        {starting(unscheduled), "troubled: Pod shop/p: cannot be scheduled: 3 Insufficient cpu"},
		"a node to come": {starting(unscheduled, event("p", "TriggeredScaleUp", "", "")), "early: Pod shop/p: cannot be scheduled"},
		"a node gone": {
			starting(pod("p", "set", "", "nodeName: c", isUnready), node("c", "Unknown", "")),
			"troubled: Pod shop/p: its node c is unreachable",
		},
		"a slow pull": {starting(podWith("Pending", "state: {waiting: {}}"), event("p", "Pulling", "", "")), "waiting: 0 of 1 ready, pulling web:1"},
		"no such Secret": {
			starting(podWith("Pending", ""), event("p", "FailedMount", `secret "tls" not found`, "")), "hopeless: Pod shop/p: needs Secret shop/tls",
		},

		"no such image":   {failingToPull("not found", 1), "hopeless: Pod shop/p: cannot pull web:1 (not found)"},
		"DNS, once":       {failingToPull("lookup hub.test: no such host", 1), "early: Pod shop/p: cannot pull web:1"},
		"DNS, thrice":     {failingToPull("lookup hub.test: no such host", 3), "hopeless: Pod shop/p: cannot pull web:1"},
		"a 401, twice":    {failingToPull("401 Unauthorized", 2), "early: Pod shop/p: cannot pull web:1 (access denied)"},
		"a 401, thrice":   {failingToPull("401 Unauthorized", 3), "hopeless: Pod shop/p: cannot pull web:1 (access denied)"},
		"a busy registry": {failingToPull("429 Too Many Requests", 9), "troubled: Pod shop/p: cannot pull web:1 yet"},
	}.check(t, web)

	assert.True(t, Check(snapshotOf(t, deployment("", 0, 0)), UsersWorkload(web.Ref)).Ready, "its owner may stop it")
}

func TestNothingIsConcludedFromWhatCannotBeSeen(t *testing.T) {
	s := snapshotOf(t, starting(crashing(3, "Error"))...)
	s.unsynced = []string{"Pod"}
	assert.Equal(t, "unknown", describe(Check(s, web)))

	s.unsynced, s.forbidden = nil, []string{"Deployment"}
	assert.Contains(t, describe(Check(s, web)), "you may not list and watch it")

	written := Subject{Ref: web.Ref, UID: "web", Generation: 2}
	assert.Equal(t, "unknown", describe(Check(snapshotOf(t, deployment("", 1, 1)), written)), "the copy from before the write")
}

func TestDaemonSetsOnNodesThatAreOutOfService(t *testing.T) {
	const (
		twoUp   = "updatedNumberScheduled: 3, numberAvailable: 2"
		pending = "phase: Pending"
		lacking = "DaemonSet shop/agent: has no ready pod on 1 node that cannot run one"
	)
	forFargate := pod("on-v", "agent", `labels: {pod-template-generation: "2"}`, `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [v]}]}]}}}`, pending)
	a, b, oldB, c := agent("a", 2, isReady), agent("b", 2, isReady), agent("b", 1, isReady), agent("c", 2, pending)
	cases{
		"unreachable":         {daemonSet("", twoUp, a, b, c), "ready, held by 0: " + lacking + "\n  | node c is unreachable"},
		"virtual":             {daemonSet("", twoUp, a, b, forFargate), "ready, held by 0: " + lacking + "\n  | node v is virtual"},
		"another is starting": {daemonSet("", "numberAvailable: 1", a, agent("b", 2, pending), c), "waiting"},
		"another has no pod":  {daemonSet("", "numberAvailable: 1", a, c), "waiting"},
		"it was not counted":  {daemonSet("", twoUp+", numberMisscheduled: 1", a, b, agent("c", 2, isUnready)), "waiting"},
		"no other node":       {daemonSet("", "", c, forFargate), "troubled: DaemonSet shop/agent: has no ready pod on 2 nodes"},
		"the budget is spent": {daemonSet("", twoUp, a, oldB, c), "ready, held by 1: " + lacking + ", and that keeps 1 other pod on an old template"},
		"the surge is spent":  {daemonSet("rollingUpdate: {maxSurge: 1, maxUnavailable: 0}", twoUp, a, oldB, c), "ready, held by 1"},
		"budget is left":      {daemonSet("rollingUpdate: {maxUnavailable: 50%}", twoUp, a, oldB, c), "waiting"},
		"it rolls by hand":    {daemonSet("type: OnDelete", twoUp, a, oldB, c), "ready, held by 0"},
	}.check(t, Subject{Ref: ref("apps/v1", "DaemonSet", "agent")})
}

func TestJobs(t *testing.T) {
	job := func(conditions string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {containers: [{name: app}]}}}, status: {conditions: [" +
			conditions + "]}}"
	}
	withProxy := func(app string) string {
		return pod("p", "job", "", "", "phase: Running, containerStatuses: [{name: app, state: {"+app+"}}, {name: proxy, state: {running: {}}}]")
	}
	cases{
		"complete": {[]string{job(`{type: Complete, status: "True"}`)}, "ready: complete"},
		"failed":   {[]string{job(`{type: Failed, status: "True", message: no luck}`)}, "hopeless: Job shop/job: failed: no luck"},
		"at work":  {[]string{job(""), withProxy("running: {}")}, "waiting: running"},
		"held by its proxy": {
			[]string{job(""), withProxy("terminated: {exitCode: 0}")},
			"hopeless: Job shop/job: has done its work, but the injected container proxy",
		},
		"not seen yet":     {nil, "unknown"},
		"passed, and gone": {[]string{event("job", "Completed", "", "")}, "ready: complete"},
		"failed, and gone": {[]string{event("job", "BackoffLimitExceeded", "too many tries", "")}, "hopeless: Job shop/job: failed: too many tries"},
	}.check(t, Subject{Ref: ref("batch/v1", "Job", "job"), UID: "job"})
}

func TestCustomResourcesAndTheirWorkloads(t *testing.T) {
	resource := func(conditions string) string {
		return "{apiVersion: example.test/v1, kind: Store, metadata: {name: store, generation: 2}, status: {conditions: [" + conditions + "]}}"
	}
	const available = `{type: Available, status: "True", observedGeneration: 2}`
	failing := failingToPull("not found", 1)
	failing[0] = deployment(ownedBy("store"), 1, 0)
	cases{
		"all is well":   {[]string{resource(available), deployment(ownedBy("store"), 1, 1)}, "ready: reconciled"},
		"no status":     {[]string{resource("")}, "waiting: waits for its operator"},
		"an old status": {[]string{resource(`{type: Available, status: "True", observedGeneration: 1}`)}, "waiting: waits for its operator"},
		"not acted on": {
			[]string{resource(available + `, {type: Reconciled, status: "False", message: no secret}`)},
			"troubled: Store shop/store: is not Reconciled: no secret",
		},
		"still rolling":    {[]string{resource(available), deployment(ownedBy("store"), 2, 1)}, "waiting: Deployment web: 0 of 2 ready"},
		"old pods serve":   {append([]string{resource(available)}, failing...), "hopeless: Pod shop/p: cannot pull web:1"},
		"the pod says why": {append([]string{resource(`{type: Available, status: "False"}`)}, failing...), "hopeless: Pod shop/p: cannot pull web:1"},
		"someone else's":   {append([]string{resource(available)}, failingToPull("not found", 1)...), "ready"},
	}.check(t, Subject{Ref: ref("example.test/v1", "Store", "store"), Condition: &component.Condition{Kind: "Store", Type: "Available"}})
}

func TestOneCauseIsOneFinding(t *testing.T) {
	hook := func(name string) object.Ref {
		return ref("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name)
	}
	subjects := []object.Ref{hook("first"), hook("second"), ref("v1", "Service", "main"), web.Ref}
	hooks := []string{webhookFor("first", "main"), webhookFor("second", "tag"), service("tag")}
	for want, objects := range map[string][]string{
		"Deployment shop/web: is scaled to 0, so nothing serves": {service("main"), deployment("", 0, 0)},
		"Pod shop/p: container app keeps crashing":               starting(service("main"), crashing(3, "Error")),
		"Deployment shop/web: is missing":                        nil,
	} {
		s := snapshotOf(t, append(objects, hooks...)...)
		var findings []Finding
		for _, subject := range subjects {
			if status := Check(s, Subject{Ref: subject}); status.Trouble != nil {
				findings = append(findings, Finding{Subject: subject, Component: "web", Trouble: *status.Trouble})
			}
		}

		causes := Causes(s, findings)
		require.Len(t, causes, 1, want)
		assert.Contains(t, causes[0].Headline(), want)
		assert.Contains(t, causes[0].Error(), "| so MutatingWebhookConfiguration shop/second: has no backend")
	}
}

func TestANamespaceSaysWhatHoldsIt(t *testing.T) {
	namespace := &corev1.Namespace{}
	assert.Nil(t, Terminating(namespace))

	holds := func(kind corev1.NamespaceConditionType, message string) {
		condition := corev1.NamespaceCondition{Type: kind, Status: corev1.ConditionTrue, Message: message}
		namespace.Status.Conditions = append(namespace.Status.Conditions, condition)
	}
	holds(corev1.NamespaceDeletionDiscoveryFailure, "metrics.k8s.io is stale")
	assert.True(t, Terminating(namespace).Warning, "it is empty")

	holds(corev1.NamespaceContentRemaining, "1 pod remains")
	assert.False(t, Terminating(namespace).Warning)
	assert.Contains(t, Terminating(namespace).Error(), "1 pod remains")
}
