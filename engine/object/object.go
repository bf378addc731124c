// Package object names, reads and writes Kubernetes objects as plain data.
package object

import (
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Object is any Kubernetes object.
type Object = *unstructured.Unstructured

// New builds the object that ref names, with the given top-level fields.
func New(ref Ref, fields map[string]any) Object {
	o := &unstructured.Unstructured{Object: Plain(fields)}
	o.SetAPIVersion(ref.APIVersion)
	o.SetKind(ref.Kind)
	o.SetName(ref.Name)
	o.SetNamespace(ref.Namespace)
	return o
}

// Plain deep-copies a map or struct into the types that decoded JSON has. It
// panics on a value that JSON cannot hold, which no input can bring about.
func Plain(value any) map[string]any {
	data, err := json.Marshal(value)
	var out map[string]any
	if err == nil {
		err = utiljson.Unmarshal(data, &out)
	}
	if err != nil {
		panic(fmt.Sprintf("object.Plain: %v", err))
	}
	if out == nil {
		return map[string]any{}
	}
	return out
}

// As converts o to its typed form.
func As[T any](o Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", RefOf(o), err)
	}
	return typed, nil
}

// Text returns the string at path, or "".
func Text(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(fields, path...)
	return value
}

// Map returns the map at path without copying it, or nil.
func Map(fields map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	m, _ := value.(map[string]any)
	return m
}

// Maps returns the maps in the list at path without copying them.
func Maps(fields map[string]any, path ...string) []map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := value.([]any)
	var out []map[string]any
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			out = append(out, m)
		}
	}
	return out
}

// Ensure returns the map at path, creating whatever is missing on the way.
func Ensure(fields map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, ok := fields[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			fields[key] = next
		}
		fields = next
	}
	return fields
}

// Annotation returns one annotation of o, or "".
func Annotation(o Object, key string) string { return Text(o.Object, "metadata", "annotations", key) }

// Label returns one label of o, or "".
func Label(o Object, key string) string { return Text(o.Object, "metadata", "labels", key) }

// Annotate sets one annotation on o.
func Annotate(o Object, key, value string) { Ensure(o.Object, "metadata", "annotations")[key] = value }

// SetLabel sets one label on o.
func SetLabel(o Object, key, value string) { Ensure(o.Object, "metadata", "labels")[key] = value }

// WithOwnMetadata copies o deeply enough that its metadata can be changed,
// without paying for a copy of a CRD's schema.
func WithOwnMetadata(o Object) Object {
	fields := maps.Clone(o.Object)
	fields["metadata"] = runtime.DeepCopyJSONValue(fields["metadata"])
	return &unstructured.Unstructured{Object: fields}
}

// PodTemplate returns the pod template inside a workload, the pod itself for a
// Pod, and nil for any other kind.
func PodTemplate(o Object) map[string]any {
	switch kind := o.GroupVersionKind(); kind.Group + "/" + kind.Kind {
	case "/Pod":
		return o.Object
	case "apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet", "batch/Job":
		return Map(o.Object, "spec", "template")
	case "batch/CronJob":
		return Map(o.Object, "spec", "jobTemplate", "spec", "template")
	}
	return nil
}

// Containers returns the init and ordinary containers of a workload or pod.
func Containers(o Object) []map[string]any {
	template := PodTemplate(o)
	return append(Maps(template, "spec", "initContainers"), Maps(template, "spec", "containers")...)
}

// Runs reports whether a pod has neither ended nor been deleted.
func Runs(pod Object) bool {
	phase := Text(pod.Object, "status", "phase")
	return pod.GetDeletionTimestamp() == nil && phase != "Succeeded" && phase != "Failed"
}
