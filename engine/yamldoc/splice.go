package yamldoc

import (
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// change replaces the text between two offsets. Its lines end in \n.
type change struct {
	from, to int
	text     string
}

var (
	// preamble is the comments and markers above a document's content.
	preamble = regexp.MustCompile(`^([ \t]*(---[ \t]*)?(#.*)?\r?(\n|\z))*`)
	// comment is the remark that ends a line, with the space before it.
	comment = regexp.MustCompile(`^[ \t]+#[^\r\n]*`)
)

// apply makes the changes, which are in file order, and parses the result.
func (d *Doc) apply(changes ...change) (*Doc, error) {
	newline := "\n"
	if first, _, _ := strings.Cut(d.text, "\n"); strings.HasSuffix(first, "\r") {
		newline = "\r\n"
	}
	var b strings.Builder
	at := 0
	for _, c := range changes {
		b.WriteString(d.text[at:max(at, c.from)])
		b.WriteString(strings.ReplaceAll(c.text, "\n", newline))
		at = c.to
	}
	return Parse(d.name, []byte(b.String()+d.text[at:]))
}

func (d *Doc) isJSON() bool { return len(d.root.Content) > 0 && json.Valid([]byte(d.text)) }

// replaceRoot swaps the document's content, keeping the comments around it.
func (d *Doc) replaceRoot(f fragment) (*Doc, error) {
	text, err := f.block()
	if err != nil {
		return nil, err
	}
	if d.root.Line > 0 {
		from := d.start(d.root)
		if !d.startsLine(from) {
			text = "\n" + text
		}
		return d.apply(change{from, d.end(d.root), text})
	}
	at := d.skip(0, preamble)
	if d.column(at) > 0 {
		text = "\n" + text
	}
	return d.apply(change{at, len(d.text), text + "\n"})
}

// replace swaps an entry's value.
func (d *Doc) replace(e entry, f fragment) (*Doc, error) {
	if e.value.Style&quoted != 0 && f.node.Tag == "!!str" && f.node.Style == 0 {
		f.node = expand(f.node)
		f.node.Style = e.value.Style & quoted
	}
	if isFlow(e.parent) {
		text, err := oneLine(f.node, d.isJSON())
		if err != nil {
			return nil, err
		}
		if e.key != nil && isBare(e.value) {
			return d.apply(change{d.end(e.key), d.entryEnd(e), ": " + text})
		}
		return d.apply(change{d.start(e.value), d.end(e.value), text})
	}

	text, err := f.block()
	if err != nil {
		return nil, err
	}
	lead := d.lead(e)
	end := d.entryEnd(e)
	column := d.column(d.entryStart(e))
	remark := comment.FindString(d.text[lead:])
	if !isBlock(e.value) && remark == "" {
		if !isBlock(f.node) && !isBare(e.value) && !strings.Contains(text, "\n") {
			return d.apply(change{d.start(e.value), end, text})
		}
		remark = comment.FindString(d.text[end:])
	}

	end = d.skip(end, restOfLine)
	if isBlock(e.value) {
		end = d.blockEnd(e)
	}
	if isBlock(f.node) && e.key != nil {
		by := column + 2
		if e.value.Kind == f.node.Kind && isBlock(e.value) {
			by = d.column(d.entryStart(written(e.value)[0]))
		}
		return d.apply(change{lead, end, remark + "\n" + indent(text, by)})
	}

	if isBlock(f.node) {
		column += 2
	}
	first, rest, more := strings.Cut(text, "\n")
	if more {
		rest = "\n" + indent(rest, column)
	}
	return d.apply(change{lead, end, " " + first + remark + rest})
}

// add puts an entry at the end of a collection.
func (d *Doc) add(parent *yaml.Node, name string, f fragment) (*Doc, error) {
	list := written(parent)
	if isFlow(parent) {
		return d.addInBrackets(parent, f.within(name, parent.Kind == yaml.SequenceNode))
	}
	last := list[len(list)-1]
	if last.key == nil && isFlow(last.value) && f.text == "" && isFlat(f.node) {
		f.node = expand(f.node)
		f.node.Style = yaml.FlowStyle
	}

	text, err := f.within(name, last.key == nil).block()
	if err != nil {
		return nil, err
	}
	at := d.blockEnd(last)
	text = "\n" + indent(text, d.column(d.entryStart(last)))
	if at == len(d.text) {
		text += "\n"
	}
	return d.apply(change{at, at, text})
}

// addInBrackets adds the one entry of holder to a flow collection.
func (d *Doc) addInBrackets(parent *yaml.Node, holder fragment) (*Doc, error) {
	text, err := oneLine(holder.node, d.isJSON())
	if err != nil {
		return nil, err
	}
	text = text[1 : len(text)-1]
	list := written(parent)
	if len(list) == 0 {
		at := d.body(parent) + 1
		return d.apply(change{at, at, text})
	}

	last := list[len(list)-1]
	start, end := d.entryStart(last), d.entryEnd(last)
	afterComma := d.skip(end, comma)
	if !d.startsLine(start) || !d.endsLine(afterComma) {
		return d.apply(change{end, end, ", " + text})
	}
	lineEnd := d.skip(end, restOfLine)
	margin := d.text[start-d.column(start) : start]
	return d.apply(change{end, afterComma, ","}, change{lineEnd, lineEnd, "\n" + margin + text + d.text[end:afterComma]})
}

// remove cuts an entry out. owner is the entry that holds its collection, and zero at the root.
func (d *Doc) remove(owner, e entry) (*Doc, error) {
	if isFlow(e.parent) {
		return d.removeInBrackets(e)
	}
	start, end := d.entryStart(e), d.skip(d.blockEnd(e), oneBreak)
	// An emptied collection is spelled out, since to Helm a null deletes the chart's defaults.
	empty := ""
	if owner.value != nil && len(written(e.parent)) == 1 {
		empty = map[yaml.Kind]string{yaml.MappingNode: "{}", yaml.SequenceNode: "[]"}[e.parent.Kind]
	}

	lines := change{from: start - d.column(start), to: end}
	switch {
	case !d.startsLine(start) && empty != "":
		return d.apply(change{start, d.blockEnd(e), empty})
	case !d.startsLine(start):
		return d.apply(change{from: start, to: d.skip(end, spaces)})
	case empty == "":
		return d.apply(lines)
	}

	at := d.lead(owner)
	if e.parent.Anchor != "" {
		at = d.skip(d.start(e.parent), properties)
	}
	return d.apply(change{at, at, " " + empty}, lines)
}

func (d *Doc) removeInBrackets(e entry) (*Doc, error) {
	list := written(e.parent)
	start, end := d.entryStart(e), d.entryEnd(e)
	afterComma := d.skip(end, comma)
	cut := change{from: start, to: d.skip(afterComma, spaces)}
	ownLine := d.startsLine(start) && d.endsLine(afterComma)
	if ownLine {
		cut = change{from: start - d.column(start), to: d.skip(afterComma, restOfLine, oneBreak)}
	}
	if afterComma > end || e.position == 0 {
		return d.apply(cut)
	}
	previous := d.entryEnd(list[e.position-1])
	if ownLine {
		return d.apply(change{from: previous, to: d.skip(previous, comma)}, cut)
	}
	return d.apply(change{from: previous, to: end})
}

// isFlat reports a collection of short scalars, which reads well in brackets.
func isFlat(n *yaml.Node) bool {
	for _, child := range n.Content {
		if child.Kind != yaml.ScalarNode || strings.Contains(child.Value, "\n") {
			return false
		}
	}
	return len(n.Content) > 0
}
