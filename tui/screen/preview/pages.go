package preview

import (
	"slices"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/text"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// page is one tab of a step.
type page struct {
	lines textview.Text
	marks []mark
}

// mark is where an object begins on a page.
type mark struct {
	symbol, title string
	line          int
	isCRD         bool
}

// stepPage can take a second with the CRDs unfolded, so it is not for the screen's goroutine.
func stepPage(step *plan.Step, t tab, crds bool) *page {
	p := &page{}
	var nothing string
	switch t {
	case valuesTab:
		p.writeValues(step)
		nothing = "This component has no values. Manifests shows its objects."
	case patchesTab:
		p.writePatches(step)
		nothing = "No patches. Add them under `patches` in the config file."
	case manifestsTab:
		p.writeManifests(step, crds)
		nothing = "No manifests."
	default:
		p.writeDiff(step, crds)
		nothing = "No object changes."
	}
	p.lines = p.lines.Or(nothing)
	return p
}

func (p *page) writeValues(step *plan.Step) {
	for _, line := range step.ValueLines() {
		p.lines = append(p.lines, textview.Line{Kind: textview.YAML, Text: line.Text, Note: text.Line(line.Origin)})
	}
}

func (p *page) writePatches(step *plan.Step) {
	for _, patch := range step.PatchViews() {
		body := textview.Lines(textview.YAML, patch.Text)
		for _, hit := range patch.Hits {
			body.Say(textview.Marked, "→ %s", hit)
		}
		p.lines.Section(patch.At.String(), body)
	}
}

// add writes an object under its heading.
func (p *page) add(symbol string, ref object.Ref, heading string, body textview.Text) {
	p.lines.Paragraph(textview.Lines(textview.Heading, heading))
	title := text.Line(theme.Kind(ref.Kind) + " " + ref.Name)
	p.marks = append(p.marks, mark{symbol: symbol, title: title, line: len(p.lines) - 1, isCRD: ref.Kind == object.KindCRD})
	p.lines = append(p.lines, body...)
}

func folded() textview.Text {
	return textview.Lines(textview.Dim, "folded; press space to unfold CRDs")
}

// crdsLast puts them after the objects that there is more to read in.
func crdsLast[T any](items []T, kind func(T) string) []T {
	isCRD := func(item T) bool { return kind(item) == object.KindCRD }
	return append(slices.DeleteFunc(slices.Clone(items), isCRD), slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !isCRD(item) })...)
}

func (p *page) writeManifests(step *plan.Step, crds bool) {
	for _, o := range crdsLast(step.Rendered(), object.Object.GetKind) {
		body := folded()
		if crds || o.GetKind() != object.KindCRD {
			body = textview.Lines(textview.YAML, step.YAML(o))
		}
		p.add("·", object.RefOf(o), "# "+object.RefOf(o).String(), body)
	}
}

func (p *page) writeDiff(step *plan.Step, crds bool) {
	for _, change := range crdsLast(step.All(), func(c *plan.Change) string { return c.Ref.Kind }) {
		if change.Op == plan.None {
			continue
		}
		body := folded()
		if crds || change.Ref.Kind != object.KindCRD || !change.Op.Writes() {
			body = textview.Diff(step.Diff(change))
		}
		p.add(change.Op.Symbol(), change.Ref, change.Op.Symbol()+" "+change.Title(), body)
	}
	for _, hook := range step.Hooks() {
		p.add("»", object.RefOf(hook), "» "+object.RefOf(hook).String()+" (a hook that will run)", nil)
	}
}
