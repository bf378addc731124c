// Package filter is the line on which a panel's filter or search is typed.
package filter

import (
	"strings"

	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/theme"
)

// Filter is ready when zero.
type Filter struct{ input *textinput.Model }

// Open begins a new text.
func (f *Filter) Open() { f.input = new(theme.Input("/")) }

// Keep ends the typing, and leaves the text in force.
func (f *Filter) Keep() { f.input.Blur() }

// Clear ends the typing, and the filter with it.
func (f *Filter) Clear() { f.input = nil }

// Type edits the text.
func (f *Filter) Type(key tea.KeyMsg) { *f.input, _ = f.input.Update(key) }

// Typing reports whether keys are text.
func (f *Filter) Typing() bool { return f.input != nil && f.input.Focused() }

// Text is what is sought, in lower case.
func (f *Filter) Text() string {
	if f.input == nil {
		return ""
	}
	return strings.ToLower(f.input.Value())
}

// Matches reports whether a text has what is sought.
func (f *Filter) Matches(text string) bool {
	return f.input == nil || strings.Contains(strings.ToLower(text), f.Text())
}

// View is "" for a filter that is not in use.
func (f *Filter) View() string {
	if !f.Typing() && f.Text() == "" {
		return ""
	}
	return f.input.View()
}
