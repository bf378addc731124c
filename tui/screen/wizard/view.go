package wizard

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// The widths of the columns. Options need theirs for their notes, so the stack and the file get one only with room to spare.
const (
	questionsWidth  = 90
	leastStackWidth = 26
	stackWidth      = 40
	leastFileWidth  = 30
)

// steps names the steps that have a question, which for Linkerd leaves out the revisions, and then the review.
func (s *Screen) steps() (names []string) {
	for _, step := range spec.Steps {
		if slices.ContainsFunc(s.interview.Questions(), func(q interview.Asked) bool { return q.Step == step }) {
			names = append(names, string(step))
		}
	}
	if !s.saveOnly {
		names = append(names, "Review")
	}
	return names
}

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	steps := s.steps()
	step := slices.Index(steps, string(s.field.asked.Step))
	page := frame.Page{
		Cluster: ops.Cluster{Context: s.survey.context}, Keys: s.keys(), Status: layout.Steps(steps, step, width),
		Corner: theme.Dim.Render(fmt.Sprintf("step %d of %d", step+1, len(steps))),
	}
	if s.importing {
		page.Message = theme.Spinner() + " Reading the releases, and working out which values to pin…"
	}
	if s.survey.look != nil {
		page.Cluster = s.survey.look.Cluster
	} else if s.survey.err != nil {
		page.Message = theme.Warn.Render("! no answer from the cluster; ctrl+r tries again")
	}
	page.Body = s.body(width, height)
	return page
}

func (s *Screen) body(width, height int) []string {
	spare := width - questionsWidth - layout.DividerWidth
	if fileWidth := spare - stackWidth - layout.DividerWidth; fileWidth >= leastFileWidth {
		rest := layout.Beside(s.stack(stackWidth), stackWidth, s.file(fileWidth), height)
		return layout.Beside(s.questions(questionsWidth, height), questionsWidth, rest, height)
	}
	if spare >= leastStackWidth {
		return layout.Beside(s.questions(questionsWidth, height), questionsWidth, s.stack(spare), height)
	}
	questions, stack := s.questions(width, height), s.stackInBrief(width)
	if room := height - len(stack); room >= len(questions) {
		return append(layout.Height(questions, room), stack...)
	}
	return questions
}

func (s *Screen) keys() []frame.Key {
	next := "review"
	switch {
	case !s.onLast():
		next = "next"
	case s.interview.Imports():
		next = "import"
	case s.saveOnly:
		next = "save"
	}
	keys := []frame.Key{{Name: "enter", Does: next}}
	switch s.field.asked.Kind {
	case spec.Multi:
		keys = append(keys, frame.Key{Name: "space", Does: "select"}, frame.Key{Name: "↑↓", Does: "move"}, frame.Key{Name: "ctrl+a", Does: "select all, or none", HelpOnly: true})
	case spec.Select:
		keys = append(keys, frame.Key{Name: "↑↓", Does: "choose"})
	case spec.Bool, spec.Toggle:
		keys = append(keys, frame.Key{Name: "←→ y n", Does: "choose"})
	}
	if s.index() > 0 || s.env.Returns() {
		keys = append(keys, frame.Key{Name: "esc", Does: "back"}, frame.Key{Name: "shift+tab", Does: "back", HelpOnly: true})
	}
	if !s.field.typed() {
		keys = append(keys, frame.Key{Name: "q", Does: "quit"})
	}
	return append(keys, frame.Key{Name: "ctrl+r", Does: "look at the cluster again", HelpOnly: true})
}

// questions draws the step: its other questions a line each, around the open one, which stays in sight.
func (s *Screen) questions(width, height int) (lines []string) {
	all, current := s.interview.Questions(), s.index()
	step := s.field.asked.Step
	if step == all[0].Step {
		lines = append(s.report(width), "")
	}
	titles := 0
	for _, q := range all {
		if q.Step == step {
			titles = max(titles, min(layout.Width(q.Title), width*2/3))
		}
	}
	var first, cursor, last int
	for i, q := range all {
		switch {
		case q.Step != step:
		case i < current:
			lines = append(lines, theme.Good.Render("✓ ")+layout.Fit(q.Title, titles)+"  "+theme.Accent.Render(spoken(q)))
		case i > current:
			lines = append(lines, theme.Dim.Render("  "+layout.Fit(q.Title, titles)+"  "+spoken(q)))
		default:
			if len(lines) > 0 && lines[len(lines)-1] != "" {
				lines = append(lines, "")
			}
			open, at := s.open(width)
			first, cursor, last = len(lines), len(lines)+at, len(lines)+len(open)-1
			lines = append(append(lines, open...), "")
		}
	}
	for _, line := range []int{last, first, cursor + min(last-cursor, 2), cursor} {
		s.top = layout.Window(s.top, line, height, len(lines))
	}
	return lines[s.top:]
}

// open draws the field with what there is to say about its answer, and returns the line of its cursor.
func (s *Screen) open(width int) (lines []string, cursor int) {
	if s.field.width != width {
		s.field = s.field.rebuilt(s.field.asked, s.field.answer(), width)
	}
	lines = strings.Split(s.field.View(), "\n")
	cursor = len(lines) - 1
	option, at := s.field.under()
	if at >= 0 {
		cursor = max(len(lines)-len(s.field.asked.Options)+at, 0)
	}
	if s.refusal != nil {
		return append(lines, textview.Render(textview.Problems(problem.From(s.refusal)), width)...), len(lines) - 1
	}
	if at >= 0 && !strings.Contains(lines[cursor], note(option)) { // its line was too short for it
		lines = append(lines, textview.Render(textview.Lines(textview.Plain, "\n  "+label(option)+": "+note(option)), width)...)
	}
	return lines, cursor
}

func (s *Screen) report(width int) []string {
	switch {
	case s.survey.err != nil:
		return textview.Render(textview.Problems(problem.From(s.survey.err)), width)
	case s.survey.look == nil:
		return []string{theme.Spinner() + " Looking at " + text.Line(cmp.Or(s.survey.context, "the cluster")) + "…", ""}
	}
	cluster, found := findings(s.survey.look, s.interview)
	lines := layout.Wrap(cluster, width-2, 0)
	lines[0] = theme.Good.Render("✓ ") + lines[0]
	return append(lines, textview.Render(textview.Lines(textview.Plain, "  "+found), width)...)
}

// findings says what the cluster is, and what it already has.
func findings(look *ops.Look, questions *interview.Interview) (cluster, found string) {
	cluster = "Kubernetes " + look.Cluster.Kubernetes
	if look.Cluster.Nodes > 0 {
		cluster += ", " + text.Count(look.Cluster.Nodes, "node")
	}
	cluster += ", " + cmp.Or(look.Cluster.Platform, "generic") + " platform"
	there := questions.Found()
	if look.Mesh != "" { // the mesh itself says more than its CRDs
		there = slices.Insert(slices.DeleteFunc(there, func(what string) bool { return strings.HasPrefix(what, look.Mesh) }), 0, look.Mesh)
	}
	if len(there) == 0 {
		return cluster, "No mesh or add-on is there yet."
	}
	return cluster, "Already there: " + strings.Join(there, ", ")
}

func (s *Screen) stack(width int) []string {
	lines := textview.Lines(textview.Heading, "Your stack")
	for _, line := range s.interview.Stack() {
		kind := textview.Plain
		if strings.HasPrefix(line, " ") {
			kind = textview.Dim
		}
		lines = append(lines, textview.Lines(kind, line)...)
	}
	if len(lines) == 1 {
		lines = append(lines, textview.Line{Kind: textview.Dim, Text: "Nothing yet"})
	}
	return textview.Render(lines, width)
}

// stackInBrief is the stack as a paragraph, to stand beneath the questions.
func (s *Screen) stackInBrief(width int) []string {
	brief := cmp.Or(strings.Join(strings.Fields(text.Line(strings.Join(s.interview.Stack(), " · "))), " "), "Nothing yet")
	return append([]string{layout.Rule(theme.Bold.Render("Your stack"), "", width)}, layout.Wrap(brief, width, 0)...)
}

func (s *Screen) file(width int) []string {
	cfg := s.interview.Config()
	var view textview.View
	view.Set(append(textview.Lines(textview.Heading, filepath.Base(cfg.Path)), textview.Lines(textview.YAML, string(cfg.Doc.Bytes()))...))
	return view.View(width, maxFileLines)
}

// maxFileLines is more than a terminal shows, and keeps a long file from being highlighted whole.
const maxFileLines = 120
