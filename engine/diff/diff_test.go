package diff

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/text"
)

func parse(t *testing.T, kind, fields string) object.Object {
	t.Helper()
	if fields == "" {
		return nil
	}
	apiVersion := map[string]string{"Widget": "example.com/v1", ValidatingWebhooks: "admissionregistration.k8s.io/v1", "Deployment": "apps/v1"}[kind]
	objects, err := object.Parse([]byte("{apiVersion: " + cmp.Or(apiVersion, "v1") + ", kind: " + kind + ", metadata: {name: x}, " + fields + "}"))
	require.NoError(t, err)
	return objects[0]
}

func TestCompare(t *testing.T) {
	pod := func(container string) string { return "spec: {containers: [{name: a, " + container + "}]}" }
	hook := func(fields string) string { return "webhooks: [{name: a, " + fields + "}]" }
	policy := []Field{{Kind: ValidatingWebhooks, Path: []string{"webhooks", "*", "failurePolicy"}}}
	for name, c := range map[string]struct{ kind, previous, wanted, live, patch string }{
		"defaults are not drift": {"Pod", "", pod("image: a"), pod("image: a, imagePullPolicy: Always"), ""},
		"nor are equal quantities": {
			"Pod", "", pod("resources: {limits: {cpu: 1000m, memory: 1024Mi}}"), pod("resources: {limits: {cpu: '1', memory: 1Gi}}"), "",
		},
		"nor nulls, blanks or unknown fields": {"Pod", "", pod("env: [], workingDir: '', args: null, colour: red, tty: false"), pod(""), ""},
		"nor what others add to a merge list": {"Pod", "", pod("env: [{name: A, value: a}]"), pod("env: [{name: B, value: b}, {name: A, value: a}]"), ""},
		"stringData is data":                  {"Secret", "", "stringData: {a: b}", "data: {a: Yg==}", ""},
		"a false that became true is":         {"Pod", "", "spec: {hostNetwork: false}", "spec: {hostNetwork: true}", `{"spec":{"hostNetwork":false}}`},
		"a field that left is removed":        {"ConfigMap", "data: {a: a, b: b}", "data: {a: a}", "data: {a: a, b: b, c: c}", `{"data":{"b":null}}`},
		"a custom resource's drift":           {"Widget", "spec: {a: [1]}", "spec: {a: [1]}", "spec: {a: [1, 2], b: 1}", `{"spec":{"a":[1]}}`},
		"a placeholder caBundle is left":      {ValidatingWebhooks, "", hook("clientConfig: {caBundle: Cg==}"), hook("clientConfig: {caBundle: YQ==}"), ""},
		"a real one is not": {
			ValidatingWebhooks, "", hook("clientConfig: {caBundle: Yg==}"), hook("clientConfig: {caBundle: YQ==}"), `"caBundle":"Yg=="`,
		},
		"a controller's field stands": {ValidatingWebhooks, hook("failurePolicy: Ignore"), hook("failurePolicy: Ignore"), hook("failurePolicy: Fail"), ""},
		"also when a render omits it": {ValidatingWebhooks, hook("failurePolicy: Ignore"), hook(""), hook("failurePolicy: Fail"), ""},
		"until the user changes it": {
			ValidatingWebhooks, hook("failurePolicy: Fail"), hook("failurePolicy: Ignore"), hook("failurePolicy: Fail"), `"failurePolicy":"Ignore"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			comparison, err := Compare(parse(t, c.kind, c.previous), parse(t, c.kind, c.wanted), parse(t, c.kind, c.live), policy)
			require.NoError(t, err)
			require.Equal(t, c.patch != "", comparison.Changed(), Unified(comparison.Before, comparison.After, Cover{Masker: &text.Masker{}}))
			if _, patch, err := comparison.Patch(); c.patch != "" {
				require.NoError(t, err)
				require.Contains(t, string(patch), c.patch)
			}
		})
	}
}

func TestOnlyAnAutoscalersReplicasAreNotDrift(t *testing.T) {
	for manager, drift := range map[string]bool{"kube-controller-manager": false, "kubectl": true} {
		wanted, live := parse(t, "Deployment", "spec: {replicas: 1}"), parse(t, "Deployment", "spec: {replicas: 5}")
		object.Map(live.Object, "metadata")["managedFields"] = []any{map[string]any{"manager": manager, "subresource": "scale"}}
		comparison, err := Compare(wanted, wanted, live, nil)
		require.NoError(t, err)
		require.Equal(t, drift, comparison.Changed(), manager)
	}
}

func TestAChangedSecretShowsAsChangedAndNothingMore(t *testing.T) {
	before, after := parse(t, "Secret", "data: {same: YQ==, other: Yg==}"), parse(t, "Secret", "data: {same: YQ==, other: Yw==}")
	require.Contains(t, Unified(before.Object, after.Object, Cover{Masker: &text.Masker{}}),
		" data:\n-  other: (secret)\n+  other: (changed secret)\n   same: (secret)\n")
}

func TestJoinCoversWhatEitherRevisionWrote(t *testing.T) {
	failed := parse(t, "Pod", "spec: {containers: [{name: a, env: [{name: NEW}]}]}")
	good := parse(t, "Pod", "spec: {hostname: old, containers: [{name: a, env: [{name: OLD}]}]}")
	Join(failed, good)
	require.Equal(t, parse(t, "Pod", "spec: {hostname: old, containers: [{name: a, env: [{name: NEW}, {name: OLD}]}]}"), failed)
}

func TestASchemasBoundsAreNotDrift(t *testing.T) {
	crds, err := object.Parse([]byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: a.b.c}
spec: {versions: [{name: v1, schema: {openAPIV3Schema: {minimum: 0.5, maximum: 4294967295}}}]}`))
	require.NoError(t, err)
	comparison, err := Compare(nil, crds[0], crds[0].DeepCopy(), nil)
	require.NoError(t, err)
	require.False(t, comparison.Changed())
}
