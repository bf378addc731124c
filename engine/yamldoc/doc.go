// Package yamldoc is the one reader and editor of users' YAML. It reads files
// as people save them, reports faults by line, and edits a file's text in
// place so that everything else stays as it was written.
package yamldoc

import (
	"cmp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"meshup/engine/problem"
)

// Doc is a parsed document. It never changes: an edit returns a new Doc.
type Doc struct {
	name  string
	text  string
	lines []int // the offset in text at which each line starts
	root  *yaml.Node
	// layers is set on a document that goes over others. Its text is then its own file's, and its root is all of them merged.
	layers *layers
	// saved is set on an edited document whose file does not hold the edits yet.
	saved *Doc
}

// Name is the file name that problems carry.
func (d *Doc) Name() string { return d.name }

// Bytes is the document's text in UTF-8, with its own line endings.
func (d *Doc) Bytes() []byte { return []byte(d.text) }

// Has reports whether the path is present, even with nothing under it.
func (d *Doc) Has(p Path) bool { return d.node(p) != nil }

// Keys lists a mapping's keys in file order, or a list's indexes.
func (d *Doc) Keys(p Path) []string {
	var keys []string
	if n := d.node(p); n != nil {
		for _, e := range entries(n) {
			keys = append(keys, e.name)
		}
	}
	return keys
}

// Text returns a scalar's text as written, less its quotes. A null has none.
func (d *Doc) Text(p Path) (string, bool) {
	n := d.node(p)
	if n == nil || n.Kind != yaml.ScalarNode || isNull(n) {
		return "", false
	}
	return n.Value, true
}

// At is the line of the path's key, else that of its nearest ancestor.
func (d *Doc) At(p Path) problem.Position { return cmp.Or(d.saved, d).ownPosition(p) }

// Unsaved returns the document with At naming the lines of saved, from which it was edited. Those are what the user will find in the file.
func (d *Doc) Unsaved(saved *Doc) *Doc {
	unsaved := *d
	unsaved.saved = saved
	return &unsaved
}

func (d *Doc) ownPosition(p Path) problem.Position {
	at, n := problem.Position{File: d.name}, d.root
	for _, key := range p {
		e, ok := find(entries(n), key)
		if !ok {
			break
		}
		at, n = d.positionOf(e.head()), resolve(e.value)
	}
	return at
}

// node returns what p holds, through aliases and merges, or nil.
func (d *Doc) node(p Path) *yaml.Node {
	n := d.root
	for _, key := range p {
		e, ok := find(entries(n), key)
		if !ok {
			return nil
		}
		n = resolve(e.value)
	}
	return n
}

func (d *Doc) problem(n *yaml.Node, p Path, cause, next string) problem.Problem {
	return problem.Problem{At: d.positionOf(n), Object: p.String(), Cause: cause, Next: next}
}

// entry is a mapping's key and value, or a list's item, which has no key.
type entry struct {
	name       string
	key, value *yaml.Node
	parent     *yaml.Node
	position   int
}

func (e entry) head() *yaml.Node { return cmp.Or(e.key, e.value) }
func (e entry) merges() bool     { return e.key != nil && e.name == "<<" && e.key.Style&quoted == 0 }

// written lists a collection's entries as they stand in the text.
func written(n *yaml.Node) []entry {
	var list []entry
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode {
			list = append(list, entry{name: strconv.Itoa(i), value: child, parent: n, position: i})
		} else if i%2 == 0 {
			list = append(list, entry{name: resolve(child).Value, key: child, value: n.Content[i+1], parent: n, position: i / 2})
		}
	}
	return list
}

// entries is written with merge keys replaced by what they bring.
func entries(n *yaml.Node) []entry {
	own := written(n)
	at := slices.IndexFunc(own, entry.merges)
	if at < 0 {
		return own
	}
	taken := map[string]bool{}
	for _, e := range own {
		taken[e.name] = true
	}

	var merged []entry
	for _, source := range mergeSources(own[at].value) {
		for _, e := range entries(source) {
			if !taken[e.name] {
				taken[e.name] = true
				merged = append(merged, e)
			}
		}
	}
	return slices.Replace(own, at, at+1, merged...)
}

// mergeSources returns the mappings that a merge key names, or nil if it names anything else.
func mergeSources(value *yaml.Node) []*yaml.Node {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = slices.Clone(value.Content)
	}
	for i, source := range sources {
		sources[i] = resolve(source)
		if sources[i].Kind != yaml.MappingNode {
			return nil
		}
	}
	return sources
}

func find(list []entry, name string) (entry, bool) {
	for _, e := range list {
		if e.name == name {
			return e, true
		}
	}
	return entry{}, false
}

func resolve(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }
func isNull(n *yaml.Node) bool        { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
func isFlow(n *yaml.Node) bool        { return n.Style&yaml.FlowStyle != 0 }
func isBlock(n *yaml.Node) bool       { return len(n.Content) > 0 && !isFlow(n) }
