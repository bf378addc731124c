package yamldoc

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"meshup/engine/problem"
)

// Decode fills the value that into points to, over the defaults already in it,
// and reports every unknown key and wrong type. A missing path is a no-op.
//
// Fields are named by yaml tags and may carry enum:"a,b,c". A string takes the
// scalar's text as written. A map[string]any takes what Values gives. A key with
// nothing under it keeps its default, but makes a pointer to a struct non-nil.
func (d *Doc) Decode(p Path, into any) problem.List {
	n := d.node(p)
	if n == nil {
		return nil
	}
	dec := decoder{doc: d}
	dec.decode(n, p, reflect.ValueOf(into).Elem(), "")
	return dec.problems
}

type decoder struct {
	doc      *Doc
	problems problem.List
}

func (dec *decoder) report(p Path, cause, next string) {
	dec.problems = append(dec.problems, problem.Problem{At: dec.doc.At(p), Object: p.String(), Cause: cause, Next: next})
}

func (dec *decoder) decode(n *yaml.Node, p Path, v reflect.Value, enum string) {
	n = resolve(n)
	t := v.Type()
	switch {
	case t.Kind() == reflect.Pointer && (!isNull(n) || t.Elem().Kind() == reflect.Struct):
		// Defaults may be shared, so what they point to is copied, not written.
		fresh := reflect.New(t.Elem())
		if !v.IsNil() {
			fresh.Elem().Set(v.Elem())
		}
		dec.decode(n, p, fresh.Elem(), enum)
		v.Set(fresh)
	case isNull(n):
	case t.Kind() == reflect.Interface, n.Kind == yaml.MappingNode && t.ConvertibleTo(reflect.TypeFor[map[string]any]()):
		value, problems := dec.doc.helmValue(n, p)
		dec.problems = append(dec.problems, problems...)
		if value != nil {
			v.Set(reflect.ValueOf(value).Convert(t))
		}
	case t.Kind() == reflect.Struct && n.Kind == yaml.MappingNode:
		dec.structure(n, p, v)
	case t.Kind() == reflect.Map && n.Kind == yaml.MappingNode:
		dec.mapping(entries(n), p, v, enum)
	case t.Kind() == reflect.Slice && n.Kind == yaml.SequenceNode:
		v.Set(reflect.MakeSlice(t, len(n.Content), len(n.Content)))
		for i, e := range entries(n) {
			if isNull(resolve(e.value)) && t.Elem().Kind() != reflect.Interface {
				dec.report(p.Child(e.name), "this list item is empty", "fill it in or remove it")
			}
			dec.decode(e.value, p.Child(e.name), v.Index(i), enum)
		}
	case n.Kind == yaml.ScalarNode && enum != "" && !slices.Contains(strings.Split(enum, ","), n.Value):
		choices := strings.Split(enum, ",")
		dec.report(p, "must be one of "+strings.Join(choices, ", "), suggest(n.Value, choices, "choose one of those"))
	case n.Kind != yaml.ScalarNode || !setScalar(n, v):
		dec.problems = append(dec.problems, dec.doc.wrongType(n, p, t))
	}
}

func setScalar(n *yaml.Node, v reflect.Value) bool {
	switch {
	case v.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(n.Value)
		if err == nil {
			v.SetInt(int64(duration))
		}
		return err == nil
	case v.Kind() == reflect.String:
		v.SetString(n.Value)
		return true
	case (v.CanInt() || v.CanUint()) && n.Tag != "!!int":
		return false
	}
	return n.Decode(v.Addr().Interface()) == nil
}

func (dec *decoder) structure(n *yaml.Node, p Path, v reflect.Value) {
	known := fieldSet{byName: map[string]field{}}
	known.add(v)
	var rest []entry
	for _, e := range entries(n) {
		if f, ok := known.byName[e.name]; ok {
			dec.decode(e.value, p.Child(e.name), f.value, f.enum)
		} else if known.rest.IsValid() {
			rest = append(rest, e)
		} else {
			names := slices.Sorted(maps.Keys(known.byName))
			otherwise := "remove it"
			if len(names) > 0 {
				otherwise += "; the keys here are " + strings.Join(names, ", ")
			}
			dec.report(p.Child(e.name), "unknown key", suggest(e.name, names, otherwise))
		}
	}
	if len(rest) > 0 {
		dec.mapping(rest, p, known.rest, "")
	}
}

func (dec *decoder) mapping(list []entry, p Path, v reflect.Value, enum string) {
	t := v.Type()
	merged := reflect.MakeMap(t)
	for key, value := range v.Seq2() {
		merged.SetMapIndex(key, value)
	}
	for _, e := range list {
		key := reflect.New(t.Key()).Elem()
		value := reflect.New(t.Elem()).Elem()
		dec.decode(e.key, p.Child(e.name), key, "")
		if preset := merged.MapIndex(key); preset.IsValid() {
			value.Set(preset)
		}
		dec.decode(e.value, p.Child(e.name), value, enum)
		merged.SetMapIndex(key, value)
	}
	v.Set(merged)
}

type field struct {
	value reflect.Value
	enum  string
}

// fieldSet is the keys of a struct and of those inlined in it. rest is an inlined map, which takes all other keys.
type fieldSet struct {
	byName map[string]field
	rest   reflect.Value
}

func (s *fieldSet) add(v reflect.Value) {
	for f, value := range v.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case name == "-" || !f.IsExported() && !f.Anonymous:
		case !slices.Contains(strings.Split(options, ","), "inline"):
			s.byName[cmp.Or(name, strings.ToLower(f.Name))] = field{value, f.Tag.Get("enum")}
		case value.Kind() == reflect.Map:
			s.rest = value
		default:
			if value.Kind() == reflect.Pointer && value.IsNil() {
				value.Set(reflect.New(f.Type.Elem()))
			}
			s.add(reflect.Indirect(value))
		}
	}
}

func suggest(word string, candidates []string, otherwise string) string {
	if nearest := problem.Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return otherwise
}

// wrongType names the kind of thing found but never its text, which may be a secret.
func (d *Doc) wrongType(n *yaml.Node, p Path, want reflect.Type) problem.Problem {
	expected, next := "text", "write a single value, in quotes if it holds punctuation"
	zero := reflect.Zero(want)
	switch {
	case want == reflect.TypeFor[time.Duration]():
		expected, next = "a duration", "write a number with the unit s, m or h, such as 10m or 8760h"
	case want.Kind() == reflect.Bool:
		expected, next = "true or false", "write it without quotes"
	case zero.CanInt() || zero.CanUint():
		expected, next = "a whole number", "write it in digits, without quotes, and check its range"
	case zero.CanFloat():
		expected, next = "a number", "write it in digits, without quotes"
	case want.Kind() == reflect.Slice:
		expected, next = "a list", "write [a, b], or one item a line after a dash"
	case want.Kind() == reflect.Map || want.Kind() == reflect.Struct:
		expected, next = "a mapping", "write key: value lines, indented under it"
	}

	kinds := map[string]string{"!!map": "a mapping", "!!seq": "a list", "!!bool": "true or false", "!!int": "a number", "!!float": "a decimal number"}
	return problem.Problem{
		At: d.At(p), Object: p.String(), Next: next,
		Cause: fmt.Sprintf("expected %s, found %s", expected, cmp.Or(kinds[n.ShortTag()], "text")),
	}
}
