package table

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCursorStaysInSightAndColumnsLineUp(t *testing.T) {
	var table Table
	view := func() []string {
		return table.View([]Column{{}, {Fill: true}, {Right: true}}, 500, func(row int) []string {
			return []string{[]string{"web", "网格"}[row%2], "a long message", fmt.Sprint(row)}
		}, 20, 3)
	}
	table.Move(100, 500)
	assert.Equal(t, []string{"  网格  a long…   99", "> web   a long…  100", "    100–101 of 500"}, view())
	table.Move(-1000, 500)
	assert.Equal(t, []string{"> web   a long m…  0", "  网格  a long m…  1", "    1–2 of 500"}, view())
}
