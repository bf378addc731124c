package preview

import (
	"fmt"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/widget/textview"
)

type lines = []textview.Line

func say(kind textview.Kind, format string, args ...any) lines {
	return textview.Lines(kind, fmt.Sprintf(format, args...))
}

// section adds a block to a page, with an empty line before it.
func section(page lines, blocks ...lines) lines {
	if len(page) > 0 {
		page = append(page, textview.Line{})
	}
	return append(page, slices.Concat(blocks...)...)
}

func orElse(page lines, nothing string) lines {
	if len(page) == 0 {
		return textview.Lines(textview.Dim, nothing)
	}
	return page
}

// stepPage writes one tab of a step. With its CRDs that can take a second, so it is not for the screen's goroutine.
func stepPage(step *plan.Step, t tab, crds bool) lines {
	switch t {
	case valuesTab:
		return orElse(valuesPage(step), "This component has no values. Manifests shows its objects.")
	case patchesTab:
		return orElse(patchesPage(step), "No patches. Add them under `patches` in the config file.")
	case manifestsTab:
		return orElse(manifestsPage(step, crds), "No manifests.")
	}
	return orElse(diffPage(step, crds), "No object changes.")
}

func valuesPage(step *plan.Step) (page lines) {
	for _, line := range step.ValueLines() {
		page = append(page, textview.Line{Kind: textview.YAML, Text: line.Text, Note: text.Line(line.Origin)})
	}
	return page
}

func patchesPage(step *plan.Step) (page lines) {
	for _, patch := range step.PatchViews() {
		page = section(page, say(textview.Heading, "%s", patch.At), textview.Lines(textview.YAML, patch.Text))
		for _, hit := range patch.Hits {
			page = append(page, say(textview.Good, "→ %s", hit)...)
		}
	}
	return page
}

func foldedNote(count int) lines {
	return say(textview.Dim, "%s folded; c unfolds", text.Count(count, "CRD"))
}

func manifestsPage(step *plan.Step, crds bool) (page lines) {
	var folded lines
	for _, o := range step.Rendered() {
		if o.GetKind() == object.KindCRD && !crds {
			folded = append(folded, say(textview.Plain, "▸ %s", o.GetName())...)
			continue
		}
		page = section(page, say(textview.Heading, "# %s", object.RefOf(o)), textview.Lines(textview.YAML, step.YAML(o)))
	}
	if len(folded) == 0 {
		return page
	}
	return section(slices.Concat(foldedNote(len(folded)), folded), page)
}

func diffPage(step *plan.Step, crds bool) (page lines) {
	var folded lines
	for _, change := range step.All() {
		switch {
		case change.Op == plan.None:
		case change.Ref.Kind == object.KindCRD && change.Op.Writes() && !crds:
			folded = append(folded, say(textview.Plain, "%s %s", change.Op.Symbol(), strings.TrimPrefix(change.Title(), object.KindCRD+" "))...)
		default:
			page = section(page, say(textview.Heading, "%s %s", change.Op.Symbol(), change.Title()), hunks(step.Diff(change)))
		}
	}
	for _, hook := range step.Hooks() {
		page = section(page, say(textview.Heading, "» %s (a hook that will run)", object.RefOf(hook)))
	}
	if len(folded) == 0 {
		return page
	}
	return section(slices.Concat(foldedNote(len(folded)), folded), page)
}

func hunks(diff string) lines {
	page := textview.Lines(textview.Plain, diff)
	for i, line := range page {
		switch {
		case strings.HasPrefix(line.Text, "+"):
			page[i].Kind = textview.Good
		case strings.HasPrefix(line.Text, "-"):
			page[i].Kind = textview.Bad
		case strings.HasPrefix(line.Text, "@@"):
			page[i].Kind = textview.Dim
		}
	}
	return page
}

func checksPage(problems problem.List) lines {
	if len(problems) == 0 {
		return say(textview.Good, "✓ Every check passed.")
	}
	return textview.Problems(problems)
}

// overviewPage is the whole of a change on one page: its warnings, what it writes, what it restarts and what follows.
func overviewPage(change *ops.Change, problems problem.List) lines {
	page := textview.Problems(problems)
	var writes lines
	for _, step := range change.Plan.Steps {
		if step.Writes() {
			writes = append(writes, say(textview.Plain, "  %s %s: %s", step.Action.Symbol(), step.Name, step.Headline())...)
		}
	}
	if len(writes) > 0 {
		page = section(page, say(textview.Heading, "Writes"), writes)
	}
	batches := change.Restarts()
	for i, batch := range batches {
		page = section(page, say(textview.Heading, "Restarts, batch %d of %d", i+1, len(batches)))
		for _, w := range batch {
			page = append(page, textview.Line{Text: "  " + text.Line(w.Row()), Note: text.Line(w.Describe())})
		}
	}
	if later := change.Later(); len(later) > 0 {
		page = section(page, say(textview.Heading, "Later phases, which follow without asking again"))
		for _, phase := range later {
			page = append(page, say(textview.Plain, "  → %s", phase)...)
		}
	}
	if exceptions := change.Exceptions().Lines(); len(exceptions) > 0 {
		page = section(page, say(textview.Heading, "Exceptions"))
		for _, line := range exceptions {
			page = append(page, say(textview.Warn, "  %s", line)...)
		}
	}
	return orElse(page, "Nothing to write, and nothing to restart.")
}
