package yamldoc

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The parser says only where nodes start. This file finds the rest of their extent.

const quoted = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle

var (
	spaces       = regexp.MustCompile(`^[ \t]*`)
	blanks       = regexp.MustCompile(`^(\s|#.*)*`)
	properties   = regexp.MustCompile(`^([&!][^\s,\]}]*([ \t]+[&!][^\s,\]}]*)?)?`)
	quotedText   = regexp.MustCompile(`^(?s:"(\\.|[^"\\])*"|'(''|[^'])*')`)
	colon        = regexp.MustCompile(`^(\s*:)?`)
	comma        = regexp.MustCompile(`^([ \t]*,)?`)
	closer       = regexp.MustCompile(`^(\s|,|#.*\n)*[\]}]`)
	restOfLine   = regexp.MustCompile(`^[^\r\n]*`)
	oneBreak     = regexp.MustCompile(`^\r?\n?`)
	endOfContent = regexp.MustCompile(`^[ \t]*(#[^\r\n]*)?(\r|\n|\z)`)
	nextComment  = regexp.MustCompile(`^\s*\n( *)#[^\r\n]*`)
)

// skip returns the offset after whatever the patterns match in turn from at.
func (d *Doc) skip(at int, patterns ...*regexp.Regexp) int {
	for _, pattern := range patterns {
		at += len(pattern.FindString(d.text[at:]))
	}
	return at
}

// start is the offset of a node, or of its anchor or tag.
func (d *Doc) start(n *yaml.Node) int {
	at := d.lines[min(n.Line, len(d.lines))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(d.text[at:])
		at += size
	}
	return at
}

// body is the offset of a node after its anchor and tag.
func (d *Doc) body(n *yaml.Node) int { return d.skip(d.start(n), properties, blanks) }

// end is the offset after a node's last character.
func (d *Doc) end(n *yaml.Node) int {
	at := d.body(n)
	switch {
	case n.Kind == yaml.AliasNode:
		return at + len("*") + len(n.Value)
	case n.Kind != yaml.ScalarNode:
		list := written(n)
		bracketed := isFlow(n) && (len(list) == 0 || d.start(list[0].head()) > at)
		if len(list) > 0 {
			at = d.entryEnd(list[len(list)-1])
		} else {
			at++
		}
		if bracketed {
			at = d.skip(at, closer)
		}
		return at
	case n.Style&quoted != 0:
		return d.skip(at, quotedText)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return d.skip(d.after(d.skip(at, restOfLine), n.Value), restOfLine)
	case n.Value == "":
		return d.skip(d.start(n), properties)
	}
	return d.after(at, n.Value)
}

// after passes over an unquoted scalar, whose text differs from its value only in white space.
func (d *Doc) after(at int, value string) int {
	for _, r := range value {
		if i := strings.IndexRune(d.text[at:], r); i >= 0 && !strings.ContainsRune(" \t\r\n", r) {
			at += i + utf8.RuneLen(r)
		}
	}
	return at
}

// entryStart is the offset of an entry's key, question mark or dash.
func (d *Doc) entryStart(e entry) int {
	switch {
	case e.key != nil:
		// A long or multi-line key is written after "? ".
		return len(strings.TrimSuffix(d.text[:d.start(e.key)], "? "))
	case isFlow(e.parent):
		return d.start(e.value)
	case e.position == 0:
		return d.body(e.parent)
	}
	return d.skip(d.end(e.parent.Content[e.position-1]), blanks)
}

// lead is the offset after an entry's colon or dash.
func (d *Doc) lead(e entry) int {
	if e.key != nil {
		return d.skip(d.end(e.key), colon)
	}
	return d.entryStart(e) + len("-")
}

func (d *Doc) entryEnd(e entry) int {
	switch {
	case e.key == nil || !isBare(e.value):
		return d.end(e.value)
	case isFlow(e.parent):
		return d.skip(d.lead(e), spaces)
	}
	return d.lead(e)
}

// blockEnd is the end of a block entry's last line, or of the comments indented under it.
func (d *Doc) blockEnd(e entry) int {
	at := d.skip(d.entryEnd(e), restOfLine)
	column := d.column(d.entryStart(e))
	for {
		match := nextComment.FindStringSubmatch(d.text[at:])
		if match == nil || len(match[1]) <= column {
			return at
		}
		at += len(match[0])
	}
}

func (d *Doc) column(at int) int { return at - strings.LastIndexAny(d.text[:at], "\r\n") - 1 }

func (d *Doc) startsLine(at int) bool { return strings.TrimSpace(d.text[at-d.column(at):at]) == "" }

func (d *Doc) endsLine(at int) bool { return endOfContent.MatchString(d.text[at:]) }

// isBare reports a null that takes up no text, as after "gateway:".
func isBare(n *yaml.Node) bool { return isNull(n) && n.Value == "" && n.Anchor == "" && n.Style == 0 }
