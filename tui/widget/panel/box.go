package panel

import (
	"slices"

	"meshup/tui/widget/layout"
)

// Box is a panel, or a row or a column of boxes.
type Box interface {
	height(width int) int
	grows() bool
	panels() []*Panel
	draw(board *Board, at area) []string
}

type area struct{ x, y, width, height int }

func (a area) holds(x, y int) bool {
	return x >= a.x && x < a.x+a.width && y >= a.y && y < a.y+a.height
}

// If is the box or, when it is not wanted, nothing.
func If(wanted bool, box Box) Box {
	if !wanted {
		return nil
	}
	return box
}

type group []Box

func present(boxes []Box) group {
	return slices.DeleteFunc(boxes, func(box Box) bool { return box == nil })
}

func (g group) grows() bool { return slices.ContainsFunc(g, Box.grows) }

func (g group) panels() (all []*Panel) {
	for _, box := range g {
		all = append(all, box.panels()...)
	}
	return all
}

type column struct{ group }

// Column stacks boxes. They share the height by what they hold, and the last one that grows takes what is left.
func Column(boxes ...Box) Box { return column{present(boxes)} }

func (c column) height(width int) (total int) {
	for _, box := range c.group {
		total += box.height(width)
	}
	return total
}

func (c column) draw(board *Board, at area) (lines []string) {
	wants, growing := make([]int, len(c.group)), len(c.group)-1
	for i, box := range c.group {
		wants[i] = box.height(at.width)
		if box.grows() {
			growing = i
		}
	}
	heights, spare := layout.Share(wants, at.height), at.height
	for _, height := range heights {
		spare -= height
	}
	heights[growing] += spare

	for i, box := range c.group {
		lines = append(lines, box.draw(board, area{at.x, at.y + len(lines), at.width, heights[i]})...)
	}
	return lines
}

type row struct {
	group
	leftWidth int
}

// Beside sets two boxes side by side. The left one has the given width, and the right one the rest. Either may be nil.
func Beside(left Box, width int, right Box) Box {
	both := present([]Box{left, right})
	if len(both) == 1 {
		return both[0]
	}
	return row{both, max(width, 0)}
}

func (r row) height(width int) int {
	return max(r.group[0].height(r.leftWidth), r.group[1].height(width-r.leftWidth))
}

func (r row) draw(board *Board, at area) []string {
	lines := r.group[0].draw(board, area{at.x, at.y, r.leftWidth, at.height})
	for i, line := range r.group[1].draw(board, area{at.x + r.leftWidth, at.y, at.width - r.leftWidth, at.height}) {
		lines[i] += line
	}
	return lines
}
