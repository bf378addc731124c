// Package textview is a scrolling text with search.
//
// It is not the viewport of bubbles, which needs its whole text highlighted and measured in advance.
// A chart's manifests can run to 50,000 lines, so this one highlights only those on screen.
package textview

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"meshup/tui/widget/filter"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// margin is the room on either side of the text.
const margin = 1

// View is ready to use when zero.
type View struct {
	search filter.Filter

	lines         []Line
	rows          []row // lines, wrapped to width
	width, height int
	labelColumn   int
	top           int
	pattern       *regexp.Regexp
	matches       []int // indexes of lines
	match         int
}

type row struct {
	Line
	of int
	// noteColumn is where the notes of its paragraph begin.
	noteColumn int
}

// Set shows another text, from its top or its first match.
func (v *View) Set(lines []Line) {
	v.lines, v.rows, v.top = lines, nil, 0
	v.wrap(v.width)
	v.Refilter()
}

// Refresh shows a newer state of the same text, in the same place.
func (v *View) Refresh(lines []Line) {
	if slices.Equal(lines, v.lines) {
		return
	}
	top := v.top
	v.Set(lines)
	v.top = top
}

func (v *View) wrap(width int) {
	if v.rows != nil && width == v.width || width <= 0 {
		return
	}
	first := v.firstLine()
	v.width, v.labelColumn, v.rows = width, 0, make([]row, 0, len(v.lines))
	for _, line := range v.lines {
		if line.Label != "" {
			v.labelColumn = max(v.labelColumn, min(layout.Width(line.Label)+2, width/2))
		}
	}
	for i, line := range v.lines {
		v.wrapLine(i, line)
	}
	v.alignNotes()
	v.top = v.rowOf(first)
}

func (v *View) wrapLine(index int, line Line) {
	room := v.width
	if line.Label != "" {
		room -= v.labelColumn
	}
	for n, part := range layout.Wrap(line.Text, room, line.hang()) {
		if n == 1 {
			line = line.continued()
		}
		v.rows = append(v.rows, row{Line: Line{Kind: line.Kind, Label: line.Label, Text: part}, of: index})
	}
	if line.Note == "" {
		return
	}

	if layout.Width(v.rows[len(v.rows)-1].Text+line.Note)+2 > room {
		for _, part := range layout.Wrap(layout.Spaces(line.hang()+2)+line.Note, v.width, line.hang()+2) {
			v.rows = append(v.rows, row{Line: Line{Kind: Dim, Text: part}, of: index})
		}
		return
	}
	v.rows[len(v.rows)-1].Note = line.Note
}

// alignNotes gives the notes of each paragraph one column.
func (v *View) alignNotes() {
	const widest = 72
	first, column := 0, 0
	for i, r := range v.rows {
		if r.Note != "" {
			column = max(column, min(layout.Width(r.Text)+3, widest))
		}
		if r.Text == "" || i == len(v.rows)-1 {
			for ; first <= i; first++ {
				v.rows[first].noteColumn = column
			}
			column = 0
		}
	}
}

func (v *View) firstLine() int {
	if v.top < len(v.rows) {
		return v.rows[v.top].of
	}
	return 0
}

func (v *View) rowOf(line int) int {
	at, _ := slices.BinarySearchFunc(v.rows, line, func(r row, line int) int { return r.of - line })
	return at
}

// JumpTo brings one of the lines to the top.
func (v *View) JumpTo(line int) { v.top = v.rowOf(line) }

// Scroll implements panel.Content.
func (v *View) Scroll(lines int) { v.top = max(min(v.top+lines, len(v.rows)-v.height), 0) }

// Height implements panel.Content.
func (v *View) Height(width int) int {
	v.wrap(width - 2*margin)
	return len(v.rows)
}

// Filter implements panel.Content. In a text it is a search.
func (v *View) Filter() *filter.Filter { return &v.search }

// Actions implements panel.Content.
func (v *View) Actions() []keys.Action {
	next := keys.Steer(keys.Match, "Next match, previous match", func(direction int) { v.jump(v.match + direction) })
	return append(keys.Scrolling(v.height, v.Scroll), next.When(len(v.matches) > 0))
}

// Refilter implements panel.Content.
func (v *View) Refilter() {
	sought := v.search.Text()
	v.matches, v.pattern = nil, nil
	if sought == "" {
		return
	}
	v.pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(sought))
	for i, line := range v.lines {
		if strings.Contains(strings.ToLower(line.Text), sought) {
			v.matches = append(v.matches, i)
		}
	}
	if next, _ := slices.BinarySearch(v.matches, v.firstLine()); len(v.matches) > 0 {
		v.jump(next)
	}
}

func (v *View) jump(match int) {
	v.match = (match + len(v.matches)) % len(v.matches)
	if at := v.rowOf(v.matches[v.match]); at < v.top || at >= v.top+v.height-1 {
		v.top = max(at-v.height/3, 0)
	}
}

// Position implements panel.Content. During a search it says how that went.
func (v *View) Position() string {
	switch {
	case len(v.matches) > 0:
		return theme.Dim.Render(fmt.Sprintf("match %d of %d", v.match+1, len(v.matches)))
	case v.pattern != nil:
		return theme.Warn.Render("no match")
	case len(v.rows) <= v.height:
		return ""
	case v.top+v.height < len(v.rows):
		return theme.Dim.Render(fmt.Sprintf("↓ %d more", len(v.rows)-v.top-v.height))
	}
	return theme.Dim.Render("end")
}

// highlight marks a line's matches. The rest keeps its colour, which in a diff has a meaning; YAML cannot be read in pieces.
func (v *View) highlight(line Line) (drawn string) {
	if line.Kind == YAML || line.Kind == Marked {
		line.Kind = Plain
	}
	from := 0
	for _, match := range v.pattern.FindAllStringIndex(line.Text, -1) {
		drawn += line.Kind.paint(line.Text[from:match[0]]) + theme.Match.Render(line.Text[match[0]:match[1]])
		from = match[1]
	}
	return drawn + line.Kind.paint(line.Text[from:])
}

// View implements panel.Content.
func (v *View) View(width, height int, _ bool) (lines []string) {
	width -= 2 * margin
	v.height = max(height, 0)
	v.wrap(width)
	v.Scroll(0)
	for _, r := range v.rows[v.top:min(v.top+v.height, len(v.rows))] {
		line := r.Kind.paint(r.Text)
		if v.pattern != nil && v.pattern.MatchString(r.Text) {
			line = v.highlight(r.Line)
		}
		if r.Label != "" {
			line = theme.Dim.Render(layout.Fit(r.Label, v.labelColumn-1)) + " " + line
		}
		if r.Note != "" {
			column := max(min(r.noteColumn, width-layout.Width(r.Note)), layout.Width(line)+2)
			line = layout.Fit(line, column) + theme.Dim.Render(r.Note)
		}
		if len(v.matches) > 0 && v.matches[v.match] == r.of {
			line = layout.Spread(line, theme.Title.Render("◀"), width)
		}
		lines = append(lines, layout.Spaces(margin)+layout.Cut(line, width))
	}
	return lines
}
