package values

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"meshup/engine/helm"
	"meshup/engine/problem"
	"meshup/engine/yamldoc"
)

var quotesValue = regexp.MustCompile(`^['"]|^(minimum|maximum|exclusive|multipleOf)`)

// Locate ties each value that a chart's schema refuses to the line that set it.
func (m *Merged) Locate(refused helm.SchemaError, chart *helm.Chart) problem.List {
	var problems problem.List
	for _, violation := range refused {
		layer, _ := m.SetBy(violation.Path)
		// The validator quotes a text that has the wrong form, and gives a number that is out of range.
		if quotesValue.MatchString(violation.Reason) && m.holdsSecretAt(violation.Path) {
			violation.Reason = "the secret does not have the form that the chart's values.schema.json asks for"
		}
		p := problem.Problem{
			At: layer.At(violation.Path), Object: "value " + yamldoc.Path(violation.Path).String(),
			Cause: fmt.Sprintf("chart %s %s refuses it: %s", chart.Name, chart.Version, violation.Reason), Next: "correct it",
		}
		if violation.Unknown {
			p.Cause = fmt.Sprintf("chart %s %s has no such key", chart.Name, chart.Version)
			p.Next = suggest(violation.Path, chart)
		}
		problems = append(problems, p)
	}
	return problems
}

// UnknownKeys warns of the user's top-level keys that the chart would silently ignore.
func (m *Merged) UnknownKeys(chart *helm.Chart) problem.List {
	var problems problem.List
	var known []string
	for _, layer := range m.layers {
		if layer.Doc == nil {
			continue
		}
		if known == nil {
			known = chart.TopLevelKeys()
		}
		for _, key := range slices.Sorted(maps.Keys(layer.Values)) {
			if !slices.Contains(known, key) {
				problems = append(problems, problem.Problem{
					Warning: true, At: layer.At([]string{key}), Object: "value " + key,
					Cause: fmt.Sprintf("chart %s %s does not know this key, so it probably has no effect", chart.Name, chart.Version),
					Next:  suggest([]string{key}, chart),
				})
			}
		}
	}
	return problems
}

func suggest(path []string, chart *helm.Chart) string {
	parent, key := path[:len(path)-1], path[len(path)-1]
	siblings := chart.TopLevelKeys()
	if len(parent) > 0 {
		defaults, _ := at(chart.Defaults(), parent)
		fields, _ := defaults.(map[string]any)
		siblings = slices.Collect(maps.Keys(fields))
	}
	if near := problem.Nearest(key, siblings); near != "" && near != key {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "remove it, or look it up with `helm show values`"
}
