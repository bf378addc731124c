package textview

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/lipgloss"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/widget/theme"
)

// Kind is how a line is coloured.
type Kind uint8

// The kinds.
const (
	Plain Kind = iota
	YAML
	// Marked lines begin with a symbol, such as ✓, and only that has a colour.
	Marked
	Strong
	Heading
	Dim
	Good
	Warn
	Bad
)

var styles = map[Kind]lipgloss.Style{Strong: theme.Bold, Heading: theme.Title, Dim: theme.Dim, Good: theme.Good, Warn: theme.Warn, Bad: theme.Bad}

func (k Kind) paint(s string) string {
	switch k {
	case Plain:
		return s
	case YAML:
		return theme.YAML(s)
	case Marked:
		symbol, _, _ := strings.Cut(strings.TrimLeft(s, " "), " ")
		return strings.Replace(s, symbol, theme.Mark(symbol), 1)
	}
	return styles[k].Render(s)
}

// Line is one line of clean, unstyled text.
type Line struct {
	Kind Kind
	Text string
	// Label stands at the line's left, in a column with the other labels, and Note at its right.
	Label, Note string
}

// marks are the signs that may open a line.
const marks = "+-~=▸»›→↑✓✗?!·│ "

// hang is the indent of the rows that a long line wraps onto. Its marks lie within it, so that they stay beside the first word.
func (l Line) hang() int {
	indent := utf8.RuneCountInString(strings.TrimSuffix(l.Text, strings.TrimLeft(l.Text, marks)))
	if l.Kind == YAML {
		indent += 2
	}
	return indent
}

// continued is how the rows after a long line's first are drawn.
func (l Line) continued() Line {
	if l.Kind == YAML || l.Kind == Marked {
		l.Kind = Plain
	}
	if l.Label != "" {
		l.Label = " "
	}
	return l
}

// Text is some lines, and the means to write more. All that goes in is cleaned.
type Text []Line

// Lines splits a text into lines of one kind.
func Lines(kind Kind, s string) (lines Text) {
	for line := range strings.Lines(text.Clean(s)) {
		lines = append(lines, Line{Kind: kind, Text: strings.TrimSuffix(line, "\n")})
	}
	return lines
}

// Say adds lines.
func (t *Text) Say(kind Kind, format string, args ...any) {
	*t = append(*t, Lines(kind, fmt.Sprintf(format, args...))...)
}

// Noted adds a line with a note.
func (t *Text) Noted(kind Kind, line, note string) {
	*t = append(*t, Line{Kind: kind, Text: text.Line(line), Note: text.Line(note)})
}

// Field adds a label and its value, unless there is no value.
func (t *Text) Field(label, value string) {
	if value != "" {
		*t = append(*t, Line{Label: text.Line(label), Text: text.Line(value)})
	}
}

// Paragraph adds lines, if there are any, after an empty one.
func (t *Text) Paragraph(lines Text) {
	if len(*t) > 0 && len(lines) > 0 {
		*t = append(*t, Line{})
	}
	*t = append(*t, lines...)
}

// Section adds lines, if there are any, under a heading.
func (t *Text) Section(heading string, lines Text) {
	if len(lines) > 0 {
		t.Paragraph(append(Lines(Heading, heading), lines...))
	}
}

// Or returns the text or, if it is empty, a line that says so.
func (t Text) Or(nothing string) Text {
	if len(t) == 0 {
		return Lines(Dim, nothing)
	}
	return t
}

// Diff colours a unified diff.
func Diff(diff string) Text {
	lines := Lines(Plain, diff)
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line.Text, "+"):
			lines[i].Kind = Good
		case strings.HasPrefix(line.Text, "-"):
			lines[i].Kind = Bad
		case strings.HasPrefix(line.Text, "@@"):
			lines[i].Kind = Dim
		}
	}
	return lines
}

// Problems writes each problem's object, cause, evidence and next step, those that block first.
func Problems(problems problem.List) (all Text) {
	for _, p := range slices.Concat(problems.Errors(), problems.Warnings()).Grouped() {
		var lines Text
		kind, mark := Bad, "✗ "
		if p.Warning {
			kind, mark = Warn, "! "
		}
		if where := (problem.Problem{At: p.At, Object: p.Object}).Headline(); where != "" {
			lines.Say(kind, "%s%s", mark, where)
			kind, mark = Plain, "  "
		}
		lines.Say(kind, "%s%s", mark, strings.ReplaceAll(p.Cause, "\n", "\n  "))
		for _, evidence := range p.Evidence {
			lines.Say(Dim, "  │ %s", evidence)
		}
		if p.Next != "" {
			lines.Say(Strong, "  next: %s", p.Next)
		}
		all.Paragraph(lines)
	}
	return all
}

// Render draws a short text whole, with its margins.
func Render(lines Text, width int) []string {
	var v View
	v.Set(lines)
	return v.View(width, v.Height(width), false)
}
