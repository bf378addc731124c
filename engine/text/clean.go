// Package text makes text from the cluster safe to show: free of terminal
// control sequences, and free of secrets.
package text

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Clean returns s as valid UTF-8 that cannot move the cursor, change colours or
// reorder what is around it. Line breaks stay, and tabs become spaces.
func Clean(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return (r < ' ' || r > '~') && r != '\n' }) {
		return s
	}
	lines := strings.Split(strings.ToValidUTF8(s, "\uFFFD"), "\n")
	for i, line := range lines { // by line, so that an unfinished sequence swallows no more than its own
		lines[i] = strings.Map(printable, ansi.Strip(strings.ReplaceAll(line, "\t", "  ")))
	}
	return strings.Join(lines, "\n")
}

func printable(r rune) rune {
	if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
		return -1
	}
	return r
}

// Line is Clean for text that must stay on one line.
func Line(s string) string { return strings.ReplaceAll(Clean(strings.TrimSpace(s)), "\n", " ") }

// Count writes "1 node" or "3 nodes".
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "xy") || strings.HasSuffix(noun, "cy"):
		return fmt.Sprintf("%d %sies", n, strings.TrimSuffix(noun, "y"))
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
