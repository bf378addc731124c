package yamldoc

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// meaning is what a node says, however it is laid out. Every edit of the text is
// checked against the same edit of its meaning.
type meaning struct {
	tag, text string
	keys      map[string]meaning
	items     []meaning
}

func meaningOf(n *yaml.Node) meaning {
	n = resolve(n)
	m := meaning{tag: n.ShortTag()}
	switch {
	case n.Kind == yaml.MappingNode:
		m.keys = map[string]meaning{}
		for _, e := range entries(n) {
			m.keys[e.name] = meaningOf(e.value)
		}
	case n.Kind == yaml.SequenceNode:
		m.items = make([]meaning, len(n.Content))
		for i, item := range n.Content {
			m.items[i] = meaningOf(item)
		}
	case n.Style == 0 && oldBool.MatchString(n.Value):
		m.tag, m.text = "!!bool", n.Value
	case !isNull(n):
		m.text = n.Value
	}
	return m
}

// put changes m so that p holds value, or is gone if value is nil. The parent of p must exist.
func (m *meaning) put(p Path, value *meaning) {
	if len(p) == 0 {
		*m = *value
		return
	}
	i, _ := index(p[0])
	removing := value == nil && len(p) == 1
	switch {
	case m.keys != nil && removing:
		delete(m.keys, p[0])
	case m.keys != nil:
		child := m.keys[p[0]]
		child.put(p[1:], value)
		m.keys[p[0]] = child
	case removing:
		m.items = slices.Delete(m.items, i, i+1)
	case i == len(m.items):
		m.items = append(m.items, *value)
	default:
		m.items[i].put(p[1:], value)
	}
}

func same(a, b *yaml.Node) bool { return reflect.DeepEqual(meaningOf(a), meaningOf(b)) }

// differsOnlyAt reports whether next is d with value at p, or without p if value is nil.
func (d *Doc) differsOnlyAt(next *Doc, p Path, value *yaml.Node) bool {
	want := meaningOf(d.root)
	if value == nil {
		want.put(p, nil)
	} else {
		want.put(p, new(meaningOf(value)))
	}
	return reflect.DeepEqual(want, meaningOf(next.root))
}
