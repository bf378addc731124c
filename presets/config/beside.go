package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"meshup/engine/values"
	"meshup/engine/yamldoc"
)

// fileAccess lets a config from the cluster reach this machine's files, but only those that the user's own file names too.
type fileAccess struct {
	file *Config
	// found are the paths that it may look up, such as a chart's folder. read are those whose content it may read.
	found, read []string
}

// Beside returns the cluster's copy for a step that is taken with a file at hand. The given keys, and the files that they name, are the file's.
func (c *Config) Beside(file *Config, keys []string) (*Config, error) {
	beside := c.With(c.Doc)
	beside.Inlined = maps.Clone(c.Inlined)
	beside.access = fileAccess{file: file, found: scalars(file.Doc, nil)}

	for _, key := range keys {
		path := yamldoc.P(key)
		if !file.Doc.Has(path[:1]) {
			continue
		}
		var err error
		switch {
		case sameAt(file.Doc, c.Doc, path):
		case file.Doc.Has(path):
			beside.Doc, err = beside.Doc.Set(path, file.Doc.Sub(path))
		default:
			beside.Doc, err = beside.Doc.Delete(path)
		}
		if err != nil {
			return nil, err
		}
		beside.access.read = append(beside.access.read, scalars(file.Doc, path)...)
		for _, name := range scalars(c.Doc, path) {
			delete(beside.Inlined, name)
		}
	}

	if len(beside.Differences(file)) == 0 {
		beside.Doc = file.Doc // so that its comments are stored too, and messages name the user's own lines
	}
	return beside, nil
}

// Differences names the top-level keys at which two configs say different things. It leaves out
// `context`, whose name is each machine's own, and `rollout` and `extends`, which write nothing.
func (c *Config) Differences(other *Config) (keys []string) {
	all := slices.Concat(c.Doc.Keys(nil), other.Doc.Keys(nil))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(all))) {
		if !slices.Contains([]string{"context", "rollout", extendsKey}, key) && !sameAt(c.Doc, other.Doc, yamldoc.Path{key}) {
			keys = append(keys, key)
		}
	}
	return keys
}

func sameAt(a, b *yamldoc.Doc, path yamldoc.Path) bool {
	inA, _ := a.Values(nil) // a document that is no mapping differs from any that was applied
	inB, _ := b.Values(nil)
	key := strings.Join(path, ".")
	return a.Has(path) == b.Has(path) && reflect.DeepEqual(values.Get(inA, key), values.Get(inB, key))
}

// scalars lists the text at or under a path.
func scalars(doc *yamldoc.Doc, at yamldoc.Path) (found []string) {
	if text, isScalar := doc.Text(at); isScalar {
		return []string{text}
	}
	for _, key := range doc.Keys(at) {
		found = append(found, scalars(doc, at.Child(key))...)
	}
	return found
}
