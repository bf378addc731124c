package yamldoc

import (
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// readableBlock is text that a | block holds with no indentation or keep indicator.
	readableBlock = regexp.MustCompile(`^\S.*(\n+.+)*\n?$`)
	// oldBool is text to this parser, but true or false to Helm's.
	oldBool = regexp.MustCompile(`^([yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$`)
	// documentMarker may not appear inside another document.
	documentMarker = regexp.MustCompile(`(?m)^(%.*\n|(---|\.\.\.)([ \t]*\n|[ \t]+|\z))`)
	lineStart      = regexp.MustCompile(`(?m)^(.)`)
)

// fragment is a value on its way into a document.
type fragment struct {
	node *yaml.Node
	// text is how the value was written, if it comes from a Doc.
	text string
}

func newFragment(value any) (fragment, error) {
	if doc, ok := value.(*Doc); ok {
		f := fragment{node: expand(doc.root)}
		if isBlock(doc.root) {
			text := strings.ReplaceAll(doc.text, "\r\n", "\n")
			f.text = strings.Trim(documentMarker.ReplaceAllString(text, ""), "\n")
		}
		return f, nil
	}
	// Flow style carries any string unharmed; restyle then picks the look.
	var holder yaml.Node
	if err := holder.Encode(struct {
		Value any `yaml:"value,flow"`
	}{value}); err != nil {
		return fragment{}, errors.New("the value cannot be written as YAML")
	}
	walk(holder.Content[1], restyle)
	return fragment{node: holder.Content[1]}, nil
}

func restyle(n *yaml.Node) {
	switch {
	case n.Kind != yaml.ScalarNode:
		n.Style = 0
	case n.Tag == "!!merge":
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	case strings.ContainsAny(n.Value, "\r\u0085\u2028\u2029"):
		n.Style = yaml.DoubleQuotedStyle
	case strings.Contains(n.Value, "\n") && readableBlock.MatchString(n.Value):
		n.Style = yaml.LiteralStyle
	case n.Style == yaml.SingleQuotedStyle:
		n.Style = 0
	}
}

// under returns the fragment inside new parents. Key 0 starts a list.
func (f fragment) under(p Path) fragment {
	for i := len(p) - 1; i >= 0; i-- {
		f = f.within(p[i], p[i] == "0")
	}
	return f
}

// within returns a list or a mapping whose only entry is the fragment.
func (f fragment) within(name string, list bool) fragment {
	parent := fragment{node: &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{f.node}}}
	if list {
		if f.text != "" {
			parent.text = "- " + indent(f.text, 2)[2:]
		}
		return parent
	}
	key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}
	if oldBool.MatchString(name) || name == "<<" || lineBreak.MatchString(name) {
		key.Style = yaml.DoubleQuotedStyle
	}
	parent.node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, f.node}}
	if keyText, err := oneLine(key, false); err == nil && f.text != "" {
		parent.text = keyText + ":\n" + indent(f.text, 2)
	}
	return parent
}

// block is the fragment's text at column 0, without the last line break.
func (f fragment) block() (string, error) {
	if f.text != "" {
		return f.text, nil
	}
	return encode(f.node)
}

func encode(n *yaml.Node) (string, error) {
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(n), encoder.Close())
	return strings.TrimSuffix(b.String(), "\n"), err
}

// oneLine writes n so that it may stand inside brackets, as JSON if asked.
func oneLine(n *yaml.Node, json bool) (string, error) {
	n = expand(n)
	walk(n, func(n *yaml.Node) {
		n.HeadComment, n.LineComment, n.FootComment = "", "", ""
		if n.Tag == "!!timestamp" && strings.Contains(n.Value, ":") {
			n.Tag = "!!str"
		}
		if n.Tag == "!!str" && json || lineBreak.MatchString(n.Value) {
			n.Style = yaml.DoubleQuotedStyle
		}
	})
	text, err := encode(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{n}})
	return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), err
}

// expand returns a deep copy that stands alone: no aliases, no anchors, nulls spelled out.
func expand(n *yaml.Node) *yaml.Node {
	out := *resolve(n)
	out.Anchor, out.Content = "", nil
	for _, child := range resolve(n).Content {
		out.Content = append(out.Content, expand(child))
	}
	switch {
	case isNull(&out):
		out.Value = "null"
	case out.Tag == "!!merge":
		out.Tag = ""
	case out.Style&yaml.FoldedStyle != 0:
		out.Style = out.Style&^yaml.FoldedStyle | yaml.DoubleQuotedStyle
	}
	return &out
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

func indent(text string, by int) string {
	return lineStart.ReplaceAllString(text, strings.Repeat(" ", by)+"$1")
}
