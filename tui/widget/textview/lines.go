package textview

import (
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
	Heading
	Dim
	Good
	Warn
	Bad
)

var styles = map[Kind]lipgloss.Style{Heading: theme.Bold, Dim: theme.Dim, Good: theme.Good, Warn: theme.Warn, Bad: theme.Bad}

func (k Kind) paint(s string) string {
	switch k {
	case Plain:
		return s
	case YAML:
		return theme.YAML(s)
	}
	return styles[k].Render(s)
}

// Line is one line of clean, unstyled text.
type Line struct {
	Kind Kind
	Text string
	// Note stands at the line's right.
	Note string
}

// marks are the signs that may open a line.
const marks = "+-~=▸»→✓✗!·│ "

// hang is the indent of the rows that a long line wraps onto. Its marks lie within it, so that they stay beside the first word.
func (l Line) hang() int {
	indent := utf8.RuneCountInString(strings.TrimSuffix(l.Text, strings.TrimLeft(l.Text, marks)))
	if l.Kind == YAML || indent == 0 && l.Kind != Dim {
		indent += 2
	}
	return indent
}

// Lines cleans a text and splits it into lines of one kind.
func Lines(kind Kind, s string) (lines []Line) {
	for line := range strings.Lines(text.Clean(s)) {
		lines = append(lines, Line{Kind: kind, Text: strings.TrimSuffix(line, "\n")})
	}
	return lines
}

// Problems writes each problem's object, cause, evidence and next step, those that block first.
func Problems(problems problem.List) (lines []Line) {
	for i, p := range slices.Concat(problems.Errors(), problems.Warnings()) {
		if i > 0 {
			lines = append(lines, Line{})
		}
		kind, mark := Bad, "✗ "
		if p.Warning {
			kind, mark = Warn, "! "
		}
		if where := (problem.Problem{At: p.At, Object: p.Object}).Headline(); where != "" {
			lines = append(lines, Lines(kind, mark+where)...)
			kind, mark = Plain, "  "
		}
		lines = append(lines, Lines(kind, mark+strings.ReplaceAll(p.Cause, "\n", "\n  "))...)
		for _, evidence := range p.Evidence {
			lines = append(lines, Lines(Dim, "  │ "+evidence)...)
		}
		if p.Next != "" {
			lines = append(lines, Lines(Heading, "  next: "+p.Next)...)
		}
	}
	return lines
}

// Render draws a short text whole.
func Render(lines []Line, width int) (drawn []string) {
	var v View
	v.Set(lines)
	v.wrap(width)
	return v.View(width, len(v.rows))
}
