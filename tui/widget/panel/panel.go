// Package panel frames the parts of a screen, shares the room among them, and keeps the focus.
package panel

import (
	"strings"

	"github.com/charmbracelet/lipgloss"

	"meshup/tui/widget/filter"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// Content is what a panel holds. Its width reaches to the frame, so it keeps its own margins.
type Content interface {
	// View draws at most height lines.
	View(width, height int, focused bool) []string
	// Height is how many lines it would like.
	Height(width int) int
	// Scroll moves down, or up when negative.
	Scroll(lines int)
	// Position says where the last View was, if it did not show everything.
	Position() string
	Filter() *filter.Filter
	// Refilter is called when the filter has changed.
	Refilter()
	// Actions are those that work while it has the focus.
	Actions() []keys.Action
}

// Panel is a frame around some content.
type Panel struct {
	Title string
	// Tabs name its views, of which Tab is open.
	Tabs []string
	Tab  int
	// Note stands at the right of the title.
	Note    string
	Content Content
	// Least is a height that it asks for however little it holds, so that its neighbours stay put. Grows takes any room to spare.
	Least int
	Grows bool
	// Modest panels ask for no more than Least, however much they hold.
	Modest bool
	// Passive panels never take the focus. Alarmed ones have a red frame.
	Passive, Alarmed bool
}

// Frame is a box around some lines.
type Frame struct {
	// These stand in the corners: at the top left and right, and at the bottom left and right.
	Title, Note, Foot, Position string
	Focused, Alarmed            bool
}

// Draw returns exactly height lines of width cells.
func (f Frame) Draw(lines []string, width, height int) []string {
	border, style := lipgloss.RoundedBorder(), theme.Dim
	switch {
	case f.Focused && theme.Colourless():
		border = lipgloss.ThickBorder()
	case f.Focused:
		style = theme.Accent
	case f.Alarmed:
		style = theme.Bad
	}
	edge := func(first, left, right, last string) string {
		right = layout.Cut(padded(right), width-4-min(layout.Width(padded(left)), width*2/3))
		left = layout.Cut(padded(left), width-2-layout.Width(right))
		fill := strings.Repeat(border.Top, max(width-2-layout.Width(left+right), 0))
		return layout.Cut(style.Render(first)+left+style.Render(fill)+right+style.Render(last), width)
	}

	drawn, side := []string{edge(border.TopLeft, f.Title, f.Note, border.TopRight)}, style.Render(border.Left)
	for _, line := range layout.Height(lines, height-2) {
		drawn = append(drawn, side+layout.Fit(line, width-2)+side)
	}
	return layout.Height(append(drawn, edge(border.BottomLeft, f.Foot, f.Position, border.BottomRight)), height)
}

func padded(label string) string {
	if label == "" {
		return ""
	}
	return " " + label + " "
}

// heading is the title and the tabs. The title gives way, and then the tabs that are not open.
func (p *Panel) heading(width int, focused bool) string {
	style := theme.Bold
	if focused {
		style = theme.Title
	}
	if len(p.Tabs) == 0 {
		return style.Render(layout.CutStart(p.Title, width))
	}

	var names []string
	for i, name := range p.Tabs {
		if i == p.Tab {
			names = append(names, theme.Title.Render("["+name+"]"))
		} else {
			names = append(names, theme.Dim.Render(name))
		}
	}
	tabs := strings.Join(names, " ")
	if layout.Width(tabs) > width {
		tabs = names[p.Tab]
	}
	const leastTitle = 6
	room := width - layout.Width(tabs+" ─ ")
	if p.Title == "" || room < leastTitle {
		return tabs
	}
	return style.Render(layout.Cut(p.Title, room)) + theme.Dim.Render(" ─ ") + tabs
}

func (p *Panel) height(width int) int {
	if p.Modest {
		return p.Least
	}
	return max(p.Content.Height(width-2)+2, p.Least, 3)
}

func (p *Panel) grows() bool { return p.Grows }

func (p *Panel) panels() []*Panel { return []*Panel{p} }

func (p *Panel) draw(board *Board, at area) []string {
	focused := board.Focus == p
	board.areas[p] = at
	lines := p.Content.View(at.width-2, max(at.height-2, 0), focused)
	return Frame{
		Title: p.heading(at.width-4, focused), Note: p.Note, Foot: p.Content.Filter().View(), Position: p.Content.Position(), Focused: focused, Alarmed: p.Alarmed,
	}.Draw(lines, at.width, at.height)
}
