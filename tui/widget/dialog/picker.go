package dialog

import (
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/bubbles/list"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/keys"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/theme"
)

// Item is one choice of a picker. Its text is clean.
type Item struct {
	Title, Note string
	Pick        func() tea.Cmd
}

// Picker is a list that narrows as the user types. It ranks as the list of bubbles does, but
// at once: that list filters by a command, which a fast typist's enter overtakes.
type Picker struct {
	title string
	items []Item
	input textinput.Model
	table table.Table[Item]
}

// NewPicker opens with the first item under the cursor.
func NewPicker(title string, items []Item) *Picker {
	p := &Picker{title: title, items: items, input: theme.Input("> ")}
	p.input.Placeholder = "type to filter"
	p.table = table.Table[Item]{
		Columns: []table.Column{{Fill: true, Min: Width / 2}, {Right: true}},
		Cells:   func(item Item) []string { return []string{item.Title, theme.Accent.Render(item.Note)} },
		Name:    func(item Item) string { return item.Title },
		Empty:   "Nothing matches.",
	}
	p.table.Set(items)
	return p
}

// Actions is the picker of every action that works now, each with its key.
func Actions(actions []keys.Action, then func(keys.Action) tea.Cmd) *Picker {
	var items []Item
	for _, action := range keys.Working(actions) {
		if !action.Steers && action.Help() != keys.Actions.Help() {
			items = append(items, Item{Title: action.Title, Note: action.Help().Key, Pick: func() tea.Cmd { return then(action) }})
		}
	}
	return NewPicker("Actions", items)
}

// Key implements Dialog.
func (p *Picker) Key(pressed tea.KeyMsg) (bool, tea.Cmd) {
	if item, found := p.table.Row(); found && key.Matches(pressed, keys.Enter) {
		return true, item.Pick()
	}
	if keys.Types(pressed.String()) {
		p.input, _ = p.input.Update(pressed)
		p.table.Set(p.matching(strings.ToLower(p.input.Value())))
		p.table.SelectFirst()
	} else if move, found := keys.Find(p.table.Actions(), pressed); found {
		move.Run(pressed)
	}
	return false, nil
}

// matching returns the items that have the text as it is or, if none does, those that have its letters in order.
func (p *Picker) matching(sought string) []Item {
	found := slices.DeleteFunc(slices.Clone(p.items), func(item Item) bool { return !strings.Contains(strings.ToLower(item.Title), sought) })
	if len(found) > 0 {
		return found
	}
	var titles []string
	for _, item := range p.items {
		titles = append(titles, item.Title)
	}
	for _, rank := range list.DefaultFilter(sought, titles) {
		found = append(found, p.items[rank.Index])
	}
	return found
}

// Keys implements Dialog.
func (p *Picker) Keys() []key.Binding {
	return append([]key.Binding{keys.Line}, Hints(keys.Enter, "choose")...)
}

// View implements Dialog.
func (p *Picker) View(width, height int) []string {
	const aboveRows = 2
	width, height = min(width, Width), min(height, len(p.items)+aboveRows+2)
	p.input.Width = max(width-8, 1)
	lines := []string{" " + p.input.View(), theme.Dim.Render(strings.Repeat("─", max(width-2, 0)))}
	lines = append(lines, p.table.View(width-2, max(height-aboveRows-2, 0), true)...)
	return panel.Frame{Title: theme.Title.Render(p.title), Position: p.table.Position(), Focused: true}.Draw(lines, width, height)
}
