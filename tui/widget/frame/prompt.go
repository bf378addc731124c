package frame

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/text"
	"meshup/tui/widget/theme"
)

// Prompt is the line on which a search or a filter is typed.
type Prompt struct {
	Text   string
	Typing bool
}

// PromptKeys are the keys of a prompt that is being typed in.
var PromptKeys = []Key{{Name: "enter", Does: "keep"}, {Name: "esc", Does: "clear"}}

// Key opens the prompt on "/", edits it, and clears it on esc. It reports whether it took the key.
func (p *Prompt) Key(key tea.KeyMsg) bool {
	switch {
	case key.Type == tea.KeyEsc && (p.Typing || p.Text != ""):
		*p = Prompt{}
	case !p.Typing && key.String() == "/":
		*p = Prompt{Typing: true}
	case !p.Typing:
		return false
	case key.Type == tea.KeyEnter:
		p.Typing = false
	case key.Type == tea.KeyBackspace || key.Type == tea.KeyCtrlH:
		runes := []rune(p.Text)
		p.Text = string(runes[:max(len(runes)-1, 0)])
	case key.Type == tea.KeyCtrlU:
		p.Text = ""
	case key.Type == tea.KeySpace:
		p.Text += " "
	case key.Type == tea.KeyRunes:
		p.Text += strings.ReplaceAll(text.Clean(string(key.Runes)), "\n", " ")
	}
	return true
}

// View is "" for a prompt that is not in use.
func (p *Prompt) View() string {
	switch {
	case p.Typing:
		return theme.Title.Render("/") + p.Text + "█"
	case p.Text != "":
		return theme.Title.Render("/") + p.Text
	}
	return ""
}
