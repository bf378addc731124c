package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Backends returns the Services that the API server calls on behalf of a webhook configuration, an APIService or a CRD.
func Backends(o Object) (services []Ref) {
	named := []map[string]any{Map(o.Object, "spec", "service"), Map(o.Object, "spec", "conversion", "webhook", "clientConfig", "service")}
	for _, hook := range Maps(o.Object, "webhooks") {
		named = append(named, Map(hook, "clientConfig", "service"))
	}
	for _, service := range named {
		if service != nil {
			services = append(services, Service(Text(service, "namespace"), Text(service, "name")))
		}
	}
	return services
}

// Selects reads a selector as a webhook does: a missing one matches everything.
func Selects(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(labels.Set(set))
}
