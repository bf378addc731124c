package main

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
)

// longestComment is under GitHub's limit of 65,536 characters, with room for the closing line and for whatever a script adds.
const longestComment = 60_000

// comment is a pull request comment that takes whole blocks for as long as they fit.
type comment struct {
	strings.Builder
	leftOut int
}

func (c *comment) add(block string) {
	if c.Len()+len(block) > longestComment {
		c.leftOut++
		return
	}
	c.WriteString(block)
}

// markdownOf writes only what changes: the problems and the components first, and then as many diffs as fit.
// Whatever comes from a chart, a config or a cluster goes in code, so it stays text.
func markdownOf(change *ops.Change) string {
	c := &comment{}
	c.add(fmt.Sprintf("### meshup %s on %s\n\n%s\n\n", change.Intent.Command, code(change.Cluster.Context), change.Summary()))

	problems := change.Plan.AllProblems().Grouped()
	for _, p := range slices.Concat(problems.Errors(), problems.Warnings()) {
		c.add(fenced("text", problem.List{p}.Report()))
	}

	writing := slices.DeleteFunc(slices.Clone(change.Plan.Steps), func(step *plan.Step) bool { return !step.Writes() })
	if len(writing) > 0 {
		c.add("| Component | Version | Change |\n| --- | --- | --- |\n")
	}
	for _, step := range writing {
		c.add(fmt.Sprintf("| %s | %s | %s |\n", cell(step.Name), cell(step.Version), cell(step.Headline())))
	}
	c.add("\n")
	for _, step := range writing {
		c.add(details(step))
	}

	if c.leftOut > 0 {
		fmt.Fprintf(&c.Builder, "\n%s did not fit in this comment. `meshup plan --diff` shows everything.\n", text.Count(c.leftOut, "part"))
	}
	return strings.TrimRight(c.String(), "\n")
}

// longestDiff keeps one large object from crowding out all the others.
const longestDiff = 6_000

// details folds a component's objects. A first install is only listed: none of its objects is a surprise.
func details(step *plan.Step) string {
	var body strings.Builder
	for _, change := range step.All() {
		if change.Op == plan.None {
			continue
		}
		fmt.Fprintf(&body, "# %s %s\n", change.Op, change.Title())
		if comesWithInstall(step, change) || folded(change) {
			continue
		}
		if diff := step.Diff(change); len(diff) <= longestDiff {
			body.WriteString(diff)
		} else {
			fmt.Fprintf(&body, "# its diff of %s is left out\n", text.Count(strings.Count(diff, "\n"), "line"))
		}
	}

	if body.Len() == 0 {
		return ""
	}
	name := html.EscapeString(text.Line(step.Name))
	return fmt.Sprintf("<details><summary><code>%s</code></summary>\n\n%s</details>\n\n", name, fenced("diff", body.String()))
}

var backticks = regexp.MustCompile("`+")

// fenceFor is a run of backticks that is longer than any in the text.
func fenceFor(content string, least int) string {
	for _, run := range backticks.FindAllString(content, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func fenced(language, content string) string {
	fence := fenceFor(content, 3)
	return fence + language + "\n" + strings.TrimRight(text.Clean(content), "\n") + "\n" + fence + "\n\n"
}

func code(content string) string {
	fence := fenceFor(content, 1)
	if len(fence) > 1 {
		return fence + " " + text.Line(content) + " " + fence
	}
	return fence + text.Line(content) + fence
}

// cell is code in a table, where a bar would end the cell even inside backticks.
func cell(content string) string {
	if content == "" {
		return ""
	}
	return strings.ReplaceAll(code(content), "|", `\|`)
}
