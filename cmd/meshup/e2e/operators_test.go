//go:build full

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/presets/ops/opstest"
)

func TestFullPrometheusInTheMeshIsJudgedByItsPods(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	config := func(prometheusSpec string) string {
		return "linkerd: {version: 2025.10.7, inject: [monitoring]}\n" +
			"addons: {prometheus: {timeout: 40s, values: {prometheus: {prometheusSpec: {" + prometheusSpec + "}}}}}"
	}
	u.Do(u.Config("linkerd: {version: 2025.10.7, inject: [monitoring]}"))
	u.AwaitInjection("monitoring")
	u.Do(u.Config(config(""))) // its hooks would hang on their proxies

	failed := u.Fail(u.Config(config("image: {tag: missing}")))
	assert.Regexp(t, `Pod monitoring/prometheus-\S+: cannot pull \S+:missing \(not found\)\n`, opstest.Outcome(t, failed, "prometheus"))
	u.Do(u.Config(config("")))

	resource := object.RefOf(u.List("monitoring.coreos.com/v1", "Prometheus", "monitoring", "")[0])
	u.Patch(resource, `{"spec": {"additionalScrapeConfigs": {"name": "absent", "key": "jobs"}}}`)
	opstest.Eventually(t, "the operator's refusal", func() bool { return !u.Status().Healthy })
	assert.Contains(t, u.Status().Findings.Report(), "is not Reconciled: secret absent could not be found")
}

func TestFullKnativeIsJudgedByItsPodsAndItsJobsAreSpared(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	const knative = "addons: {knative: {}}\n"
	u.Do(u.Config(knative + "labels: {team: old}"))
	u.Create(`{apiVersion: batch/v1, kind: Job, metadata: {name: cleanup-serving-1, generateName: cleanup-serving-, namespace: knative-serving},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: cleanup, image: cleanup}]}}}}`)

	u.Do(u.Config(knative + "labels: {team: new}"))
	teams := map[string]string{}
	for _, override := range object.Maps(u.List("operator.knative.dev/v1beta1", "KnativeServing", "", "")[0].Object, "spec", "workloads") {
		teams[object.Text(override, "name")] = object.Text(override, "labels", "team")
	}
	require.Subset(t, teams, map[string]string{"activator": "new", "cleanup-serving-": "old"})
	u.RequireSettled()
	assert.Contains(t, u.Refusal(u.Config(knative+"imagePullSecrets: [pull]")), "kubectl -n knative-serving delete job cleanup-serving-1")

	failed := u.Fail(u.Config("addons: {knative: {spec: {registry: {override: {activator/activator: 'activator:missing'}}}}}"))
	assert.Contains(t, opstest.Outcome(t, failed, "knative"), "cannot pull activator:missing (not found)")
}
