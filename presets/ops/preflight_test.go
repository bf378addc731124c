package ops_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestMissingRightsAreListedBeforeAnyWrite(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("limited", "1.0.0", files{"app.yaml": opstest.App("", "limited", "app:1", "")})
	grant := func(name, namespace, rules string) {
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole"
		}
		meta := "metadata: {name: " + name + ", namespace: '" + namespace + "'}"
		u.Create("{apiVersion: rbac.authorization.k8s.io/v1, kind: " + kind + ", " + meta + ", rules: [" + rules + "]}\n---\n" +
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: " + kind + "Binding, " + meta +
			", roleRef: {apiGroup: rbac.authorization.k8s.io, kind: " + kind + ", name: " + name + "}, subjects: [{kind: User, name: dev}]}")
	}
	grant("reader", "", "{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}")
	u.AwaitRight("dev", "list", "secrets", "")
	u.Options.Connection.Kubeconfig = opstest.Write(t, u.Dir, "kubeconfig", string(u.Sandbox.KubeconfigFor("dev")))

	refusal := u.Refusal(u.Config("releases: [{name: limited, chart: ./limited}]"))
	require.Regexp(t, `you may not create namespaces, and these do not exist: limited.*\n  next: have them created, or name existing ones`, refusal)
	require.Contains(t, refusal, "in namespace limited\n  | create deployments.apps\n  | create, update secrets\n")
	require.Contains(t, refusal, "create, update leases.coordination.k8s.io")

	// Existing namespaces are enough.
	u.Create(opstest.Namespace("limited", ""))
	require.NoError(t, record.EnsureNamespace(t.Context(), u.Cluster))
	for _, namespace := range []string{"limited", record.Namespace} {
		grant("owner", namespace, "{apiGroups: ['*'], resources: ['*'], verbs: ['*']}")
		u.AwaitRight("dev", "create", "secrets", namespace)
	}
	u.Do(u.Again())
}

func TestWhatTheClusterWouldRefuseIsFoundBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	u := opstest.NewUser(t, sandboxtest.Start(t, sandbox.Options{Nodes: 1, NodeCPU: "2", NodeMemory: "1Gi", NoDefaultStorageClass: true}))
	u.Create(opstest.Namespace("strict", "pod-security.kubernetes.io/enforce: restricted") + `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: leftover}
webhooks:
  - name: gone.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: gone}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: hooked}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
`)
	u.Chart("app", "1.0.0", files{"app.yaml": opstest.App("", "app", "app:1", "")})
	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	u.Chart("volume", "1.0.0", files{"pvc.yaml": claim})
	patched := func(name, spec string) string {
		return "  - {name: " + name + ", chart: ./app, patches: [{target: {kind: Deployment}, " +
			"patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: " + spec + "}'}]}\n"
	}
	refusal := u.Refusal(u.Config("releases:\n  - {name: strict, chart: ./app}\n  - {name: hooked, chart: ./app}\n  - {name: volume, chart: ./volume}\n" +
		patched("greedy", "{template: {spec: {containers: [{name: app, resources: {requests: {memory: 2Gi}}}]}}}") +
		patched("picky", "{template: {spec: {nodeSelector: {pool: gpu}}}}") +
		patched("spread", "{replicas: 3, template: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: app}}}]}}}}}")))
	for _, want := range []string{
		`meshup.yaml:3: Deployment strict/app: Pod Security level "restricted" on its namespace forbids its pods`,
		"ValidatingWebhookConfiguration leftover: calls Service default/gone, which does not exist, so it would refuse the pods of Deployment hooked/app",
		"meshup.yaml:5: PersistentVolumeClaim volume/data: claims a volume, and the cluster has no default StorageClass",
		"meshup.yaml:6: Deployment greedy/app: requests 2Gi of memory, and the largest node it can run on has 1Gi",
		"meshup.yaml:7: Deployment picky/app: no node matches its nodeSelector",
		"meshup.yaml:8: Deployment spread/app: needs 3 nodes, one for each replica, and can run on 1 node",
	} {
		require.Contains(t, refusal, want)
	}

	picky := "releases:\n" + patched("picky", "{template: {spec: {nodeSelector: {pool: gpu}}}}")
	u.Plan(u.Config(picky, ops.Flags{Accept: []problem.Check{"node-capacity"}}))

	// Fargate or an autoscaler may bring a node that fits.
	require.NoError(t, u.Sandbox.AddVirtualNode(t.Context(), "fargate-1"))
	require.Contains(t, u.Plan(u.Config(picky)).Plan.AllProblems().Warnings().Error(), "no node matches")
	u.Delete(object.Ref{APIVersion: "v1", Kind: "Node", Name: "fargate-1"})
	u.Create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: cluster-autoscaler-status}}")
	require.Contains(t, u.Plan(u.Config(picky)).Plan.AllProblems().Warnings().Error(), "no node matches")
}
