package patch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
)

func workloads(t *testing.T) []object.Object {
	t.Helper()
	objects, err := object.Parse([]byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {team: chart}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: nginx, env: [{name: A, value: "on"}]}, {name: side, image: auto}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: shop}, spec: {template: {spec: {containers: [{name: agent, image: quay.io/a/b:1}]}}}}
`))
	require.NoError(t, err)
	return objects
}

func TestTransformSparesSelectorsDaemonSetsAndTheChartsOwnLabels(t *testing.T) {
	objects, problems := Transform{
		Labels: map[string]string{"team": "user", "app": "other"}, NodeSelector: map[string]string{"pool": "a"},
		Tolerations: []corev1.Toleration{{Key: "k"}}, ImageRegistry: "r.example.com/m", PullSecrets: []string{"pull"},
	}.Apply(workloads(t))
	require.Empty(t, problems)
	assert.YAMLEq(t, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {team: chart, app: other}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, team: user}}
    spec:
      nodeSelector: {pool: a}
      tolerations: [{key: k}]
      imagePullSecrets: [{name: pull}]
      containers: [{name: web, image: r.example.com/m/library/nginx, env: [{name: A, value: "on"}]}, {name: side, image: auto}]
`, object.YAML(objects[0].Object))
	assert.NotContains(t, object.YAML(objects[1].Object), "nodeSelector")
	assert.Contains(t, object.YAML(objects[1].Object), "image: r.example.com/m/a/b:1")
}

func TestPatches(t *testing.T) {
	for name, c := range map[string]struct {
		patch Patch
		want  string
	}{
		"a strategic merge names its object and merges by key": {
			Patch{Text: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, " +
				"spec: {template: {spec: {containers: [{name: web, env: [{name: B, value: '1'}]}]}}}}"},
			"      - env:\n        - name: B\n          value: \"1\"\n        - name: A\n          value: \"on\"\n",
		},
		"JSON operations on a pattern": {Patch{Text: "- {op: add, path: /spec/minReadySeconds, value: 3}", Target: &Target{Name: "w.*"}}, "minReadySeconds: 3"},
		"an operation that fails": {
			Patch{Text: "- {op: replace, path: /spec/a/b, value: 3}", Target: &Target{Kind: "Deployment"}}, "does not apply to Deployment shop/web",
		},
		"operations without a target": {Patch{Text: "- {op: remove, path: /spec}"}, "names no object"},
		"a target that nothing has":   {Patch{Text: "- {op: remove, path: /spec}", Target: &Target{LabelSelector: "team=other"}}, "matches no object"},
		"a target that is no pattern": {Patch{Text: "- {op: remove, path: /spec}", Target: &Target{Name: "("}}, "has an invalid target"},
		"text that is no patch":       {Patch{Text: "a: ["}, "is neither a strategic merge patch nor"},
	} {
		objects, problems := Transform{Patches: []Patch{c.patch}}.Apply(workloads(t))
		assert.Contains(t, problems.Error()+object.Manifest(objects), c.want, name)
	}

	deletion := "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, $patch: delete}"
	objects, problems := Transform{Patches: []Patch{{Text: deletion}}}.Apply(workloads(t))
	require.Empty(t, problems)
	require.Len(t, objects, 1)
}
