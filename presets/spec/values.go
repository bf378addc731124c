package spec

import (
	"reflect"
	"strings"

	"meshup/engine/object"
)

// Values is Helm values that are set by dotted keys. Keys with a dot in them go in a value.
type Values map[string]any

// Set puts value at a dotted key. An empty string, list or map sets nothing.
func (v Values) Set(key string, value any) Values {
	switch r := reflect.ValueOf(value); r.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		if r.Len() == 0 {
			return v
		}
	}
	path := strings.Split(key, ".")
	object.Ensure(v, path[:len(path)-1]...)[path[len(path)-1]] = value
	return v
}
