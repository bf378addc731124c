package table

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// Column is as wide as its widest cell so far.
type Column struct {
	Title string
	// Min is the least that a column gets. Max is the most, unless it is 0 or there is room to spare.
	Min, Max int
	// Fill takes the room that the others leave.
	Fill, Right bool
	// Spare columns are left out when there is no room for all, the highest first.
	Spare int
	// Hidden columns are always left out.
	Hidden bool
}

const gap = 2

func (t *Table[T]) isHeaded() bool {
	return len(t.all) > 0 && slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Title != "" })
}

// View implements panel.Content.
func (t *Table[T]) View(width, height int, focused bool) (lines []string) {
	t.above = 0
	if t.isHeaded() && height > 1 {
		t.above = 1
	}
	t.height = max(height-t.above, 0)
	if len(t.shown) == 0 {
		return t.nothing(width, height)
	}
	if t.cursor > 0 && t.look(t.shown[t.cursor-1]) == Heading {
		t.top = layout.Window(t.top, t.cursor-1, t.height, len(t.shown))
	}
	t.top = layout.Window(t.top, t.cursor, t.height, len(t.shown))

	rows := t.InSight()
	cells := make([][]string, len(rows))
	for i, row := range rows {
		cells[i] = t.Cells(row)
	}
	widths := t.measure(cells, width-2)
	if t.above > 0 {
		var titles []string
		for _, column := range t.Columns {
			titles = append(titles, column.Title)
		}
		lines = append(lines, " "+theme.Dim.Bold(true).Render(t.join(titles, widths)))
	}
	for i, row := range rows {
		line := layout.Cut(t.join(cells[i], widths), width-2)
		if t.top+i == t.cursor && !t.NoCursor {
			lines = append(lines, selected(line, t.look(row), width, focused))
		} else {
			lines = append(lines, " "+line)
		}
	}
	return lines
}

func (t *Table[T]) nothing(width, height int) (lines []string) {
	said := t.Empty
	if len(t.all) > 0 {
		said = "No row matches the filter."
	}
	for _, line := range layout.Wrap(said, width-2, 0) {
		lines = append(lines, " "+theme.Dim.Render(line))
	}
	return lines[:min(len(lines), height)]
}

func selected(line string, look Look, width int, focused bool) string {
	switch {
	case theme.Colourless():
		return ">" + line
	case !focused || look == Field:
		return theme.Accent.Render("▌") + line
	case look == Faulty:
		return theme.SelectedBad.Render(layout.Fit(" "+ansi.Strip(line), width))
	}
	return theme.Selected.Render(layout.Fit(" "+ansi.Strip(line), width))
}

func (t *Table[T]) join(cells []string, widths []int) string {
	if len(cells) < len(t.Columns) {
		return cells[0]
	}
	var parts []string
	for c, cell := range cells {
		if widths[c] == 0 {
			continue
		}
		if t.Columns[c].Right {
			cell = layout.Spaces(widths[c]-layout.Width(cell)) + cell
		}
		parts = append(parts, layout.Fit(cell, widths[c]))
	}
	return strings.TrimRight(strings.Join(parts, layout.Spaces(gap)), " ")
}

// measure gives each column its width, which is 0 for one that is left out.
func (t *Table[T]) measure(rows [][]string, room int) []int {
	t.noteWidest(rows)
	widths := make([]int, len(t.Columns))
	spare := func() int {
		left := room + gap
		for _, width := range widths {
			left -= width + min(width, 1)*gap
		}
		return left
	}
	for c, column := range t.Columns {
		switch {
		case column.Hidden:
		case column.Fill:
			widths[c] = max(min(column.Min, t.widest[c]), 1)
		case column.Max > 0:
			widths[c] = max(min(t.widest[c], column.Max), column.Min)
		default:
			widths[c] = max(t.widest[c], column.Min)
		}
	}
	for rank := len(t.Columns); rank > 0 && spare() < 0; rank-- {
		for c, column := range t.Columns {
			if column.Spare == rank {
				widths[c] = 0
			}
		}
	}

	// Columns that were cut short share what is left, and the rest goes to the one that fills.
	wants := make([]int, len(widths))
	for c, width := range widths {
		if width > 0 {
			wants[c] = t.widest[c] - width
		}
	}
	for c, more := range layout.Share(wants, spare()) {
		widths[c] += more
	}
	if fill := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Fill }); fill >= 0 && widths[fill] > 0 {
		widths[fill] = max(widths[fill]+spare(), 1)
	}
	return widths
}

func (t *Table[T]) noteWidest(rows [][]string) {
	if t.widest == nil {
		t.widest = map[int]int{}
	}
	for c, column := range t.Columns {
		t.widest[c] = max(t.widest[c], layout.Width(column.Title))
		for _, cells := range rows {
			if len(cells) == len(t.Columns) {
				t.widest[c] = max(t.widest[c], layout.Width(cells[c]))
			}
		}
	}
}

// Remeasure lets the columns narrow again, for rows that have nothing to do with the last ones.
func (t *Table[T]) Remeasure() { t.widest = nil }
