// Package values layers Helm values and remembers which layer set each key.
package values

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/yamldoc"
)

// FromMeshup is the origin of the values that a preset chooses.
const FromMeshup = "meshup"

// Layer is one source of values: a map, or one expression in Helm's --set syntax.
type Layer struct {
	// Origin is shown beside each key that the layer sets: meshup, a file's name, values, set.
	Origin string
	Values map[string]any
	Set    string
	// AsString reads Set as --set-string does.
	AsString bool
	// SecretPath, when set, makes the layer one secret value at that --set key.
	// A nil Secret keeps the value that is installed.
	SecretPath string
	Secret     *string
	// Unread is true when the secret was not looked for, since only the cluster's copy of the config names its source.
	Unread bool

	// Doc and Path locate a user's layer, for messages. They are unset on meshup's own.
	Doc  *yamldoc.Doc
	Path yamldoc.Path
}

// At is where the layer sets the given key.
func (l Layer) At(key []string) problem.Position {
	if l.Doc == nil {
		return problem.Position{}
	}
	return l.Doc.At(l.Path.Child(key...))
}

// missing is the problem of a secret that is neither at hand nor installed.
func (l Layer) missing(whyNot string) problem.Problem {
	p := problem.Problem{At: l.At(nil), Object: "secret value " + l.SecretPath}
	p.Cause, p.Next = l.Origin+" is not there, and "+whyNot, "provide it and run again"
	if l.Unread {
		p.Cause = l.Origin + " is not read for the cluster's copy of the config, and " + whyNot
		p.Next = "have your own file name it, and run `meshup apply`"
	}
	return p
}

// Merged is the result of layering.
type Merged struct {
	Values map[string]any
	// SecretPaths are the --set keys that hold secret values.
	SecretPaths []string
	// Missing are those of them whose value was not at hand, and which hold a mask instead.
	Missing []string

	layers []Layer // each with what it alone sets in Values
}

// Merge applies layers in order, with Helm's rules: maps merge, lists replace,
// and a null survives to delete the chart's default. installed supplies secret
// values that cannot be resolved here; with standIns, a mask does.
func Merge(layers []Layer, installed map[string]any, standIns bool) (*Merged, problem.List) {
	merged := &Merged{Values: map[string]any{}}
	var problems problem.List
	for _, layer := range layers {
		if layer.SecretPath != "" {
			merged.SecretPaths = append(merged.SecretPaths, layer.SecretPath)
			var whyNot string
			if layer.Secret == nil {
				layer.Secret, whyNot = keep(installed, merged.Values, layer.SecretPath)
			}
			if layer.Secret == nil && standIns {
				layer.Secret = new(text.Masked)
				merged.Missing = append(merged.Missing, layer.SecretPath)
			}
			if layer.Secret == nil {
				problems = append(problems, layer.missing(whyNot))
				continue
			}
		}
		own := map[string]any{}
		err := layer.apply(own)
		if err == nil {
			err = layer.apply(merged.Values)
		}
		if err != nil {
			problems = append(problems, problem.Problem{
				At: layer.At(nil), Object: layer.Origin, Cause: err.Error(),
				Next: `write key.path=value, with \. and \, for a literal dot or comma`,
			})
			continue
		}
		layer.Values = own
		merged.layers = append(merged.layers, layer)
	}
	return merged, problems
}

func (l Layer) apply(onto map[string]any) error {
	switch {
	case l.SecretPath != "":
		return helm.SetLiteral(onto, l.SecretPath, *l.Secret)
	case l.Set != "":
		return helm.Set(onto, l.Set, l.AsString)
	}
	Overlay(onto, l.Values)
	return nil
}

// Overlay merges a copy of top into base, as a later values file does.
func Overlay(base, top map[string]any) {
	overlay(base, helm.PlainValues(top))
}

func overlay(base, top map[string]any) {
	for key, value := range top {
		above, isMap := value.(map[string]any)
		if below, wasMap := base[key].(map[string]any); isMap && wasMap {
			overlay(below, above)
		} else {
			base[key] = value
		}
	}
}

// Lookup returns the scalar at a --set key, as text.
func Lookup(values map[string]any, setKey string) (string, bool) {
	path := pathOf(setKey)
	found, _ := at(values, path)
	return scalar(found), found != nil && path != nil
}

// pathOf has Helm read a --set key. It is nil for one that is not valid.
func pathOf(setKey string) (found []string) {
	shape := map[string]any{}
	if helm.SetLiteral(shape, setKey, "") == nil {
		walk(shape, nil, func(path []string, marker any) {
			if marker != nil {
				found = path
			}
		})
	}
	return found
}

// scalar writes a value as its user did. Helm reads every number as a float.
func scalar(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

func at(value any, path []string) (any, bool) {
	for _, key := range path {
		var ok bool
		switch v := value.(type) {
		case map[string]any:
			value, ok = v[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(v) {
				value, ok = v[i], true
			}
		}
		if !ok {
			return nil, false
		}
	}
	return value, true
}

func walk(value any, path []string, visit func(path []string, leaf any)) {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			walk(item, append(slices.Clip(path), key), visit)
		}
	case []any:
		for i, item := range v {
			walk(item, append(slices.Clip(path), strconv.Itoa(i)), visit)
		}
	default:
		visit(path, value)
	}
}

// SetBy returns the topmost layer that sets key.
func (m *Merged) SetBy(key []string) (Layer, bool) {
	for _, layer := range slices.Backward(m.layers) {
		if _, ok := at(layer.Values, key); ok {
			return layer, true
		}
	}
	return Layer{}, false
}

// Line is one line of the values as YAML, with the layer that set it.
type Line struct {
	Text   string `json:"text"`
	Origin string `json:"origin,omitempty"`
}

// Lines writes the values for the preview, masked.
func (m *Merged) Lines(masker *text.Masker) []Line {
	var lines []Line
	var write func(values map[string]any, path []string)
	write = func(values map[string]any, path []string) {
		indent := strings.Repeat("  ", len(path))
		for _, key := range slices.Sorted(maps.Keys(values)) {
			here := append(slices.Clip(path), key)
			if child, ok := values[key].(map[string]any); ok && len(child) > 0 {
				lines = append(lines, Line{Text: indent + text.Line(object.YAML(key)) + ":"})
				write(child, here)
				continue
			}
			layer, _ := m.SetBy(here)
			if layer.Doc != nil && layer.Doc.Layered() { // which of the files it is matters more than under which key
				layer.Origin = layer.At(here).String()
			}
			for line := range strings.Lines(object.YAML(masker.MaskAll(object.Plain(map[string]any{key: values[key]})))) {
				lines = append(lines, Line{Text: indent + text.Clean(strings.TrimSuffix(line, "\n")), Origin: layer.Origin})
				layer.Origin = ""
			}
		}
	}
	write(m.Values, nil)
	return lines
}
