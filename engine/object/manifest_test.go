package object

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnyTextReadsBackAsItWasWritten(t *testing.T) {
	pieces := []string{"\t", " ", "\n", "\n", "\r", "foo", "---", "...", "#", ": ", "- ", "|", "<<", "=", "yes", "~", "1_0", "0x1", "1e3", "1:20",
		"2001-01-01", "\u0085", "\u2028", "\ufeff", "\x00", "é", "'", `"`}
	random := rand.New(rand.NewPCG(1, 1))
	texts := []string{"\tfoo\nbar\n"}
	for range 3000 {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		texts = append(texts, text.String())
	}

	for _, text := range texts {
		o := New(ConfigMap("shop", "texts"), map[string]any{
			"data": map[string]any{text: "key"}, "list": []any{text, []any{text}, map[string]any{"a": text}}, "z": text,
		})
		read, err := Parse([]byte(Manifest([]Object{o, o}) + "\n---\n"))
		require.NoError(t, err, "%q", text)
		require.Equal(t, []Object{o, o}, read, "%q", text)
	}
}
