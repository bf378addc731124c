package istio

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	meshapi "istio.io/api/mesh/v1alpha1"

	"meshup/engine/component"
	"meshup/engine/problem"
	"meshup/engine/values"
	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// meshAPIVersion is the Istio whose meshConfig meshup knows: that of istio.io/api in go.mod.
const meshAPIVersion = "1.30"

// meshFault is a place in meshConfig that istiod would not read as it was meant.
type meshFault struct {
	path        []string
	cause, next string
	// unknown marks a name that a later Istio may have, and retired one that an earlier Istio had.
	unknown, retired bool
}

// checkMeshConfig refuses a meshConfig that istiod cannot read. istiod ignores an unknown key, and
// for one value of the wrong type it drops the whole config at its next start, and stays healthy.
func checkMeshConfig(ctx context.Context, env *spec.Env, c component.Component) {
	merged, _ := values.Merge(c.Release.Values, nil, true) // the plan reports a layer that does not merge
	config := merged.Values["meshConfig"]
	faults := meshFaults(config)
	if len(faults) == 0 {
		return
	}

	// What already runs must not keep the mesh from being imported, or from going back.
	installed := env.Installed(ctx, c.Release.Namespace, c.Release.Name)
	var running []meshFault
	if installed != nil {
		running = meshFaults(installed.Values()["meshConfig"])
	}

	age := versions.Compare(versions.Minor(c.Version), meshAPIVersion)
	for _, fault := range faults {
		path := slices.Insert(slices.Clone(fault.path), 0, "meshConfig")
		layer, _ := merged.SetBy(path)
		if layer.SecretPath != "" && slices.Contains(merged.Missing, layer.SecretPath) {
			continue
		}

		mayBeNewer := fault.unknown && age > 0
		runs := slices.ContainsFunc(running, func(other meshFault) bool { return reflect.DeepEqual(other, fault) })
		env.Problems = append(env.Problems, problem.Problem{
			Warning: runs || mayBeNewer || fault.retired,
			At:      layer.At(path), Object: "value " + yamldoc.Path(path).String(), Cause: fault.cause, Next: fault.next,
		})
	}
}

func meshFaults(config any) []meshFault {
	whole := func(value any) any { return value }
	return messageFaults((&meshapi.MeshConfig{}).ProtoReflect().Descriptor(), config, nil, whole)
}

// messageFaults checks the value of one message. alone builds a meshConfig that has nothing but its argument, at path.
func messageFaults(message protoreflect.MessageDescriptor, value any, path []string, alone func(any) any) (faults []meshFault) {
	fields, isMap := value.(map[string]any)
	if !isMap || message.FullName().Parent() == "google.protobuf" {
		return typeFaults(value, path, alone, formOf(message))
	}

	for _, key := range slices.Sorted(maps.Keys(fields)) {
		here := append(slices.Clip(path), key)
		field := message.Fields().ByJSONName(key)
		if field == nil {
			field = message.Fields().ByName(protoreflect.Name(key))
		}

		switch {
		case fields[key] == nil: // it deletes a default
		case field == nil:
			faults = append(faults, unknownKey(message, here))
		default:
			faults = append(faults, fieldFaults(field, fields[key], here, func(v any) any { return alone(map[string]any{key: v}) })...)
		}
	}
	return faults
}

func fieldFaults(field protoreflect.FieldDescriptor, value any, path []string, alone func(any) any) (faults []meshFault) {
	items, isList := value.([]any)
	switch {
	case field.IsMap():
		return typeFaults(value, path, alone, "write a map; put a number or true that is meant as text in quotes")
	case !field.IsList():
		return itemFaults(field, value, path, alone)
	case !isList:
		return typeFaults(value, path, alone, "write a list")
	}

	for i, item := range items {
		here := append(slices.Clip(path), strconv.Itoa(i))
		faults = append(faults, itemFaults(field, item, here, func(v any) any { return alone([]any{v}) })...)
	}
	return faults
}

func itemFaults(field protoreflect.FieldDescriptor, value any, path []string, alone func(any) any) []meshFault {
	if field.Message() != nil {
		return messageFaults(field.Message(), value, path, alone)
	}
	if field.Enum() == nil {
		return typeFaults(value, path, alone, "write a value of type "+field.Kind().String())
	}

	var names []string
	for i := range field.Enum().Values().Len() {
		names = append(names, string(field.Enum().Values().Get(i).Name()))
	}
	faults := typeFaults(value, path, alone, "write one of "+strings.Join(names, ", "))
	if _, isName := value.(string); isName && len(faults) > 0 {
		faults[0].unknown = true
	}
	return faults
}

// typeFaults asks the reader that istiod uses. Its message is left out, since that quotes the value.
func typeFaults(value any, path []string, alone func(any) any, next string) []meshFault {
	data, _ := json.Marshal(alone(value)) // values are decoded JSON
	if value == nil || json.Unmarshal(data, &meshapi.MeshConfig{}) == nil {
		return nil
	}
	return []meshFault{{path: path, cause: "istiod cannot read this value, and would drop the whole mesh config", next: next}}
}

func formOf(message protoreflect.MessageDescriptor) string {
	if message.Name() == "Duration" {
		return "write a duration with its unit, such as 10s"
	}
	if wrapped := message.Fields().ByName("value"); wrapped != nil && message.FullName().Parent() == "google.protobuf" {
		return "write a value of type " + wrapped.Kind().String()
	}
	return "write a map"
}

func unknownKey(message protoreflect.MessageDescriptor, path []string) meshFault {
	key := path[len(path)-1]
	fault := meshFault{
		path: path, unknown: true,
		cause: fmt.Sprintf("is not a key of Istio %s's mesh config, and istiod ignores what it does not know", meshAPIVersion),
		next:  "remove it, or look it up in Istio's reference of global mesh options",
	}

	var known []string
	for i := range message.Fields().Len() {
		known = append(known, message.Fields().Get(i).JSONName())
	}
	if near := problem.Nearest(key, known); near != "" {
		fault.next = fmt.Sprintf("did you mean %q?", near)
	}
	for i := range message.ReservedNames().Len() {
		reserved := strings.ReplaceAll(string(message.ReservedNames().Get(i)), "_", "")
		fault.retired = fault.retired || strings.EqualFold(reserved, strings.ReplaceAll(key, "_", ""))
	}
	return fault
}
