package istio

import (
	"slices"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
)

// exposure is what may speak plain text to the mesh's pods.
type exposure struct {
	// meshed are the namespaces in the mesh. enrolling are those that join ambient mode in the same run, with no restart.
	meshed, enrolling []string
	// modes holds the mTLS mode of each namespace that has a policy of its own.
	modes map[string]string
	// pods are those of the meshed namespaces.
	pods []kube.Metadata
	// callers are the webhook configurations and APIServices, and monitors Prometheus's.
	callers, monitors []object.Object
}

// relay is an add-on's pod that passes requests on to the user's.
type relay struct {
	name string
	// Its pods have label with value. Those that it calls have the label target.
	label, value, target string
}

var relays = []relay{
	{name: "Knative's activator", label: "app", value: "activator", target: "serving.knative.dev/service"},
	{name: "Fission's router", label: "svc", value: "router", target: "executorType"},
}

const permitPlainText = "give that namespace a PERMISSIVE PeerAuthentication, or take it out of the mesh"

// cutOff lists what would stop working under strict mTLS.
func (e exposure) cutOff() (problems problem.List) {
	report := func(noun, cause, next string, evidence []string) {
		evidence = slices.Compact(slices.Sorted(slices.Values(evidence)))
		if len(evidence) > 0 {
			problems = append(problems, problem.Problem{
				Object: "istio.mtls", Cause: "strict would cut off " + text.Count(len(evidence), noun) + " " + cause,
				Evidence: problem.Some(evidence), Next: next,
			})
		}
	}

	report("pod", "with no proxy in a meshed namespace",
		"apply with `mtls: permissive` first, and give them proxies with `meshup restart NAMESPACE...`",
		e.podsThat(func(pod kube.Metadata) bool { return !e.hasProxy(pod) }))
	report("webhook", "from the API server, which has no proxy", permitPlainText, e.webhooks())
	report("monitor", "of meshed pods, which Prometheus scrapes without mTLS",
		"scrape the proxies' merged metrics on port 15020, or make the metrics port PERMISSIVE", e.scrapes())
	for _, r := range relays {
		isMeshedRelay := func(pod kube.Metadata) bool { return pod.Labels[r.label] == r.value && e.hasProxy(pod) }
		if !slices.ContainsFunc(e.pods, isMeshedRelay) {
			report("pod", "from "+r.name+", which has no proxy", permitPlainText,
				e.podsThat(func(pod kube.Metadata) bool { return pod.Labels[r.target] != "" && e.refusesPlainText(pod) }))
		}
	}
	return problems
}

func (e exposure) podsThat(match func(kube.Metadata) bool) (names []string) {
	for _, pod := range e.pods {
		if match(pod) {
			names = append(names, pod.String())
		}
	}
	return names
}

func (e exposure) hasProxy(pod kube.Metadata) bool {
	inPod := pod.Annotations[statusAnnotation] != "" || pod.Labels[managedLabel] != ""
	enrols := slices.Contains(e.enrolling, pod.Namespace) && pod.Labels[dataplaneLabel] != "none"
	return inPod || enrols || pod.Annotations[redirectionAnnotation] == "enabled"
}

// refusesPlainText is true of a pod that the mesh-wide policy would change. A gateway's own ports are not its concern.
func (e exposure) refusesPlainText(pod kube.Metadata) bool {
	inherits := e.modes[pod.Namespace] == "" || e.modes[pod.Namespace] == "UNSET"
	return inherits && !isAnyGatewayPod(pod.Labels, pod.Annotations) && e.hasProxy(pod)
}

func (e exposure) turnsStrict(namespace string) bool {
	return slices.ContainsFunc(e.pods, func(pod kube.Metadata) bool { return pod.Namespace == namespace && e.refusesPlainText(pod) })
}

func (e exposure) webhooks() (found []string) {
	for _, caller := range e.callers {
		for _, service := range object.Backends(caller) {
			if e.turnsStrict(service.Namespace) {
				found = append(found, object.RefOf(caller).String()+" calls "+service.Namespace+"/"+service.Name)
			}
		}
	}
	return found
}

// scrapes finds the monitors of applications' own ports. The mesh's monitors ask the proxies, whose ports take plain text.
func (e exposure) scrapes() (found []string) {
	for _, monitor := range e.monitors {
		selector := object.Map(monitor.Object, "spec", "namespaceSelector")
		namespaces, named := selector["matchNames"].([]any)
		if !named && selector["any"] != true {
			namespaces = []any{monitor.GetNamespace()}
		}
		reaches := slices.ContainsFunc(namespaces, func(namespace any) bool {
			name, _ := namespace.(string)
			return e.turnsStrict(name)
		})
		endpoints := slices.Concat(object.Maps(monitor.Object, "spec", "endpoints"), object.Maps(monitor.Object, "spec", "podMetricsEndpoints"))
		asksApplication := slices.ContainsFunc(endpoints, func(endpoint map[string]any) bool { return endpoint["path"] != "/stats/prometheus" })
		if reaches && asksApplication {
			found = append(found, object.RefOf(monitor).String())
		}
	}
	return found
}
