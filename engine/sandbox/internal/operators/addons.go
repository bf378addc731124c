package operators

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"meshup/engine/sandbox/internal/cluster"
)

func registerAddons(c *cluster.Cluster) (gameServers *cluster.Custom) {
	prometheus := c.ProgramByImage("prometheus-operator")
	knative := c.Program("knative-operator", func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Name == "knative-operator" })
	for _, o := range []operator{
		{crd: "prometheuses.monitoring.coreos.com", program: prometheus, status: monitoringStatus(c), deploy: deployPrometheus},
		{crd: "alertmanagers.monitoring.coreos.com", program: prometheus, status: monitoringStatus(c)},
		{crd: "jaegers.jaegertracing.io", program: c.ProgramByImage("jaeger-operator"), status: jaegerStatus},
		{crd: "kialis.kiali.io", program: c.ProgramByImage("kiali-operator"), finalizer: "kiali.io/finalizer", status: kialiStatus},
		{
			crd: "knativeservings.operator.knative.dev", program: knative, finalizer: "knativeservings.operator.knative.dev",
			status: knativeStatus, deploy: deployKnative,
		},
	} {
		o.register(c)
	}
	return operator{
		crd: "gameservers.agones.dev", program: c.ProgramByImage("agones-controller"),
		finalizer: "agones.dev/controller", status: gameServerStatus,
	}.register(c)
}

func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func release(operator *corev1.Pod) string {
	return strings.TrimPrefix(cluster.ParseImage(operator.Spec.Containers[0].Image).Tag, "v")
}

// monitoringStatus stays Available whatever becomes of the spec, as the real one does while old pods serve.
func monitoringStatus(c *cluster.Cluster) func(*unstructured.Unstructured, *corev1.Pod) any {
	return func(object *unstructured.Unstructured, _ *corev1.Pod) any {
		replicas, set, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		if !set {
			replicas = 1
		}

		reconciled := condition(object, "Reconciled", true, "", "")
		secret := text(object, "spec", "additionalScrapeConfigs", "name")
		if _, exists := c.Secrets.Get(object.GetNamespace(), secret); secret != "" && !exists {
			reconciled = condition(object, "Reconciled", false, "ReconciliationFailed", "secret "+secret+" could not be found")
		}
		return map[string]any{
			"paused": false, "replicas": replicas, "availableReplicas": replicas, "updatedReplicas": replicas, "unavailableReplicas": 0,
			"conditions": []metav1.Condition{condition(object, "Available", true, "", ""), reconciled},
		}
	}
}

func jaegerStatus(_ *unstructured.Unstructured, operator *corev1.Pod) any {
	return map[string]any{"phase": "Running", "version": release(operator)}
}

// kialiStatus has the conditions of an Ansible operator after a good run.
func kialiStatus(object *unstructured.Unstructured, _ *corev1.Pod) any {
	return map[string]any{
		"conditions": []metav1.Condition{
			condition(object, "Failure", false, "", ""),
			condition(object, "Running", true, "Successful", "Awaiting next reconciliation"),
			condition(object, "Successful", true, "Successful", "Last reconciliation succeeded"),
		},
		"deployment": map[string]any{"instanceName": cmp.Or(text(object, "spec", "deployment", "instance_name"), "kiali"), "namespace": object.GetNamespace()},
	}
}

// knativeStatus installs the wanted version, unless that is more than one minor from the present one.
func knativeStatus(object *unstructured.Unstructured, operator *corev1.Pod) any {
	installed := text(object, "status", "version")
	wanted := text(object, "spec", "version")
	if wanted == "" || wanted == "latest" {
		wanted = release(operator)
	}
	if strings.Count(wanted, ".") == 1 {
		wanted += ".0"
	}

	reason, refusal := "", ""
	from, fromErr := version.ParseGeneric(installed)
	to, toErr := version.ParseGeneric(wanted)
	if fromErr == nil && toErr == nil && (to.Minor() > from.Minor()+1 || from.Minor() > to.Minor()+1) {
		reason = "Error"
		refusal = fmt.Sprintf("cannot move from %s to %s: go one minor version at a time", installed, wanted)
	} else {
		installed = wanted
	}

	return map[string]any{
		"version": installed, "observedGeneration": object.GetGeneration(),
		"conditions": []metav1.Condition{
			condition(object, "DependenciesInstalled", true, "", ""),
			condition(object, "DeploymentsAvailable", true, "", ""),
			condition(object, "InstallSucceeded", true, "", ""),
			condition(object, "Ready", refusal == "", reason, refusal),
			condition(object, "VersionMigrationEligible", refusal == "", reason, refusal),
		},
	}
}

// gameServerStatus keeps a state that a test has set, such as Allocated.
func gameServerStatus(object *unstructured.Unstructured, _ *corev1.Pod) any {
	if text(object, "status", "state") != "" {
		return nil
	}
	return map[string]any{"state": "Ready"}
}
