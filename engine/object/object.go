// Package object names, reads and writes Kubernetes objects as plain data.
package object

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// Object is any Kubernetes object.
type Object = *unstructured.Unstructured

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// RefOf names o.
func RefOf(o Object) Ref {
	return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
}

// Namespace names a namespace.
func Namespace(name string) Ref { return Ref{APIVersion: "v1", Kind: "Namespace", Name: name} }

// Secret names a Secret.
func Secret(namespace, name string) Ref { return Ref{"v1", "Secret", namespace, name} }

// ConfigMap names a ConfigMap.
func ConfigMap(namespace, name string) Ref { return Ref{"v1", "ConfigMap", namespace, name} }

// CRD names a CustomResourceDefinition.
func CRD(name string) Ref {
	return Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: KindCRD, Name: name}
}

// KindCRD is the kind of a CustomResourceDefinition.
const KindCRD = "CustomResourceDefinition"

// GVK is the object's type.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Key identifies the object whichever API version it is read through.
func (r Ref) Key() string { return r.GVK().Group + "/" + r.Kind + "/" + r.Namespace + "/" + r.Name }

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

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

// Parse reads a stream of YAML documents as Kubernetes does. Lists are flattened.
func Parse(manifest []byte) ([]Object, error) {
	var objects []Object
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var fields map[string]any
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err == nil {
			err = utiljson.Unmarshal(document, &fields)
		}
		if err != nil {
			return nil, err
		}
		items := []map[string]any{fields}
		if _, isList := fields["items"]; isList && Text(fields, "metadata", "name") == "" {
			items = Maps(fields, "items")
		}
		for _, item := range items {
			if len(item) == 0 {
				continue
			}
			o := &unstructured.Unstructured{Object: item}
			if o.GetKind() == "" || o.GetAPIVersion() == "" || o.GetName()+o.GetGenerateName() == "" {
				return nil, fmt.Errorf("document %d lacks an apiVersion, a kind or a name that is a string", len(objects)+1)
			}
			objects = append(objects, o)
		}
	}
}

// YAML writes decoded JSON the way kubectl does.
func YAML(value any) string {
	var out bytes.Buffer
	encoder := yamlv3.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("object.YAML: %v", err)) // decoded JSON always encodes
	}
	return out.String()
}

// Manifest writes objects as a stream of YAML documents.
func Manifest(objects []Object) string {
	var out bytes.Buffer
	for _, o := range objects {
		out.WriteString("---\n" + YAML(o.Object))
	}
	return out.String()
}
