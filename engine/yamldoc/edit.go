package yamldoc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"meshup/engine/problem"
)

// Set returns the document with value at p. Missing parents are created, and an
// index equal to a list's length appends. value is any Go value with yaml tags,
// of which only the parts that differ are rewritten, or a *Doc, which is spliced
// in with its comments. In a list, each comment stays with its item.
//
// An alias on the way is expanded. An edit that an anchor would carry to other
// places is refused.
func (d *Doc) Set(p Path, value any) (*Doc, error) {
	if d.layers != nil {
		return d.editOwn(p, func(plain *Doc) (*Doc, error) { return plain.Set(p, value) })
	}
	f, err := newFragment(value)
	if err != nil {
		return nil, d.refusal(p, err.Error(), "")
	}
	if doc, ok := value.(*Doc); ok && len(p) == 0 {
		return parse(d.name, doc.text)
	} else if ok && len(doc.root.Content) > 0 && doc.text == d.Sub(p).text {
		return d, nil // back from an editor unchanged, so its anchors and aliases stay
	}
	return d.set(p, f)
}

func (d *Doc) set(p Path, f fragment) (*Doc, error) {
	old := d.node(p)
	switch {
	case old == nil:
		return d.create(p, f)
	case f.text == "" && same(old, f.node):
		return d, nil
	case f.text == "" && old.Kind == f.node.Kind && len(old.Content) > 0:
		return d.update(p, f.node)
	}
	return d.write(p, f)
}

// create sets a missing path by way of its nearest ancestor.
func (d *Doc) create(p Path, f fragment) (*Doc, error) {
	depth := len(p) - 1
	for !d.Has(p[:depth]) {
		depth--
	}
	parent := d.node(p[:depth])
	switch {
	case parent.Kind == yaml.SequenceNode && p[depth] != strconv.Itoa(len(parent.Content)):
		return nil, d.refusal(p, fmt.Sprintf("%s is a list of %d", p[:depth], len(parent.Content)), "name one of its items, or the next index")
	case isNull(parent):
		return d.write(p[:depth], f.under(p[depth:]))
	case parent.Kind == yaml.ScalarNode:
		return nil, d.refusal(p, fmt.Sprintf("%s holds a single value", p[:depth]), "remove that value first")
	case parent.Kind == yaml.MappingNode && len(parent.Content) == 0:
		return d.write(p[:depth], f.under(p[depth+1:]).within(p[depth], false))
	}
	return d.write(p[:depth+1], f.under(p[depth+1:]))
}

// update turns one collection into another entry by entry, so that what they share keeps its comments.
func (d *Doc) update(p Path, want *yaml.Node) (*Doc, error) {
	var err error
	if want.Kind == yaml.SequenceNode {
		if d, err = d.lineUp(p, want.Content); err != nil {
			return nil, err
		}
	}

	wanted := entries(want)
	for _, e := range wanted {
		if d, err = d.set(p.Child(e.name), fragment{node: e.value}); err != nil {
			return nil, err
		}
	}

	for _, key := range d.Keys(p) {
		if _, keep := find(wanted, key); keep {
			continue
		}
		if d, err = d.Delete(p.Child(key)); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// write puts f at p, whose parent exists.
func (d *Doc) write(p Path, f fragment) (*Doc, error) {
	if len(p) == 0 {
		return d.replaceRoot(f)
	}
	d, err := d.open(p[:len(p)-1], strings.Contains(f.text, "#"))
	if err != nil {
		return nil, err
	}

	parent, name := d.node(p[:len(p)-1]), p[len(p)-1]
	// A | block would swallow comments indented below it, and a Doc's anchors may
	// clash with this one's. Such a value is written in quotes, without anchors.
	plain := fragment{node: expand(f.node)}
	walk(plain.node, func(n *yaml.Node) {
		if n.Style == yaml.LiteralStyle {
			n.Style = yaml.DoubleQuotedStyle
		}
	})
	for _, form := range []fragment{f, plain} {
		var next *Doc
		if e, ok := find(written(parent), name); ok {
			next, err = d.replace(e, form)
		} else {
			next, err = d.add(parent, name, form)
		}
		if err == nil && d.differsOnlyAt(next, p, f.node) {
			return next, nil
		}
	}
	return nil, d.unsafeEdit(p)
}

// open gives the collection at p text of its own, by expanding the aliases and
// merged keys that lead to it. For comments, it also unfolds brackets into lines.
func (d *Doc) open(p Path, forComments bool) (*Doc, error) {
	for depth := 0; depth <= len(p); depth++ {
		n := d.node(p[:depth])
		unfold := forComments && isFlow(n) && len(n.Content) > 0
		if e := d.entryAt(p[:depth]); !unfold && (depth == 0 || e.value == n) {
			continue
		}
		own := expand(n)
		if unfold {
			own.Style, own.HeadComment, own.LineComment, own.FootComment = 0, "", "", ""
		}
		var err error
		if d, err = d.write(p[:depth], fragment{node: own}); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// entryAt is the entry written at p. It is zero for the root and for a merged key.
func (d *Doc) entryAt(p Path) entry {
	if len(p) == 0 {
		return entry{}
	}
	e, _ := find(written(d.node(p[:len(p)-1])), p[len(p)-1])
	return e
}

// Delete returns the document without p. A missing path is a no-op. A mapping
// or list that loses its last entry stays, empty.
func (d *Doc) Delete(p Path) (*Doc, error) {
	if d.layers != nil {
		return d.editOwn(p, func(plain *Doc) (*Doc, error) { return plain.Delete(p) })
	}
	if len(p) == 0 {
		return parse(d.name, "")
	}
	if !d.Has(p) {
		return d, nil
	}

	parent := p[:len(p)-1]
	d, err := d.open(parent, false)
	if err != nil {
		return nil, err
	}
	if e := d.entryAt(p); e.value != nil {
		if next, err := d.remove(d.entryAt(parent), e); err == nil && d.differsOnlyAt(next, p, nil) {
			return next, nil
		}
	}

	if slices.ContainsFunc(written(d.node(parent)), entry.merges) {
		return nil, d.refusal(p, "the << merge beside it would still supply it", "write the merged keys out in full, then try again")
	}
	return nil, d.unsafeEdit(p)
}

func (d *Doc) refusal(p Path, cause, next string) error {
	return problem.Problem{At: d.At(p), Object: p.String(), Cause: "cannot be edited: " + cause, Next: next}
}

// unsafeEdit explains an edit that would have changed more than p.
func (d *Doc) unsafeEdit(p Path) error {
	anchor := ""
	note := func(n *yaml.Node) {
		if n != nil && n.Anchor != "" {
			anchor = n.Anchor
		}
	}
	for depth := range p {
		note(d.node(p[:depth]))
	}
	if n := d.node(p); n != nil {
		walk(n, note)
	}
	if anchor != "" {
		return d.refusal(p, "other places share it through the anchor &"+anchor, "write out the aliases of that anchor, or make this change by hand")
	}
	return d.refusal(p, "as it is laid out, other values would change too", "make this change by hand")
}

// Sub returns the subtree at p as a document of its own, with its comments and
// with outside aliases expanded. A missing or empty one is an empty document.
func (d *Doc) Sub(p Path) *Doc {
	if len(p) == 0 {
		return d
	}
	if d.layers != nil && !d.layers.base.Has(p) && d.layers.own.Has(p) {
		return d.layers.own.Sub(p)
	}
	n := d.node(p)
	if n == nil || isNull(n) || n.Kind == yaml.MappingNode && len(n.Content) == 0 {
		return unparsed(d.name, "")
	}
	if e := d.entryAt(p); e.value == n && isBlock(n) && d.layers == nil {
		if sub, err := parse(d.name, d.cut(e)); err == nil && same(sub.root, n) {
			return sub
		}
	}
	return d.writtenOut(n)
}

// writtenOut gives a node a text of its own.
func (d *Doc) writtenOut(n *yaml.Node) *Doc {
	own := expand(n)
	own.Style &^= yaml.FlowStyle
	text, err := encode(own)
	if err == nil {
		if sub, err := parse(d.name, text+"\n"); err == nil && same(sub.root, n) {
			return sub
		}
	}
	// The encoder mishandles some comments and | blocks, but never a single line.
	text, _ = oneLine(n, false)
	if sub, err := parse(d.name, text+"\n"); err == nil {
		return sub
	}
	return unparsed(d.name, "")
}

// cut returns the lines of an entry's block value, moved to column 0.
func (d *Doc) cut(e entry) string {
	first := d.entryStart(written(e.value)[0])
	from := min(first, d.skip(d.lead(e), restOfLine, oneBreak))
	text := strings.Repeat(" ", d.column(from)) + d.text[from:d.skip(d.blockEnd(e), oneBreak)]
	var b strings.Builder
	for line := range strings.Lines(text) {
		margin := len(line) - len(strings.TrimLeft(line, " "))
		b.WriteString(line[min(margin, d.column(first)):])
	}
	return b.String()
}

// WithoutAliases returns the document with every alias written out, so that each place can be edited by itself.
func (d *Doc) WithoutAliases() (*Doc, error) {
	text, err := encode(expand(d.root))
	if err != nil {
		return nil, err
	}
	return parse(d.name, text+"\n")
}
