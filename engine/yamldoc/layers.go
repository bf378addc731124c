package yamldoc

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"meshup/engine/problem"
)

// layers is how a document that goes over others was made.
type layers struct {
	own, base *Doc
	// keepsNulls names the keys under which a null stays, for Helm to delete a chart's default with.
	keepsNulls []string
	// files names the file of each node that is not the document's own.
	files map[*yaml.Node]string
}

// Over returns the document merged over another by Helm's rules: mappings merge, anything else replaces, and a null
// removes what the other has. Reading sees the merged whole. Editing, Bytes and Save concern only this document's own text.
func (d *Doc) Over(base *Doc, keepsNulls ...string) *Doc {
	l := &layers{own: d, base: base, keepsNulls: keepsNulls, files: map[*yaml.Node]string{}}
	walk(base.root, func(n *yaml.Node) { l.files[n] = base.positionOf(n).File })
	merged := *d
	merged.root, merged.layers = l.merge(base.root, d.root, false), l
	return &merged
}

func (l *layers) merge(below, above *yaml.Node, keepNulls bool) *yaml.Node {
	below, above = resolve(below), resolve(above)
	if below.Kind != yaml.MappingNode || above.Kind != yaml.MappingNode {
		return above
	}
	merged := &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: above.Line}
	under, over := entries(below), entries(above)
	for _, e := range under {
		top, replaced := find(over, e.name)
		switch {
		case !replaced:
			merged.Content = append(merged.Content, e.key, e.value)
		case isNull(resolve(top.value)) && !isNull(resolve(e.value)) && !keepNulls:
		default:
			merged.Content = append(merged.Content, top.key, l.merge(e.value, top.value, keepNulls || slices.Contains(l.keepsNulls, e.name)))
		}
	}

	for _, e := range over {
		if _, shared := find(under, e.name); !shared {
			merged.Content = append(merged.Content, e.key, e.value)
		}
	}
	return merged
}

// Layered reports whether the document goes over others.
func (d *Doc) Layered() bool { return d.layers != nil }

// Flat returns one plain document that says all that this one does.
func (d *Doc) Flat() *Doc {
	if d.layers == nil {
		return d
	}
	return d.writtenOut(d.root)
}

// Rewritten returns the document with each scalar's text replaced, on the same lines. It is only for another to go over: its own text is not changed.
func (d *Doc) Rewritten(rewrite func(at Path, text string) string) *Doc {
	var visit func(n *yaml.Node, at Path)
	visit = func(n *yaml.Node, at Path) {
		if n.Kind == yaml.ScalarNode && !isNull(n) {
			n.Value = rewrite(at, n.Value)
		}
		for _, e := range written(n) {
			visit(e.value, at.Child(e.name))
		}
	}
	rewritten := *d
	rewritten.root = expand(d.root)
	visit(rewritten.root, nil)
	return &rewritten
}

func (d *Doc) positionOf(n *yaml.Node) problem.Position {
	if d.layers != nil && d.layers.files[n] != "" {
		return problem.Position{File: d.layers.files[n], Line: n.Line}
	}
	return problem.Position{File: d.name, Line: n.Line}
}

// editOwn makes an edit at p come true in the merged whole, by changing only the document's own text.
func (d *Doc) editOwn(p Path, edit func(*Doc) (*Doc, error)) (*Doc, error) {
	own, err := d.editedOwn(p, edit)
	if err != nil {
		return nil, err
	}
	return own.Over(d.layers.base, d.layers.keepsNulls...), nil
}

func (d *Doc) editedOwn(p Path, edit func(*Doc) (*Doc, error)) (own *Doc, err error) {
	wanted, err := edit(d.Flat())
	if err != nil {
		return nil, err
	}
	own = d.layers.own
	if same(wanted.root, d.root) {
		return own, nil
	}

	// A list replaces another whole, so to edit a part of an inherited one is to copy it first.
	for depth := range p {
		list := d.node(p[:depth])
		if list == nil || list.Kind != yaml.SequenceNode {
			continue
		}
		if !own.Has(p[:depth]) {
			own, err = own.set(p[:depth], fragment{node: expand(list)})
		}
		if err != nil {
			return nil, err
		}
		return edit(own)
	}
	if !d.layers.base.Has(p) {
		return edit(own)
	}
	return d.reconcile(own, wanted, p)
}

// reconcile writes in own only what wanted says differently at p, so that the rest is still inherited.
func (d *Doc) reconcile(own, wanted *Doc, p Path) (_ *Doc, err error) {
	now, want := d.node(p), wanted.node(p)
	switch {
	case want == nil && d.layers.base.Has(p) && isNull(d.layers.base.node(p)):
		return nil, d.refusal(p, "it is inherited with nothing under it, so a null here would not remove it", "write it as {} in the file that it comes from")
	case want == nil && d.layers.base.Has(p):
		return own.Set(p, nil)
	case want == nil:
		return own.Delete(p)
	case now != nil && same(now, want):
		return own, nil
	case now == nil || now.Kind != yaml.MappingNode || want.Kind != yaml.MappingNode:
		return own.set(p, fragment{node: expand(want)})
	}

	for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Keys(p), wanted.Keys(p))))) {
		if own, err = d.reconcile(own, wanted, p.Child(key)); err != nil {
			return nil, err
		}
	}
	return own, nil
}
