package yamldoc

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"meshup/engine/problem"
)

// A document past any of these limits is refused.
const (
	// MaxFileSize is the most bytes that a file may hold.
	MaxFileSize = 4 << 20
	// MaxDepth is how deep mappings and lists may nest, through aliases too.
	MaxDepth = 100
	// MaxAliasExpansion is how many bytes a file's aliases may stand for together.
	MaxAliasExpansion = 4 << 20
)

// nodeCost is what a node adds to its text when aliases are measured, so that empty ones count.
const nodeCost = 16

var (
	// lineBreak matches what the parser counts as the end of a line.
	lineBreak    = regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]")
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	tabIndent    = regexp.MustCompile(`^[ -]*\t`)
)

// Parse reads one YAML or JSON document. An empty file is an empty mapping.
func Parse(name string, data []byte) (*Doc, error) {
	text, err := decodeText(name, data)
	if err != nil {
		return nil, err
	}
	return parse(name, string(text))
}

func unparsed(name, text string) *Doc {
	d := &Doc{name: name, text: text, lines: []int{0}, root: &yaml.Node{Kind: yaml.MappingNode}}
	for _, match := range lineBreak.FindAllStringIndex(text, -1) {
		d.lines = append(d.lines, match[1])
	}
	return d
}

func parse(name, text string) (*Doc, error) {
	d := unparsed(name, text)
	roots, err := documents(text)
	if err != nil {
		return nil, d.syntaxProblem(err)
	}
	for i, root := range roots {
		switch {
		case isNull(root):
		case i == 0:
			d.root = root
		default:
			return nil, d.problem(root, nil, "a second YAML document starts here, and only the first would be read",
				"merge the two by removing the --- between them, or use two files")
		}
	}

	budget := MaxAliasExpansion
	if err := d.checkLimits(d.root, nil, 0, &budget); err != nil {
		return nil, err
	}
	if err := d.checkKeys(d.root, nil).Err(); err != nil {
		return nil, err
	}
	return d, nil
}

func documents(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// syntaxProblem words a parser error without any of the file's text. The parser
// names the line where the enclosing block began, or none, so the line at fault
// is found as the shortest beginning of the file that fails the same way.
func (d *Doc) syntaxProblem(err error) problem.Problem {
	line := sort.Search(len(d.lines)-1, func(i int) bool {
		_, early := documents(d.text[:d.lines[i+1]])
		return early != nil && early.Error() == err.Error()
	})
	lineEnd := len(d.text)
	if line+1 < len(d.lines) {
		lineEnd = d.lines[line+1]
	}

	p := problem.Problem{
		At:    problem.Position{File: d.name, Line: line + 1},
		Cause: "not valid YAML: " + parserPrefix.ReplaceAllString(err.Error(), ""),
		Next:  "check the indentation, quotes and brackets here, and quote text that holds punctuation",
	}
	switch {
	case strings.Contains(p.Cause, "unknown anchor"):
		p.Cause = "an alias names an anchor that is not defined above it"
		p.Next = "define the anchor, or quote text that starts with *"
	case strings.Contains(p.Cause, "max depth"):
		p.Cause, p.Next = tooDeep, "flatten the structure"
	case strings.HasPrefix(d.text[d.lines[line]:], "```"):
		p.Cause, p.Next = "this line is a Markdown fence, not YAML", "delete it, and the one that closes it"
	case strings.Contains(d.text[:lineEnd], ":\u00a0"):
		p.Cause = "a colon here or above is followed by a no-break space, as in text copied from a web page"
		p.Next = "replace it with an ordinary space"
	case tabIndent.MatchString(d.text[d.lines[line]:]):
		p.Cause = "this line is indented with a tab, which YAML does not allow"
		p.Next = "indent with spaces"
	}
	return p
}

var tooDeep = fmt.Sprintf("nested deeper than the limit of %d levels", MaxDepth)

// checkLimits walks the document as expanded. via is the outermost alias being followed.
func (d *Doc) checkLimits(n, via *yaml.Node, depth int, budget *int) error {
	if depth > MaxDepth {
		return d.problem(n, nil, tooDeep, "flatten the structure, and check that no anchor contains its own alias")
	}
	if via == nil && n.Kind == yaml.AliasNode {
		via = n
	}

	n = resolve(n)
	if via != nil {
		*budget -= nodeCost + len(n.Value)
		if *budget < 0 {
			return d.problem(via, nil, fmt.Sprintf("aliases expand past the limit of %d MiB", MaxAliasExpansion>>20), "use fewer aliases of aliases")
		}
	}

	for _, child := range n.Content {
		if err := d.checkLimits(child, via, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func (d *Doc) checkKeys(n *yaml.Node, p Path) problem.List {
	var problems problem.List
	firstLine := map[string]int{}
	for _, e := range written(n) {
		line, repeated := firstLine[e.name]
		switch {
		case e.key != nil && resolve(e.key).Kind != yaml.ScalarNode:
			problems = append(problems, d.problem(e.key, p, "a key must be text, not a mapping or a list", "quote text that starts with {{ or ["))
		case repeated:
			problems = append(problems, d.problem(e.key, p.Child(e.name), fmt.Sprintf("duplicate key, first set on line %d", line), "keep one of the two"))
		case e.merges() && len(mergeSources(e.value)) == 0:
			problems = append(problems, d.problem(e.key, p, "<< merges only a mapping or a list of mappings", "point it at a mapping's anchor"))
		}
		firstLine[e.name] = e.head().Line
		if len(e.value.Content) > 0 {
			problems = append(problems, d.checkKeys(e.value, p.Child(e.name))...)
		}
	}
	return problems
}

// CheckStream holds a stream of documents, which another parser is to read, to the syntax and limits of Parse.
func CheckStream(text string) error {
	d := unparsed("", text)
	roots, err := documents(text)
	if err != nil {
		return d.syntaxProblem(err)
	}

	budget := MaxAliasExpansion
	for _, root := range roots {
		if err := d.checkLimits(root, nil, 0, &budget); err != nil {
			return err
		}
	}
	return nil
}
