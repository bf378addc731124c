package yamldoc

import "strings"

// Comment returns the document with a comment at the end of the line of p's
// key. Where that would change what the document says, it is returned as it is.
func (d *Doc) Comment(p Path, comment string) *Doc {
	lines, at := strings.SplitAfter(d.text, "\n"), d.ownPosition(p).Line-1
	if !d.Has(p) || at < 0 {
		return d
	}
	content := strings.TrimRight(lines[at], "\r\n")
	lines[at] = content + " # " + comment + lines[at][len(content):]
	if next, err := parse(d.name, strings.Join(lines, "")); err == nil && same(d.root, next.root) {
		return next
	}
	return d
}
