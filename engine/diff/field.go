package diff

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/object"
)

// Field is a field that a controller takes over. Its live value stands, unless
// the rendered value itself changes.
type Field struct {
	Kind string `json:"kind"`
	// Path leads to the field; "*" stands for every item of a list.
	Path []string `json:"path"`

	onlyPlaceholder bool
}

// The kinds that configure admission webhooks.
const (
	MutatingWebhooks   = "MutatingWebhookConfiguration"
	ValidatingWebhooks = "ValidatingWebhookConfiguration"
)

// placeholder is a newline in base64, which charts render where cainjector will put a CA.
const placeholder = "Cg=="

func isPlaceholder(value any) bool { return value == nil || value == "" || value == placeholder }

// leftToControllers lists the fields of live that are not drift in any component.
func leftToControllers(live object.Object) []Field {
	kind := live.GetKind()
	var fields []Field
	switch kind {
	case MutatingWebhooks, ValidatingWebhooks:
		fields = append(fields, Field{kind, []string{"webhooks", "*", "clientConfig", "caBundle"}, true})
	case "APIService":
		fields = append(fields, Field{kind, []string{"spec", "caBundle"}, true})
	case object.KindCRD:
		fields = append(fields, Field{kind, []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}, true})
	}

	for _, entry := range object.Maps(live.Object, "metadata", "managedFields") {
		if entry["manager"] == "admissionsenforcer" { // AKS keeps its own namespaces out of every webhook
			fields = append(fields, Field{Kind: kind, Path: []string{"webhooks", "*", "namespaceSelector"}})
		}
	}
	if object.Map(live.Object, "spec")["replicas"] != nil && Autoscaled(live) {
		fields = append(fields, Field{Kind: kind, Path: []string{"spec", "replicas"}})
	}
	return fields
}

// autoscalers are the field managers whose scaling is not a hand edit.
var autoscalers = []string{"kube-controller-manager", "k3s", "kubelite", "keda"}

// Autoscaled reports whether an autoscaler set a workload's present replicas.
func Autoscaled(workload metav1.Object) bool {
	return slices.ContainsFunc(workload.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && slices.Contains(autoscalers, entry.Manager)
	})
}

// revive asks for one replica of a workload that was scaled to 0 by hand, where the chart leaves the
// number to an autoscaler. An autoscaler does not act on a workload that has none.
func (c *Comparison) revive() {
	kind := c.live.GroupVersionKind()
	isScalable := kind.Group == "apps" && (kind.Kind == "Deployment" || kind.Kind == "StatefulSet")
	wanted := object.Map(c.After, "spec")
	previous := object.Map(c.previous, "spec")
	isStopped := object.Map(c.live.Object, "spec")["replicas"] == int64(0)
	if !isScalable || !isStopped || wanted == nil || wanted["replicas"] != nil || Autoscaled(c.live) {
		return
	}

	wanted["replicas"] = int64(1)
	if previous != nil && previous["replicas"] == nil {
		previous["replicas"] = int64(1) // it is drift, and no new rendering
	}
}

// leave takes the field out of previous and wanted, so that it is neither drift nor patched.
func (f Field) leave(path []string, previous, wanted, live map[string]any) {
	key := path[0]
	switch {
	case wanted == nil || live == nil:
	case len(path) > 2 && path[1] == "*":
		for _, item := range object.Maps(wanted, key) {
			f.leave(path[2:], named(previous, key, item["name"]), item, named(live, key, item["name"]))
		}
	case len(path) > 1:
		f.leave(path[1:], object.Map(previous, key), object.Map(wanted, key), object.Map(live, key))
	case f.onlyPlaceholder && !isPlaceholder(wanted[key]): // the chart brings its own
	case !f.onlyPlaceholder && previous[key] != nil && wanted[key] != nil && !reflect.DeepEqual(previous[key], wanted[key]): // the rendered value changes
	default:
		delete(previous, key)
		delete(wanted, key)
	}
}

func named(fields map[string]any, list string, name any) map[string]any {
	for _, item := range object.Maps(fields, list) {
		if item["name"] == name {
			return item
		}
	}
	return nil
}
