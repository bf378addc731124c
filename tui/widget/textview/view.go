// Package textview is a scrolling text with search. Only the lines on screen are highlighted, so it may be long.
package textview

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// View is ready to use when zero.
type View struct {
	Search frame.Prompt

	lines         []Line
	rows          []row // lines, wrapped to width
	width, height int
	noteColumn    int
	top           int
	pattern       *regexp.Regexp
	matches       []int // indexes of lines
	match         int
}

type row struct {
	Line
	of int
}

// Set shows another text, from its top or its first match.
func (v *View) Set(lines []Line) {
	v.lines, v.rows, v.top = lines, nil, 0
	v.wrap(v.width)
	v.find()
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
	v.width, v.noteColumn, v.rows = width, 0, make([]row, 0, len(v.lines))
	for i, line := range v.lines {
		for n, part := range layout.Wrap(line.Text, width, line.hang()) {
			if n > 0 && line.Kind == YAML {
				line.Kind = Plain
			}
			v.rows = append(v.rows, row{Line{Kind: line.Kind, Text: part}, i})
		}
		if line.Note == "" {
			continue
		}
		if layout.Width(v.rows[len(v.rows)-1].Text+line.Note)+2 > width {
			v.rows = append(v.rows, row{of: i})
		}
		last := &v.rows[len(v.rows)-1]
		last.Note, v.noteColumn = line.Note, max(v.noteColumn, min(layout.Width(last.Text)+4, 72))
	}
	v.top = v.rowOf(first)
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

// Scroll moves down by lines, or up when negative.
func (v *View) Scroll(lines int) { v.top = max(min(v.top+lines, len(v.rows)-v.height), 0) }

// Page scrolls as far as a key asks.
func (v *View) Page(key string) { v.Scroll(Distance(key, v.height)) }

// Height is how many lines the whole text takes at a width.
func (v *View) Height(width int) int {
	v.wrap(width)
	return len(v.rows)
}

// Distance is how far a key scrolls a pane of this height: 0 for a key that does not.
func Distance(key string, height int) int {
	const all = 1 << 30
	page, half := max(height-1, 1), max(height/2, 1)
	return map[string]int{
		"J": 1, "shift+down": 1, "K": -1, "shift+up": -1, "pgdown": page, " ": page, "ctrl+f": page, "pgup": -page, "ctrl+b": -page,
		"ctrl+d": half, "ctrl+u": -half, "G": all, "end": all, "g": -all, "home": -all,
	}[key]
}

// ScrollKeys describes the keys of Distance.
var ScrollKeys = []frame.Key{
	{Name: "pgup pgdn", Does: "scroll a page; also space", HelpOnly: true},
	{Name: "K J", Does: "scroll a line; also wheel", HelpOnly: true},
	{Name: "g G", Does: "top, bottom", HelpOnly: true},
}

// Key scrolls or searches, and reports whether it took the key.
func (v *View) Key(key tea.KeyMsg) bool {
	before, name := v.Search.Text, key.String()
	switch {
	case v.Search.Key(key):
		if v.Search.Text != before {
			v.find()
		}
	case name == "n" && len(v.matches) > 0:
		v.jump(v.match + 1)
	case name == "N" && len(v.matches) > 0:
		v.jump(v.match - 1)
	case Distance(name, v.height) != 0:
		v.Page(name)
	default:
		return false
	}
	return true
}

func (v *View) find() {
	if v.matches, v.pattern = nil, nil; v.Search.Text == "" {
		return
	}
	v.pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(v.Search.Text))
	sought := strings.ToLower(v.Search.Text)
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

// Prompt is the search and how it went, or "".
func (v *View) Prompt() string {
	switch {
	case v.Search.Text == "":
		return v.Search.View()
	case len(v.matches) == 0:
		return v.Search.View() + theme.Warn.Render("  no match")
	}
	return v.Search.View() + theme.Dim.Render(fmt.Sprintf("  %d of %d · n next · N previous", v.match+1, len(v.matches)))
}

// Position says how far down the last View was, and the key that shows more. It is "" when everything showed.
func (v *View) Position() string {
	switch end := v.top + v.height; {
	case len(v.rows) <= v.height:
		return ""
	case end < len(v.rows):
		return theme.Dim.Render(fmt.Sprintf("%d%% · pgdn", end*100/len(v.rows)))
	}
	return theme.Dim.Render("end · pgup")
}

// highlight marks a line's matches. The rest keeps its colour, which in a diff has a meaning; YAML cannot be read in pieces.
func (v *View) highlight(line Line) (drawn string) {
	if line.Kind == YAML {
		line.Kind = Plain
	}
	from := 0
	for _, match := range v.pattern.FindAllStringIndex(line.Text, -1) {
		drawn += line.Kind.paint(line.Text[from:match[0]]) + theme.Match.Render(line.Text[match[0]:match[1]])
		from = match[1]
	}
	return drawn + line.Kind.paint(line.Text[from:])
}

// View draws at most height lines.
func (v *View) View(width, height int) (lines []string) {
	v.height = max(height, 0)
	v.wrap(width)
	v.Scroll(0)
	for _, r := range v.rows[v.top:min(v.top+v.height, len(v.rows))] {
		line := r.Kind.paint(r.Text)
		if v.pattern != nil && v.pattern.MatchString(r.Text) {
			line = v.highlight(r.Line)
		}
		if r.Note != "" {
			column := max(min(v.noteColumn, width-layout.Width(r.Note)), layout.Width(r.Text)+2)
			line = layout.Fit(line, column) + theme.Dim.Render(r.Note)
		}
		if len(v.matches) > 0 && v.matches[v.match] == r.of {
			line = layout.Spread(line, theme.Title.Render("◀"), width)
		}
		lines = append(lines, layout.Cut(line, width))
	}
	return lines
}
