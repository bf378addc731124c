package theme

import (
	"strings"

	"github.com/alecthomas/chroma/v2"
	"github.com/charmbracelet/lipgloss"
)

// yamlLine reads one line at a time, so that only the lines on screen cost anything.
// chroma's own YAML lexer needs whole documents, and comes in a package that loads every language at start-up.
var yamlLine = chroma.MustNewLexer(&chroma.Config{Name: "YAML line"}, func() chroma.Rules {
	return chroma.Rules{
		"root": {
			{Pattern: `\s+|-(?=\s|$)`, Type: chroma.Text},
			{Pattern: `#.*`, Type: chroma.Comment},
			{Pattern: `([\w./-]+|"[^"]*")(:)(?=\s|$)`, Type: chroma.ByGroups(chroma.NameTag, chroma.Text), Mutator: chroma.Push("value")},
			chroma.Include("value"),
		},
		"value": {
			{Pattern: `\s+`, Type: chroma.Text},
			{Pattern: `#.*`, Type: chroma.Comment},
			{Pattern: `(true|false|null|-?\d+(\.\d+)?)$`, Type: chroma.Literal},
			{Pattern: `([|>][+-]?|\{\}|\[\])$`, Type: chroma.Comment},
			{Pattern: `.+`, Type: chroma.Text},
		},
	}
})

var tokenStyles = map[chroma.TokenType]lipgloss.Style{chroma.NameTag: Accent, chroma.Literal: Value, chroma.Comment: Dim}

// YAML highlights one line.
func YAML(line string) string {
	tokens, err := chroma.Tokenise(yamlLine, nil, line)
	if err != nil {
		return line
	}
	var b strings.Builder
	for _, token := range tokens {
		if style, styled := tokenStyles[token.Type]; styled {
			token.Value = style.Render(token.Value)
		}
		b.WriteString(token.Value)
	}
	return b.String()
}
