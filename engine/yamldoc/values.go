package yamldoc

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"meshup/engine/problem"
)

var (
	// versionLike is a number such as 1.30, whose last zero only a version would have.
	versionLike = regexp.MustCompile(`^[1-9]\d*\.\d*[1-9]0+$`)
	// versionKey takes "tag" only as a word, to leave out percentage and stage.
	versionKey = regexp.MustCompile(`(?i:version|revision|tags?$|(^|[^a-z])tag)|Tag`)
)

// Values returns what the mapping at p means to Helm: YAML 1.1, float64
// numbers, nulls kept. A missing or empty one is an empty map. An unquoted
// version that would lose digits as a number is refused.
func (d *Doc) Values(p Path) (map[string]any, error) {
	n := d.node(p)
	if n == nil || isNull(n) {
		return map[string]any{}, nil
	}
	if n.Kind != yaml.MappingNode {
		return nil, d.wrongType(n, p, reflect.TypeFor[map[string]any]())
	}
	value, problems := d.helmValue(n, p)
	values, _ := value.(map[string]any)
	return values, problems.Err()
}

// helmValue hands the subtree to the reader that Helm uses.
func (d *Doc) helmValue(n *yaml.Node, p Path) (any, problem.List) {
	if problems := d.checkScalars(n, p, ""); len(problems) > 0 {
		return nil, problems.Unique()
	}
	var value any
	text, err := oneLine(n, false)
	if err == nil {
		err = helmyaml.Unmarshal([]byte(text), &value)
	}
	if err != nil { // The reader's own message quotes values.
		return nil, problem.List{d.problem(n, p, "Helm cannot read these values", "quote any key that is not plain text")}
	}
	return value, nil
}

// checkScalars finds what Helm would misread or refuse. key is the nearest mapping key above n.
func (d *Doc) checkScalars(n *yaml.Node, p Path, key string) problem.List {
	var problems problem.List
	n = resolve(n)
	for _, e := range entries(n) {
		if e.key != nil {
			key = e.name
			problems = append(problems, d.checkScalars(e.key, p.Child(e.name), "")...)
		}
		problems = append(problems, d.checkScalars(e.value, p.Child(e.name), key)...)
	}

	if n.Kind != yaml.ScalarNode || n.Tag == "!!str" {
		return problems
	}
	var value any
	var number float64
	switch {
	case n.Decode(&value) != nil:
		return problem.List{d.problem(n, p, "the value does not fit its !! tag", "remove the tag")}
	case n.Tag != "!!int" && n.Tag != "!!float" || n.Decode(&number) != nil:
	case math.IsInf(number, 0) || math.IsNaN(number):
		return problem.List{d.problem(n, p, "Helm values cannot hold an infinite or undefined number", "put it in quotes")}
	case n.Style&yaml.TaggedStyle != 0:
	case versionLike.MatchString(n.Value),
		versionKey.MatchString(key) && strconv.FormatFloat(number, 'f', -1, 64) != strings.TrimPrefix(n.Value, "+"):
		return problem.List{d.problem(n, p, "this unquoted number would lose digits, as version 1.30 would become 1.3",
			"put it in quotes; if it is a quantity, write it without the extra zeros")}
	}
	return nil
}
