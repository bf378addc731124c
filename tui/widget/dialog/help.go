package dialog

import (
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/viewport"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"meshup/tui/widget/keys"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/theme"
)

// Help lists every key that works now. Any key but those that scroll closes it.
type Help struct {
	bindings []key.Binding
	viewport viewport.Model
}

// NewHelp describes actions by their titles.
func NewHelp(actions []keys.Action) *Help {
	h := &Help{viewport: viewport.New(0, 0)}
	for _, action := range keys.Working(actions) {
		if len(action.Keys()) > 0 {
			h.bindings = append(h.bindings, action.As(action.Title).Binding)
		}
	}
	return h
}

// Key implements Dialog.
func (h *Help) Key(pressed tea.KeyMsg) (bool, tea.Cmd) {
	h.viewport, _ = h.viewport.Update(pressed)
	return !key.Matches(pressed, keys.Line, keys.Page), nil
}

// Keys implements Dialog.
func (h *Help) Keys() []key.Binding { return []key.Binding{keys.Line, keys.Back} }

// View implements Dialog.
func (h *Help) View(width, height int) []string {
	const frameAndMargins = 4
	half := (len(h.bindings) + 1) / 2
	text := theme.Help().FullHelpView([][]key.Binding{h.bindings[:half], h.bindings[half:]})
	if lipgloss.Width(text)+frameAndMargins > width {
		text = theme.Help().FullHelpView([][]key.Binding{h.bindings})
	}
	text = theme.Plain.Padding(0, 1).Render(text)
	h.viewport.Width, h.viewport.Height = max(min(lipgloss.Width(text), width-2), 1), max(min(lipgloss.Height(text), height-2), 1)
	h.viewport.SetContent(text)

	frame := panel.Frame{Title: theme.Title.Render("Keys"), Focused: true}
	if !h.viewport.AtBottom() {
		frame.Position = theme.Dim.Render("↓ more")
	}
	return frame.Draw(strings.Split(h.viewport.View(), "\n"), h.viewport.Width+2, h.viewport.Height+2)
}
