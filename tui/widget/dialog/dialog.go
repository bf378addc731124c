// Package dialog is what opens over a screen and takes the keyboard: questions, pickers and the help.
package dialog

import (
	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/problem"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Dialog is a box over the screen. The app closes it on esc.
type Dialog interface {
	// Key reports whether the dialog is over.
	Key(tea.KeyMsg) (over bool, cmd tea.Cmd)
	// View draws the box, within a size.
	View(width, height int) []string
	// Keys are for the footer.
	Keys() []key.Binding
}

// Width is the most that a question takes.
const Width = 68

// Box frames a dialog's lines, with an empty one above and below.
func Box(title string, lines []string, width, height int) []string {
	lines = append([]string{""}, lines...)
	return panel.Frame{Title: theme.Title.Render(title), Focused: true}.Draw(lines, width, min(len(lines)+3, height))
}

// Hints are the keys of a dialog: one that goes ahead, with its word, and esc.
func Hints(ahead key.Binding, word string) []key.Binding {
	back := keys.Back
	ahead.SetHelp(ahead.Help().Key, word)
	back.SetHelp(back.Help().Key, "cancel")
	return []key.Binding{ahead, back}
}

// Confirm asks for a yes.
type Confirm struct {
	Title, Text string
	// Word says in the footer what a yes does.
	Word string
	Yes  func() tea.Cmd
}

// Key implements Dialog.
func (c *Confirm) Key(pressed tea.KeyMsg) (bool, tea.Cmd) {
	if pressed.String() == "y" {
		return true, c.Yes()
	}
	return pressed.String() == "n", nil
}

// Keys implements Dialog.
func (c *Confirm) Keys() []key.Binding { return Hints(keys.Confirm, c.Word) }

// View implements Dialog.
func (c *Confirm) View(width, height int) []string {
	width = min(width, Width)
	lines := textview.Render(textview.Lines(textview.Plain, c.Text), width-2)
	return Box(c.Title, append(lines, "", " "+theme.Help().ShortHelpView(c.Keys())), width, height)
}

// Prompt asks for a line of text.
type Prompt struct {
	title, text string
	input       textinput.Model
	take        func(answer string) error
	refusal     error
}

// NewPrompt stays open until take accepts an answer.
func NewPrompt(title, text, answer string, take func(answer string) error) *Prompt {
	p := &Prompt{title: title, text: text, input: theme.Input("> "), take: take}
	p.input.SetValue(answer)
	return p
}

// Key implements Dialog.
func (p *Prompt) Key(pressed tea.KeyMsg) (bool, tea.Cmd) {
	if key.Matches(pressed, keys.Enter) {
		p.refusal = p.take(p.input.Value())
		return p.refusal == nil, nil
	}
	p.input, _ = p.input.Update(pressed)
	p.refusal = nil
	return false, nil
}

// Keys implements Dialog.
func (p *Prompt) Keys() []key.Binding { return Hints(keys.Enter, "go on") }

// View implements Dialog.
func (p *Prompt) View(width, height int) []string {
	width = min(width, Width)
	p.input.Width = max(width-8, 1)
	lines := append(textview.Render(textview.Lines(textview.Plain, p.text), width-2), "", " "+p.input.View())
	return Box(p.title, append(lines, textview.Render(textview.Problems(problem.From(p.refusal)), width-2)...), width, height)
}
