package diff

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"meshup/engine/object"
)

var crdScheme = runtime.NewScheme()

func init() { utilruntime.Must(apiextensionsv1.AddToScheme(crdScheme)) }

// mergeRules tells how a built-in kind's lists merge. Other kinds have none: their lists are replaced.
func mergeRules(o object.Object) strategicpatch.LookupPatchMeta {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil
	}
	rules, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil
	}
	return rules
}

// normal returns a copy of the fields of o as the API server would store them:
// quantities in canonical form, and without nulls, blanks or unknown fields.
func normal(o object.Object) (map[string]any, error) {
	fields := maps.Clone(o.Object)
	delete(fields, "status")
	if o.GetKind() == "Secret" && o.GetAPIVersion() == "v1" {
		foldStringData(fields)
	}
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		typed, err = crdScheme.New(o.GroupVersionKind())
	}
	if err != nil {
		return withoutNulls(fields).(map[string]any), nil
	}

	data, err := json.Marshal(fields)
	if err == nil {
		err = utiljson.Unmarshal(data, typed)
	}
	var stored map[string]any
	if err == nil {
		stored, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	}
	if err != nil {
		return nil, fmt.Errorf("is not a valid %s: %w", o.GetKind(), err)
	}
	return restrict(fields, stored).(map[string]any), nil
}

func foldStringData(secret map[string]any) {
	data := map[string]any{}
	maps.Copy(data, object.Map(secret, "data"))
	for key, value := range object.Map(secret, "stringData") {
		if s, ok := value.(string); ok {
			data[key] = base64.StdEncoding.EncodeToString([]byte(s))
		}
	}
	delete(secret, "stringData")
	secret["data"] = data
}

// restrict keeps what stored has for the fields that were rendered.
func restrict(rendered, stored any) any {
	switch r := rendered.(type) {
	case map[string]any:
		s, _ := stored.(map[string]any)
		out := make(map[string]any, len(r))
		for key, value := range r {
			list, isList := value.([]any)
			switch {
			case value == nil, isList && len(list) == 0:
			case s[key] != nil:
				out[key] = restrict(value, s[key])
			case value == false: // stored as absent, yet a hand edit to true is drift
				out[key] = false
			}
		}
		return out
	case []any:
		if s, _ := stored.([]any); len(s) == len(r) {
			out := make([]any, len(r))
			for i := range r {
				out[i] = restrict(r[i], s[i])
			}
			return out
		}
	}

	// A schema's bounds are floats in Go, and come back from the server as whole numbers.
	if number, isFloat := stored.(float64); isFloat && number == float64(int64(number)) {
		return int64(number)
	}
	return stored
}

func withoutNulls(value any) any {
	switch v := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, item := range v {
			if item != nil {
				out[key] = withoutNulls(item)
			}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = withoutNulls(item)
		}
		return out
	}
	return value
}

// Validate reports a field of a built-in kind whose value has the wrong type.
func Validate(o object.Object) error {
	_, err := normal(o)
	return err
}
