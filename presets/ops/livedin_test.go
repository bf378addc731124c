package ops_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestWhatWasStoppedOrDeletedIsOneFindingAndApplyMendsIt(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("mended", "1.0.0", files{
		"crds/widget.yaml": crd("mended.test", ""),
		"all.yaml": opstest.App("", "mended", "app:1", "") + service("mended", "") + webhook("mended", "nowhere") +
			"---\n{apiVersion: mended.test/v1, kind: Widget, metadata: {name: policy}}",
	})
	u.Do(u.Config("releases: [{name: mended, chart: ./mended}]"))
	deployment := opstest.Deployment("mended", "mended")

	for want, damage := range map[string]func(){
		"Deployment mended/mended: is scaled to 0": func() { u.Patch(deployment, `{"spec": {"replicas": 0}}`) },
		"Deployment mended/mended: is missing":     func() { u.Delete(deployment) },
		"Widget mended/policy: is missing": func() {
			u.Delete(object.Ref{APIVersion: "mended.test/v1", Kind: "Widget", Namespace: "mended", Name: "policy"})
		},
	} {
		damage()
		var findings problem.List
		opstest.Eventually(t, "the consequences of "+want, func() bool {
			findings = u.Status().Findings
			return strings.HasPrefix(want, "Widget") || strings.Contains(findings.Report(), "has no backend")
		})
		require.Len(t, findings, 1, findings.Report())
		assert.Contains(t, findings.Report(), "error: "+want)

		u.Do(u.Again())
		assert.Empty(t, u.Status().Findings, want)
	}
	u.RequireSettled()
}

func TestAJobThatItsTTLClearedAwayIsNoDrift(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("fleeting", "1.0.0", files{"job.yaml": `{apiVersion: batch/v1, kind: Job, metadata: {name: once},
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}}}}`})
	u.Do(u.Config("releases: [{name: fleeting, chart: ./fleeting}]"))
	opstest.Eventually(t, "the Job to go", func() bool { return len(u.List("batch/v1", "Job", "fleeting", "")) == 0 })
	u.RequireSettled()
	assert.Empty(t, u.Status().Findings)

	upgrade := u.Plan(u.Config("releases: [{name: fleeting, chart: ./fleeting, values: {unused: 1}}]"))
	assert.Equal(t, "update: 1 added", upgrade.Plan.Step("fleeting").Headline(), "a new revision runs it again, as under Helm")
}

func TestTheAPIServersWarningsAreShown(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("typo", "1.0.0", files{
		"app.yaml": opstest.App("", "typo", "app:1", "imagePullPolcy: Always, restartPolcy: Always"),
		"crd.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: typos.example.com},
  spec: {group: example.com, scope: Cluster, names: {kind: Typo, plural: typos},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-patch-strategy: merge}}}]}}`,
	})
	result := u.Do(u.Config("releases: [{name: typo, chart: ./typo}]"))
	assert.Contains(t, result.Summary(), `Deployment typo/typo: the API server warns: unknown field "spec.template.spec.imagePullPolcy"`)
	assert.Contains(t, result.Summary(), "restartPolcy")
	assert.Equal(t, 1, strings.Count(result.Summary(), "the API server warns"), "one for the Deployment, and none for the CRD")
}

func TestAPullErrorIsNamedAtOnceAndFinalOnlyAfterRetries(t *testing.T) {
	u := opstest.Shared(t)
	for name, tries := range map[string]int{"copied": 2, "locked-out": 0} {
		u.Chart(name, "1.0.0", files{"app.yaml": opstest.App("", name, "app:1", "")})
		defer u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.ImagePull, Match: opstest.PodsOf(name), Message: "401 Unauthorized", Tries: tries})()
	}
	result := u.Fail(u.Config("releases: [{name: copied, chart: ./copied}, {name: locked-out, chart: ./locked-out}]"))
	assert.True(t, u.Said("Deployment copied: cannot pull app:1 (access denied)"))
	assert.Regexp(t, "^done", opstest.Outcome(t, result, "copied"))
	assert.Regexp(t, `^failed: cannot pull app:1 \(access denied\)\n`, opstest.Outcome(t, result, "locked-out"))
}

func TestNodesAndAPIsThatAreOutOfServiceFailNoChange(t *testing.T) {
	t.Parallel()
	u := opstest.NewUser(t, sandboxtest.Start(t, sandbox.Options{}))
	require.NoError(t, u.Sandbox.AddVirtualNode(t.Context(), "fargate-1"))
	require.NoError(t, u.Sandbox.BreakMetricsAPI(t.Context()))
	daemonSet := func(name, budget string) string {
		return `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: ` + name + `}, spec: {selector: {matchLabels: {app: ` + name + `}},
  updateStrategy: {rollingUpdate: {` + budget + `}}, template: {metadata: {labels: {app: ` + name + `}},
  spec: {tolerations: [{operator: Exists}], containers: [{name: agent, image: "agent:{{ .Values.tag }}"}]}}}}`
	}
	u.Chart("agents", "1.0.0", files{"a.yaml": daemonSet("steady", "maxUnavailable: 1"), "b.yaml": daemonSet("surging", "maxSurge: 1, maxUnavailable: 0")})
	u.Chart("plain", "1.0.0", files{"app.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}"})
	config := func(tag string) ops.Intent {
		return u.Config("releases: [{name: plain, chart: ./plain}, {name: agents, chart: ./agents, timeout: 40s, values: {tag: " + tag + "}}]")
	}
	assert.Contains(t, u.Do(config("1")).Summary(), "node fargate-1 is virtual")

	require.NoError(t, u.Sandbox.SetNodeDown(t.Context(), "sandbox-3", true))
	assert.Contains(t, u.Do(config("2")).Summary(), "node sandbox-3 is unreachable")
	upgraded := 0
	for _, pod := range u.List("v1", "Pod", "agents", "") {
		if object.Text(pod.Object, "status", "phase") == "Running" && object.Containers(pod)[0]["image"] == "agent:2" {
			upgraded++
		}
	}
	assert.Equal(t, 4, upgraded, "both agents, on both nodes that are in service")
	u.RequireSettled() // so each has its own budget back
	status := u.Status()
	assert.True(t, status.Healthy, status.Findings.Report())

	removal := u.Do(ops.Uninstall([]string{"plain"}, ops.Flags{DeleteData: true})).Summary()
	assert.Regexp(t, `(?s)Namespace plain: is emptied, but stays Terminating.*metrics.k8s.io`, removal)
}
