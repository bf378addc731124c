package logpane

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/tui/widget/keys"
)

func press(p *Pane, letters string) {
	for _, r := range letters {
		pressed := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}
		if p.Filter().Typing() {
			p.Filter().Type(pressed)
		} else if action, found := keys.Find(p.Actions(), pressed); found {
			action.Run(pressed)
		}
	}
}

func fill(b *Buffer, from, to int) {
	for i := from; i < to; i++ {
		b.Add(Line{Source: "pod", Text: fmt.Sprintf("line %d", i)})
	}
}

func TestHostileLinesLeaveTheScreenIntact(t *testing.T) {
	for name, hostile := range map[string]string{
		"escapes":  "\x1b[2J\x1b]0;title\x07\x1b[?1049l\u009b31m",
		"controls": "a\rb\nc\td\x00\x08\u202e",
		"not UTF8": "\xff\xfe\xc3(",
		"megabyte": strings.Repeat("x", 1<<20),
		"wide":     strings.Repeat("网格👩‍👩‍👧", 500),
	} {
		t.Run(name, func(t *testing.T) {
			var p Pane
			p.Show(&Buffer{})
			p.buffer.Add(Line{Source: hostile[:min(len(hostile), 100)], Text: hostile})
			assert.LessOrEqual(t, len(p.buffer.lines[0].Text), MaxLineBytes+len("…"))
			for _, width := range []int{1, 9, 78, 198, 78} {
				press(&p, "w")
				lines := p.View(width, 10, true)
				require.NotEmpty(t, lines)
				assert.LessOrEqual(t, len(lines), 10)
				for _, line := range lines {
					assert.LessOrEqual(t, ansi.StringWidth(line), width)
					assert.True(t, utf8.ValidString(line) && !strings.ContainsFunc(line, unicode.IsControl), "%q", line)
				}
			}
		})
	}
}

func TestPodsAreNamedInFullOnlyWhereThereIsRoom(t *testing.T) {
	var p Pane
	p.Show(&Buffer{})
	p.buffer.Add(Line{Source: "checkout-744986c578-rwxrt istio-proxy", Text: "up"})
	p.buffer.Add(Line{Source: "db-0 postgres", Text: "up"})
	assert.Equal(t, []string{" rwxrt istio-proxy  up", " db-0 postgres      up"}, p.View(78, 2, true))
	assert.Equal(t, " checkout-744986c578-rwxrt istio-proxy  up", p.View(198, 2, true)[0])
}

func TestAFloodDoesNotMoveWhatIsBeingRead(t *testing.T) {
	var p Pane
	var b Buffer
	p.Show(&b)
	fill(&b, 0, 100)
	assert.Equal(t, []string{" pod  line 98", " pod  line 99"}, p.View(40, 2, true))
	p.Scroll(-10)
	fill(&b, 100, 50_000)
	assert.Len(t, b.lines, MaxLines)
	assert.Equal(t, []string{" pod  line 88", " pod  line 89"}, p.View(40, 2, true))
	press(&p, "g")
	assert.Equal(t, []string{" pod  line 0", " pod  line 1"}, p.View(40, 2, true))
	press(&p, "f")
	assert.Equal(t, []string{" pod  line 49998", " pod  line 49999"}, p.View(40, 2, true))
	p.Filter().Open()
	press(&p, "LINE 4812")
	assert.Equal(t, []string{" pod  line 48128", " pod  line 48129"}, p.View(40, 2, true))
	press(&p, "x")
	assert.Equal(t, []string{" No line matches the filter."}, p.View(40, 2, true))
}
