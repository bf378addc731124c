package ops_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func service(name, spec string) string {
	return "\n---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, " +
		"spec: {selector: {app: " + name + "}, ports: [{name: https, port: 443, targetPort: 9443}], " + spec + "}}\n"
}

// webhook guards the pods of one namespace, served by the Service that has the release's name.
func webhook(name, guarded string) string {
	return `
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ` + name + `}
webhooks:
  - name: ` + name + `.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 1
    clientConfig: {service: {namespace: ` + name + `, name: ` + name + `}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + guarded + `}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
`
}

// Each cause is a release of its own in one run. Those that cannot recover have a timeout
// far beyond the test's, so they pass only by failing at once; the others wait and say why.
func TestEachCauseIsNamedByApplyAndByTheMonitor(t *testing.T) {
	t.Parallel()
	u := opstest.NewUser(t, sandboxtest.Start(t, sandbox.Options{}))
	app := func(name, more string) string { return opstest.App("", name, "app:1", more) }
	const hopeless, patient = "timeout: 1h", "timeout: 12s"
	causes := map[string]struct {
		manifest, settings string
		fault              *sandbox.Fault
		want               []string
	}{
		"image": {
			opstest.App("", "image", "app:missing", ""),
			hopeless,
			nil,
			[]string{"Pod image/image-", "cannot pull app:missing (not found)", "next: correct the image or its tag"},
		},
		"registry": {
			app("registry", ""),
			patient,
			&sandbox.Fault{Kind: sandbox.ImagePull, Message: "dial tcp: i/o timeout"},
			[]string{"cannot pull app:1 yet (the registry is slow or busy)"},
		},
		"auto": {opstest.App("", "auto", "auto", ""), hopeless, nil, []string{`is on the image "auto": no injector replaced it`}},
		"crash": {
			app("crash", ""),
			hopeless,
			&sandbox.Fault{Kind: sandbox.CrashLoop, Message: "fatal: \x1b[31mbad flag"},
			[]string{"container app keeps crashing (exit code 1", "| fatal: bad flag"},
		},
		"memory": {
			app("memory", ""),
			hopeless,
			&sandbox.Fault{Kind: sandbox.OOMKill},
			[]string{"ran out of memory (OOMKilled", "next: raise its memory limit"},
		},
		"probe": {app("probe", ""), patient, &sandbox.Fault{Kind: sandbox.NeverReady}, []string{"runs but fails its probe"}},
		"pull":  {app("pull", ""), patient, &sandbox.Fault{Kind: sandbox.SlowPull}, []string{"0 of 1 ready, pulling app:1"}},
		"node":  {app("node", "nodeName: down"), patient, nil, []string{"0 of 1 ready, node down has yet to start a pod"}},
		"placed": {
			app("placed", "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
				"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: absent}}}]}}"),
			patient, nil, []string{"cannot be scheduled: ", "3 node(s) didn't match pod affinity rules", "next: add nodes"},
		},
		"secret": {
			app("secret", "volumes: [{name: v, secret: {secretName: absent}}]"),
			hopeless,
			nil,
			[]string{"needs Secret secret/absent, which does not exist"},
		},
		"configmap": {
			app("configmap", "volumes: [{name: v, configMap: {name: absent}}]"),
			hopeless,
			nil,
			[]string{"needs ConfigMap configmap/absent, which does not exist"},
		},
		"quota":  {app("quota", ""), hopeless, nil, []string{"Deployment quota/quota: its pods cannot be created: a ResourceQuota forbids them"}},
		"denied": {app("denied", ""), hopeless, nil, []string{"its pods cannot be created: Policy 'no-pods' denies them"}},
		"security": {
			hook("pre-install", "gate", "job:1") + app("security", ""), hopeless, nil,
			[]string{"its pods cannot be created: Pod Security forbids them", "pod-security.kubernetes.io/enforce"},
		},
		"claim": {
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
				"spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
			patient, nil, []string{"PersistentVolumeClaim claim/data: is not bound to a volume", `"absent" not found`},
		},
		"backend": {
			service("backend", "") + webhook("backend", "nowhere"),
			patient,
			nil,
			[]string{"has no backend: no ready pod is behind Service backend/backend"},
		},
		"aggregated": {
			service("aggregated", "") +
				"---\n{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.aggregated.test}, " +
				"spec: {group: aggregated.test, version: v1, " +
				"groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: aggregated, name: aggregated}}}",
			patient, nil, []string{"APIService v1.aggregated.test: has no backend: no ready pod is behind Service aggregated/aggregated"},
		},
		"walled": {
			app("walled", ""),
			patient + ", needs: [firewall]",
			nil,
			[]string{
				`webhook "firewall.example.com" times out although the pod behind Service firewall/firewall is ready`,
				"allow TCP 9443 from the control plane",
			},
		},
	}
	config := "releases:\n  - {name: firewall, chart: ./firewall}\n  - {name: balancer, chart: ./balancer}\n  - {name: job, chart: ./job, " + hopeless + "}\n"
	u.Chart("firewall", "1.0.0", files{"all.yaml": app("firewall", "") + service("firewall", "") + webhook("firewall", "walled")})
	u.Chart("balancer", "1.0.0", files{"all.yaml": service("balancer", "type: LoadBalancer")})
	u.Chart("job", "1.0.0", files{"all.yaml": hook("pre-install", "migrate", "job:1")})
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.HangingWebhook, MatchService: func(s *corev1.Service) bool { return s.Name == "firewall" }})
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NoLoadBalancerAddress})
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.FailJob, Match: opstest.PodsOf("migrate"), Message: "no such table"})
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		u.Chart(name, "1.0.0", files{"all.yaml": causes[name].manifest})
		config += "  - {name: " + name + ", chart: ./" + name + ", " + causes[name].settings + "}\n"
		if fault := causes[name].fault; fault != nil {
			fault.Match = opstest.PodsOf(name)
			u.Sandbox.Inject(*fault)
		}
	}
	u.Create(opstest.Namespace("quota", "") + opstest.Namespace("denied", "") + `---
{apiVersion: v1, kind: Node, metadata: {name: down}, spec: {taints: [{key: down, effect: NoSchedule}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: none, namespace: quota}, spec: {hard: {pods: "0"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-pods}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "request.namespace != 'denied'"}]
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-pods},
  spec: {policyName: no-pods, validationActions: [Deny]}}
`)
	u.AwaitDenial("quota", "exceeded quota")
	u.AwaitDenial("denied", "no-pods")
	// The checks would find a Pod Security level that is there beforehand, so it comes while a hook holds the run.
	release := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("gate")})
	results := background(t.Context(), u, u.Config(config))
	opstest.Eventually(t, "the gate's pod", func() bool { return len(u.List("v1", "Pod", "security", "")) > 0 })
	u.Patch(object.Namespace("security"), `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	u.AwaitDenial("security", "PodSecurity")
	release()

	result := <-results
	findings := u.Status().Findings.Report()
	for name, cause := range causes {
		outcome := opstest.Outcome(t, result, name)
		assert.Equal(t, strings.HasPrefix(cause.settings, patient), strings.Contains(outcome, "(timed out)"), outcome)
		for _, want := range cause.want {
			assert.Contains(t, outcome, want)
			assert.Contains(t, findings, want)
		}
	}
	require.Regexp(t, `(?s)Job job/migrate: pre-install hook failed: .*\| no such table`, opstest.Outcome(t, result, "job"))
	require.Regexp(t, `(?s)^done: .*Service balancer/balancer: this LoadBalancer has no address yet`, opstest.Outcome(t, result, "balancer"))
	require.Contains(t, findings, "warning: Service balancer/balancer: this LoadBalancer has no address yet")
}

// Each pod here would fail its release at once if it stood alone.
func TestAPodThatWaitsOnAnotherPartOfItsReleaseIsGivenTime(t *testing.T) {
	t.Parallel()
	u := opstest.NewUser(t, sandboxtest.Start(t, sandbox.Options{}))
	const mount = "volumes: [{name: v, secret: {secretName: made-later}}]"
	u.Chart("siblings", "1.0.0", files{"all.yaml": opstest.App("", "slow", "app:1", "") + opstest.App("", "client", "app:1", "") +
		opstest.App("", "reader", "app:1", mount)})
	u.Chart("promised", "1.0.0", files{
		"crds/c.yaml": strings.NewReplacer("Widget", "Certificate", "widget", "certificate").Replace(crd("promised.test", "")),
		"all.yaml": "{apiVersion: promised.test/v1, kind: Certificate, metadata: {name: c}, spec: {secretName: made-later}}" +
			opstest.App("", "server", "app:1", mount),
	})
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.SlowPull, Match: opstest.PodsOf("slow")})
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: opstest.PodsOf("client")})

	result := u.Fail(u.Config("releases: [{name: siblings, chart: ./siblings, timeout: 20s}, {name: promised, chart: ./promised, timeout: 20s}]"))
	assert.Regexp(t, `(?s)keeps crashing.*\(timed out\).*needs Secret siblings/made-later`, opstest.Outcome(t, result, "siblings"))
	assert.Contains(t, opstest.Outcome(t, result, "promised"), "needs Secret promised/made-later, which does not exist (timed out)")
	assert.Contains(t, u.Plan(u.Again()).Plan.Step("promised").Headline(), "finish an earlier run")
}
