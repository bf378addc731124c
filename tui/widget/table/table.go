// Package table is a list of rows with a cursor, such as the components of a plan.
package table

import (
	"fmt"
	"strings"

	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// Column is as wide as its widest cell on screen, within its bounds.
type Column struct {
	// Max is unbounded when 0.
	Min, Max int
	// Fill takes the room that the others leave.
	Fill, Right bool
}

// Table keeps a cursor and a scroll position. The rows stay with its owner.
type Table struct {
	Cursor int
	top    int
}

// Move shifts the cursor among count rows.
func (t *Table) Move(by, count int) { t.Cursor = max(min(t.Cursor+by, count-1), 0) }

// Step is how far a key moves a cursor: 0 for a key that does not.
func Step(key string) int {
	return map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "[": -10, "]": 10}[key]
}

// Keys describes the keys of Step.
var Keys = []frame.Key{{Name: "↑↓", Does: "row; also k j", HelpOnly: true}, {Name: "[ ]", Does: "ten rows", HelpOnly: true}}

// View draws at most height lines. It calls cells only for rows on screen, so count may be large.
func (t *Table) View(columns []Column, count int, cells func(row int) []string, width, height int) []string {
	return t.Headed(nil, columns, count, cells, width, height)
}

// Headed is View with a line of headings, if there are any, above the rows.
func (t *Table) Headed(headings []string, columns []Column, count int, cells func(row int) []string, width, height int) []string {
	var rows [][]string
	if headings != nil && count > 0 && height > 1 {
		rows, height = [][]string{make([]string, len(headings))}, height-1
		for c, heading := range headings {
			rows[0][c] = theme.Dim.Render(heading)
		}
	}
	above := len(rows)
	t.Move(0, count)
	shown := max(min(count, height), 0)
	if count > height && height > 2 {
		shown--
	}
	t.top = layout.Window(t.top, t.Cursor, shown, count)
	for i := range shown {
		rows = append(rows, cells(t.top+i))
	}
	widths := measure(columns, rows, width-2)
	var lines []string
	for i, row := range rows {
		cursor := "  "
		if i >= above && t.top+i-above == t.Cursor {
			cursor = theme.Title.Render("> ")
		}
		for c, cell := range row {
			if columns[c].Right {
				cell = layout.Spaces(widths[c]-layout.Width(cell)) + cell
			}
			row[c] = layout.Fit(cell, widths[c])
		}
		lines = append(lines, layout.Cut(cursor+strings.Join(row, gap), width))
	}
	if shown < min(count, height) {
		lines = append(lines, layout.Cut(theme.Dim.Render(fmt.Sprintf("    %d–%d of %d", t.top+1, t.top+shown, count)), width))
	}
	return lines
}

const gap = "  "

func measure(columns []Column, rows [][]string, room int) []int {
	widths := make([]int, len(columns))
	room -= len(gap) * (len(columns) - 1)
	for c, column := range columns {
		if column.Fill {
			continue
		}
		widths[c] = column.Min
		for _, row := range rows {
			widths[c] = max(widths[c], layout.Width(row[c]))
		}
		if column.Max > 0 {
			widths[c] = min(widths[c], column.Max)
		}
		room -= widths[c]
	}
	for c, column := range columns {
		if column.Fill {
			widths[c] = max(room, 0)
		}
	}
	return widths
}
