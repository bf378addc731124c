// Package layout arranges styled lines by terminal cells. Any size is allowed, a negative one too.
package layout

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"meshup/tui/widget/theme"
)

// Width is how many cells a line takes.
func Width(line string) int { return ansi.StringWidth(line) }

// Spaces is n cells of nothing.
func Spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Cut shortens a line that is wider than width, and marks it.
func Cut(line string, width int) string {
	if width <= 0 {
		return ""
	}
	return ansi.Truncate(line, width, "…")
}

// CutStart is Cut for names that differ at their ends, such as a cloud's contexts and a Deployment's pods.
func CutStart(line string, width int) string {
	if over := Width(line) - width; over > 0 {
		return Cut(ansi.TruncateLeft(line, over+1, "…"), width)
	}
	return line
}

// Fit makes a line exactly width cells.
func Fit(line string, width int) string {
	used := Width(line)
	if used > width {
		line = Cut(line, width)
		used = Width(line)
	}
	return line + Spaces(width-used)
}

// Spread puts left and right at the two ends of a line. Left gives way.
func Spread(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	return Fit(Fit(left, width-Width(right)-1)+" "+right, width)
}

// Height makes a block exactly height lines.
func Height(lines []string, height int) []string {
	block := make([]string, max(height, 0))
	copy(block, lines)
	return block
}

// Wrap breaks an unstyled line between words, so that a name or a flag stays whole. The lines after the
// first start with indent spaces. No indentation, the line's own included, takes more than half the width.
func Wrap(line string, width, indent int) (lines []string) {
	if len(line) <= width || Width(line) <= width {
		return []string{line}
	}
	half := max(width/2, 0)
	if own := len(line) - len(strings.TrimLeft(line, " ")); own > half {
		line = line[own-half:]
	}
	indent = min(indent, half)
	head, room := ansi.Truncate(line, indent, ""), max(width-indent, 1)
	current, used := head, 0
	for _, piece := range pieces(line[len(head):], room) {
		if needed := Width(strings.TrimRight(piece, " ")); needed > 0 && used > 0 && used+needed > room {
			lines, current, used = append(lines, strings.TrimRight(current, " ")), Spaces(indent), 0
		}
		current, used = current+piece, used+Width(piece)
	}
	return append(lines, strings.TrimRight(current, " "))
}

// WrapStyled is Wrap for a line with styles, which each of its parts keeps. The last of at most count parts is cut short.
func WrapStyled(line string, width, count int) (lines []string) {
	plain, at := ansi.Strip(line), 0
	for i, part := range Wrap(plain, width, 0) {
		at += strings.Index(plain[at:], part)
		from := Width(plain[:at])
		if i == count-1 {
			return append(lines, Cut(ansi.TruncateLeft(line, from, ""), width))
		}
		lines, at = append(lines, ansi.Cut(line, from, from+Width(part))), at+len(part)
	}
	return lines
}

var nameParts = regexp.MustCompile(`[^./]*[./]|[^./]+`)

// pieces splits a text where a line may end: after a space or, in a word wider than room, after a dot or a slash, or failing that anywhere.
func pieces(text string, room int) (all []string) {
	for word := range strings.SplitAfterSeq(text, " ") {
		if Width(strings.TrimSuffix(word, " ")) <= room {
			all = append(all, word)
			continue
		}
		for _, part := range nameParts.FindAllString(word, -1) {
			all = append(all, strings.Split(ansi.Hardwrap(part, room, true), "\n")...)
		}
	}
	return all
}

// Steps shows where a sequence stands, as in "✓ start  ● shift  ○ promote".
// When that is too wide, only the current step keeps its name.
func Steps(names []string, current, width int) string {
	var long, short []string
	for i, name := range names {
		mark, label := theme.Dim.Render("○"), theme.Dim.Render(name)
		if i < current {
			mark, label = theme.Good.Render("✓"), name
		} else if i == current {
			mark = theme.Title.Render("● " + name)
			long, short = append(long, mark), append(short, mark)
			continue
		}
		long, short = append(long, mark+" "+label), append(short, mark)
	}
	for _, gap := range []string{"  ", " "} {
		if line := strings.Join(long, gap); Width(line) <= width {
			return line
		}
	}
	return strings.Join(short, " ")
}

// Window returns the first line to show so that line at is among height lines, moving as little from top as it can.
func Window(top, at, height, total int) int {
	return max(min(max(top, at-height+1), at, total-height), 0)
}

// Share divides room among wants. Those that fit get all that they want, and the others get equal parts of what is left.
// Any room to spare is left over.
func Share(wants []int, room int) []int {
	shares := make([]int, len(wants))
	for given := true; given; {
		given = false
		for i := range shares {
			if room > 0 && shares[i] < wants[i] {
				shares[i]++
				room--
				given = true
			}
		}
	}
	return shares
}
