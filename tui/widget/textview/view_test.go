package textview

import (
	"fmt"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
)

func search(v *View, text string) {
	v.Filter().Open()
	v.Filter().Type(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text)})
	v.Refilter()
}

func manifest(count int) (lines []Line) {
	for i := range count {
		lines = append(lines, Line{Kind: YAML, Text: fmt.Sprintf("    key%d: %s", i, strings.Repeat("word ", i%7*i%5*6))})
	}
	return lines
}

func TestWrappingKeepsEveryCharacter(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for _, line := range []Line{
		{Kind: YAML, Text: "      description: " + strings.Repeat("some words, ", 30), Note: "meshup"},
		{Kind: Good, Text: "+    caBundle: " + strings.Repeat("A", 300)},
		{Kind: YAML, Text: "名前: " + strings.Repeat("网格", 60)},
		{Kind: YAML, Text: strings.Repeat(" ", 60) + "- deep: --a-flag-with-hyphens=true # why"},
	} {
		for _, width := range []int{20, 42, 78} {
			drawn := Render([]Line{line}, width)
			assert.Equal(t, squeeze(line.Text+line.Note), squeeze(strings.Join(drawn, "")), "at %d", width)
			for _, row := range drawn {
				assert.LessOrEqual(t, ansi.StringWidth(row), width)
			}
		}
	}
}

func TestAMarkStaysBesideALongName(t *testing.T) {
	const name = "gameserverallocationpolicies.multicluster.agones.dev"
	for _, mark := range []string{"▸ + ", "▸ ~ ", "▸ ", "  - ", "  ~ ", "✗ ", "  │ "} {
		drawn := Render(Lines(Plain, mark+name), 44)
		assert.True(t, strings.HasPrefix(drawn[0], " "+mark+"gameserver"), "%q", drawn)
	}
}

func TestSearch(t *testing.T) {
	var v View
	v.Set(manifest(2000))
	shown := func() string { return strings.Join(v.View(60, 12, true), "\n") }
	assert.Contains(t, shown(), "key0:")
	search(&v, "KEY150")
	assert.Regexp(t, `key150:.*◀`, shown())
	assert.Contains(t, v.Position(), "1 of 11")
	v.jump(v.match - 1)
	assert.Regexp(t, `key1509:.*◀`, shown())
	search(&v, "(")
	assert.Contains(t, v.Position(), "no match")
}

// BenchmarkLongManifest is about the size of Istio's CRDs, unfolded.
func BenchmarkLongManifest(b *testing.B) {
	var v View
	lines := manifest(20_000)
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			v.Set(lines)
			v.View(100, 45, true)
		}
	})
	b.Run("scroll", func(b *testing.B) {
		for b.Loop() {
			v.Scroll(1)
			v.View(100, 45, true)
		}
	})
}
