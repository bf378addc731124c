package diff

import (
	"slices"
	"strconv"

	"meshup/engine/object"
)

// NotDrift lists, as JSON pointers, the fields of a rendered object that are left to controllers. live may be nil.
func NotDrift(wanted, live object.Object, notDrift []Field) (pointers []string) {
	if live == nil {
		live = wanted
	}
	for _, field := range slices.Concat(notDrift, leftToControllers(live)) {
		if field.Kind == wanted.GetKind() {
			pointers = append(pointers, field.pointers("", field.Path, wanted.Object)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pointers)))
}

func (f Field) pointers(prefix string, path []string, fields map[string]any) (pointers []string) {
	key := path[0]
	switch {
	case fields == nil:
	case len(path) > 2 && path[1] == "*":
		for i, item := range object.Maps(fields, key) {
			pointers = append(pointers, f.pointers(prefix+"/"+key+"/"+strconv.Itoa(i), path[2:], item)...)
		}
	case len(path) > 1:
		return f.pointers(prefix+"/"+key, path[1:], object.Map(fields, key))
	case !f.onlyPlaceholder || isPlaceholder(fields[key]):
		return []string{prefix + "/" + key}
	}
	return pointers
}
