package values

import (
	"maps"
	"slices"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/object"
)

// Leaf is one value that is not a map. A list is one value, as it is to Helm.
type Leaf struct {
	Path  []string
	Value any
}

// Leaves lists values in the order of their keys.
func Leaves(values map[string]any) (leaves []Leaf) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		nested, isMap := values[key].(map[string]any)
		if !isMap {
			leaves = append(leaves, Leaf{[]string{key}, values[key]})
		}
		for _, leaf := range Leaves(nested) {
			leaves = append(leaves, Leaf{slices.Insert(leaf.Path, 0, key), leaf.Value})
		}
	}
	return leaves
}

// Put sets the leaf in values.
func (l Leaf) Put(values map[string]any) {
	object.Ensure(values, l.Path[:len(l.Path)-1]...)[l.Path[len(l.Path)-1]] = l.Value
}

// In reports whether values decides the leaf: by a value at its path, or by one that is no map on the way to it.
func (l Leaf) In(values map[string]any) bool {
	for _, key := range l.Path {
		value, present := values[key]
		values, _ = value.(map[string]any)
		if !present || values == nil {
			return present
		}
	}
	return true
}

// Remove deletes the value at path, and the maps that held nothing else.
func Remove(values map[string]any, path []string) {
	nested, isMap := values[path[0]].(map[string]any)
	if len(path) > 1 {
		if !isMap || len(nested) == 0 {
			return
		}
		Remove(nested, path[1:])
		if len(nested) > 0 {
			return
		}
	}
	delete(values, path[0])
}

// Own lists the values that meshup's own layers set.
func (m *Merged) Own() (leaves []Leaf) {
	for _, layer := range m.layers {
		if layer.Origin == FromMeshup {
			leaves = append(leaves, Leaves(layer.Values)...)
		}
	}
	return leaves
}

// Cancel lets a user's null delete one of meshup's own values, as it does a chart's
// default. Where the chart has no default, Helm would hand the null to the templates.
func (m *Merged) Cancel(chart *helm.Chart) {
	for _, own := range m.Own() {
		if value, set := at(m.Values, own.Path); set && value == nil && own.Value != nil && chart.Default(own.Path) == nil {
			Remove(m.Values, own.Path)
		}
	}
}

// Get returns the value at a dotted key, or nil.
func Get(values map[string]any, key string) any {
	value, _ := at(values, strings.Split(key, "."))
	return value
}

// Sets reports whether values has something other than null at a path, which may lead through lists.
func Sets(values map[string]any, path []string) bool {
	value, _ := at(values, path)
	return value != nil
}
