package table

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func numbers(count int) *Table[int] {
	table := &Table[int]{
		Columns: []Column{{Title: "NAME"}, {Title: "AGE", Spare: 1}, {Title: "STATUS", Fill: true, Min: 8}, {Title: "N", Right: true}},
		Cells: func(row int) []string {
			return []string{[]string{"web", "网格"}[row%2], "12d", "a long message", fmt.Sprint(row)}
		},
		Name: func(row int) string { return fmt.Sprint(row) },
	}
	var rows []int
	for row := range count {
		rows = append(rows, row)
	}
	table.Set(rows)
	return table
}

func TestTheCursorStaysInSightAndColumnsLineUp(t *testing.T) {
	table := numbers(500)
	table.Scroll(100)
	assert.Equal(t, []string{" NAME  STATUS      N", " 网格  a long …   99", ">web   a long …  100"}, table.View(21, 3, true))
	assert.Equal(t, "101 of 500", table.Position())
	assert.Equal(t, ">web   12d  a long message  100", table.View(32, 3, true)[2], "a spare column is back once there is room")
}

func TestTheCursorPassesOverHeadings(t *testing.T) {
	table := numbers(5)
	table.Look = func(row int) Look { return []Look{Heading, Normal}[row%2] }
	table.SelectFirst()
	var visited []int
	for _, by := range []int{-1, 1, 1, -1} {
		table.Scroll(by)
		visited = append(visited, table.Current())
	}
	assert.Equal(t, []int{1, 3, 3, 1}, visited)
}
