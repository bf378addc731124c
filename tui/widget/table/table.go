// Package table is a list of rows with headings, a selection bar and a filter.
//
// It is not the table of bubbles, which cuts coloured cells wrongly and wants every row drawn in advance.
// This one asks only for the rows on screen, so there may be thousands.
package table

import (
	"fmt"
	"slices"

	"meshup/tui/widget/filter"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/theme"
)

// Look is how a row is drawn.
type Look int

// The looks.
const (
	Normal Look = iota
	// Faulty rows have a red bar.
	Faulty
	// Heading rows have one cell, across all columns. The cursor passes over them.
	Heading
	// Field rows have one cell, which is being typed in, and so no bar.
	Field
)

// Table holds rows of any type. Its owner sets the exported fields.
type Table[T any] struct {
	Columns []Column
	// Cells draws a row, with a cell for each column.
	Cells func(T) []string
	// Name tells a row from the others, so that the cursor stays on it.
	Name func(T) string
	// Words is what the filter looks in. It is Name when nil.
	Words func(T) string
	// Look is optional.
	Look func(T) Look
	// Empty is said when there is no row.
	Empty string
	// NoCursor is for a table that is only read.
	NoCursor bool
	// Steered is set when the user moves the cursor.
	Steered bool

	all, shown  []T
	cursor, top int
	filter      filter.Filter
	// height is the number of rows that were last drawn, and above the number of lines over them.
	height, above int
	// widest only grows, so that columns stay put while rows scroll or change.
	widest map[int]int
}

// Set replaces the rows. The cursor stays on its row if that is still there.
func (t *Table[T]) Set(rows []T) {
	t.all = rows
	t.Refilter()
}

// Refilter implements panel.Content.
func (t *Table[T]) Refilter() {
	was, had := t.Row()
	t.shown = t.all
	if t.filter.Text() != "" {
		words := t.Words
		if words == nil {
			words = t.Name
		}
		t.shown = slices.DeleteFunc(slices.Clone(t.all), func(row T) bool { return t.look(row) == Heading || !t.filter.Matches(words(row)) })
	}
	if !had || !t.Select(t.Name(was)) {
		t.moveTo(t.cursor, 1)
	}
}

// Rows returns those that the filter lets through.
func (t *Table[T]) Rows() []T { return t.shown }

// InSight returns the rows that were last drawn.
func (t *Table[T]) InSight() []T {
	return t.shown[min(t.top, len(t.shown)):min(t.top+t.height, len(t.shown))]
}

// Row returns the one under the cursor, if there is any.
func (t *Table[T]) Row() (row T, found bool) {
	if t.cursor >= len(t.shown) {
		return row, false
	}
	return t.shown[t.cursor], true
}

// Current is the row under the cursor, or the zero one.
func (t *Table[T]) Current() T {
	row, _ := t.Row()
	return row
}

// Select puts the cursor on a row, and reports whether there is one of that name.
func (t *Table[T]) Select(name string) bool {
	at := slices.IndexFunc(t.shown, func(row T) bool { return t.look(row) != Heading && t.Name(row) == name })
	if at >= 0 {
		t.cursor = at
	}
	return at >= 0
}

// SelectFirst puts the cursor at the top.
func (t *Table[T]) SelectFirst() { t.moveTo(0, 1) }

func (t *Table[T]) look(row T) Look {
	if t.Look == nil {
		return Normal
	}
	return t.Look(row)
}

// moveTo goes on in a direction while it is at a heading, and turns round at an end.
func (t *Table[T]) moveTo(index, direction int) {
	t.cursor = max(min(index, len(t.shown)-1), 0)
	for _, step := range []int{direction, -direction} {
		for at := t.cursor; at >= 0 && at < len(t.shown); at += step {
			if t.look(t.shown[at]) != Heading {
				t.cursor = at
				return
			}
		}
	}
}

// Scroll implements panel.Content.
func (t *Table[T]) Scroll(rows int) {
	t.Steered = true
	if rows < 0 {
		t.moveTo(t.cursor+rows, -1)
	} else {
		t.moveTo(t.cursor+rows, 1)
	}
}

// Click puts the cursor on the row that was drawn on a line.
func (t *Table[T]) Click(line int) {
	if row := line - t.above; row >= 0 && row < len(t.InSight()) {
		t.Scroll(t.top + row - t.cursor)
	}
}

// Filter implements panel.Content.
func (t *Table[T]) Filter() *filter.Filter { return &t.filter }

// Actions implements panel.Content.
func (t *Table[T]) Actions() []keys.Action { return keys.Scrolling(t.height, t.Scroll) }

// Height implements panel.Content. It does not follow the filter, so that the panel stays put while one is typed.
func (t *Table[T]) Height(int) int {
	if t.isHeaded() {
		return len(t.all) + 1
	}
	return len(t.all)
}

// Position implements panel.Content.
func (t *Table[T]) Position() string {
	if len(t.shown) <= t.height {
		return ""
	}
	return theme.Dim.Render(fmt.Sprintf("%d of %d", t.cursor+1, len(t.shown)))
}
