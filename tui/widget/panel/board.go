package panel

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/keys"
)

// Mouse is a click, or a turn of the wheel by Lines, at a cell of the board.
type Mouse struct{ X, Y, Lines int }

// clickable content has rows, and the wheel moves it by one at a time.
type clickable interface{ Click(line int) }

// Board is a screen's panels. It sends keys to the one that has the focus, and the mouse to the one that it points at.
type Board struct {
	Focus *Panel
	// Zoomed gives the focused panel the whole board.
	Zoomed bool

	// order and areas are as last drawn.
	order []*Panel
	areas map[*Panel]area
	// typed is the content whose filter was opened last. A panel that turns to another by itself must not make commands of the letters.
	typed Content
}

// View draws the boxes. If the focused panel is not among them, the first takes the focus.
func (b *Board) View(root Box, width, height int) []string {
	b.order = slices.DeleteFunc(root.panels(), func(p *Panel) bool { return p.Passive })
	if len(b.order) > 0 && !slices.Contains(b.order, b.Focus) {
		b.Focus, b.Zoomed = b.order[0], false
	}
	if b.Zoomed {
		root = b.Focus
	}
	b.areas = map[*Panel]area{}
	return root.draw(b, area{0, 0, width, height})
}

// Typing reports whether a filter is being typed.
func (b *Board) Typing() bool { return b.typed != nil && b.typed.Filter().Typing() }

// Update takes the text of a filter, and the mouse.
func (b *Board) Update(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.KeyMsg:
		if b.Typing() {
			b.typed.Filter().Type(msg)
			b.typed.Refilter()
		}
	case Mouse:
		for p, at := range b.areas {
			if at.holds(msg.X, msg.Y) {
				b.point(p, msg.Y-at.y-1, msg.Lines)
			}
		}
	}
}

func (b *Board) point(p *Panel, line, wheel int) {
	rows, hasRows := p.Content.(clickable)
	switch {
	case wheel != 0 && hasRows:
		p.Content.Scroll(max(min(wheel, 1), -1))
	case wheel != 0:
		p.Content.Scroll(wheel)
	case p.Passive || b.Typing():
	case hasRows:
		b.Focus = p
		rows.Click(line)
	default:
		b.Focus = p
	}
}

// Actions returns a screen's own actions with those of the board and of the focused panel. While a filter is typed, there are only its own.
func (b *Board) Actions(own ...keys.Action) []keys.Action {
	content := b.Focus.Content
	if b.Typing() {
		content = b.typed
	}
	clear := keys.Do(keys.Back, "Clear the filter", func() {
		content.Filter().Clear()
		content.Refilter()
	}).As("clear")
	if b.Typing() {
		return append([]keys.Action{keys.Do(keys.Enter, "Keep the filter", content.Filter().Keep).As("keep"), clear}, content.Actions()...)
	}

	first := []keys.Action{
		clear.When(content.Filter().Text() != ""),
		keys.Do(keys.Back, "Show all panels again", func() { b.Zoomed = false }).When(b.Zoomed),
	}
	last := []keys.Action{
		keys.Steer(keys.Focus, "Next panel; shift+tab goes back", b.moveFocus).When(len(b.order) > 1),
		keys.Do(keys.Filter, "Filter or search this panel", func() {
			b.typed = content
			content.Filter().Open()
			content.Refilter()
		}),
		keys.Do(keys.Zoom, "Show this panel alone, or all again", func() { b.Zoomed = !b.Zoomed }),
	}
	return slices.Concat(first, own, content.Actions(), last)
}

func (b *Board) moveFocus(direction int) { b.Focus = Turn(b.order, b.Focus, direction) }

// Turn returns the item after one, or before it, going round at the ends.
func Turn[T comparable](items []T, from T, direction int) T {
	return items[(slices.Index(items, from)+direction+len(items))%len(items)]
}
