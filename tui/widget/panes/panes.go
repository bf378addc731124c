// Package panes is the layout that the rollout and the monitor share: a list above a pane that shows a log or a text.
package panes

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/logpane"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
)

// Panes sends keys and the wheel to the list or to the pane. The rows and the tabs stay with its screen.
type Panes struct {
	Logs logpane.Pane
	Text textview.View
	// Zoomed gives the pane the whole screen.
	Zoomed bool

	showsLog   func() bool
	moveCursor func(rows int)
	listHeight int
}

// New is given the screen's say on which of Logs and Text is open, and its way to move in the list.
func New(showsLog func() bool, moveCursor func(rows int)) *Panes {
	return &Panes{showsLog: showsLog, moveCursor: moveCursor}
}

type pane interface {
	Key(tea.KeyMsg) bool
	Scroll(lines int)
	Prompt() string
}

// active is the open pane, unless the other is being typed in: a tab that turns by itself must not make commands of the letters.
func (p *Panes) active() pane {
	if p.Logs.Filter.Typing || p.showsLog() && !p.Text.Search.Typing {
		return &p.Logs
	}
	return &p.Text
}

// Typing reports whether a filter or a search is being typed.
func (p *Panes) Typing() bool { return p.Logs.Filter.Typing || p.Text.Search.Typing }

// Prompt is the filter or the search, or "".
func (p *Panes) Prompt() string { return p.active().Prompt() }

// Key reports whether it took the key.
func (p *Panes) Key(key tea.KeyMsg) bool {
	switch name := key.String(); {
	case p.active().Key(key):
	case table.Step(name) != 0 && p.Zoomed:
		p.active().Scroll(table.Step(name))
	case table.Step(name) != 0:
		p.moveCursor(table.Step(name))
	case name == "z", name == "esc" && p.Zoomed:
		p.Zoomed = !p.Zoomed
	default:
		return false
	}
	return true
}

// Keys describes the keys of the open pane.
func (p *Panes) Keys() []frame.Key {
	zoom := frame.Key{Name: "z", Does: "zoom", More: "show the pane alone"}
	if p.Zoomed {
		zoom = frame.Key{Name: "z", Does: "unzoom", More: "show the list again"}
	}
	if p.showsLog() {
		return slices.Insert(p.Logs.Keys(), 2, zoom)
	}
	return []frame.Key{{Name: "/", Does: "search"}, zoom}
}

// Wheel moves whichever of the list and the pane it points at.
func (p *Panes) Wheel(wheel nav.Wheel) {
	if wheel.Y < p.listHeight {
		p.moveCursor(wheel.Rows())
	} else {
		p.active().Scroll(wheel.Lines)
	}
}

// Room is the height that a list leaves for the pane's lines.
func Room(list []string, height int) int { return height - len(list) - 1 }

// View sets a list above the pane's title and its lines.
func (p *Panes) View(list []string, title, mode string, lines []string, width int) []string {
	p.listHeight = len(list)
	return append(append(list, layout.Rule(title, mode, width)), lines...)
}
