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
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

const (
	stepsWidth = 27
	// From roomyFrom columns and tallFrom lines on, the cost and the file have panels. From wideFrom those have a column of their own.
	roomyFrom, tallFrom, wideFrom = 100, 28, 170
)

func (s *Screen) makePanels() {
	s.steps = table.Table[spec.Step]{
		Columns: []table.Column{{}, {Fill: true, Right: true}}, Cells: s.stepCells, Name: func(step spec.Step) string { return string(step) },
	}
	s.lines = table.Table[line]{
		Columns: []table.Column{{Max: 30}, {Fill: true, Min: 12}}, Cells: s.lineCells, Look: s.lineLook, Name: line.name, Words: line.words,
	}
	s.stepsPanel, s.linesPanel = panel.Panel{Title: "Steps", Content: &s.steps}, panel.Panel{Content: &s.lines}
	s.troublePanel = panel.Panel{Title: "No connection", Content: &s.trouble, Alarmed: true}
	s.aboutPanel = panel.Panel{Content: &s.about, Least: 7}
	s.costPanel = panel.Panel{Title: "What its pods request", Content: &s.cost}
	s.answersPanel = panel.Panel{Title: "All your answers", Content: &s.answers}
	s.stackPanel = panel.Panel{Title: "Your stack", Content: &s.stack}
	s.filePanel = panel.Panel{Content: &s.file}
	s.board.Focus = &s.linesPanel
}

func (s *Screen) clusterHeader() ops.Cluster {
	if s.survey.look != nil {
		return s.survey.look.Cluster
	}
	return ops.Cluster{Context: text.Line(s.survey.context)}
}

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	if compact := height < tallFrom; compact != s.compact {
		s.compact = compact
		s.layOut()
	}
	s.fillPanels()
	page := frame.Page{
		Cluster: s.clusterHeader(), Status: s.status(), Board: &s.board, Panels: s.arrange(width),
		Corner: theme.Dim.Render(fmt.Sprintf("step %d of %d", s.stepIndex()+1, len(s.steps.Rows()))),
	}
	if s.refusal != nil {
		page.Message = frame.Refusal(s.refusal)
	}
	return page
}

func (s *Screen) arrange(width int) panel.Box {
	// Why the cluster does not answer is told on the first step, in place of the explanation.
	explanation := &s.aboutPanel
	if s.survey.err != nil && s.stepIndex() == 0 {
		explanation = &s.troublePanel
	}
	left := panel.Column(&s.stepsPanel, &s.stackPanel)
	s.aboutPanel.Modest = s.compact
	if width < roomyFrom || s.compact {
		return panel.Beside(left, min(stepsWidth, width/3+1), panel.Column(&s.linesPanel, explanation))
	}

	leftWidth := max(stepsWidth+3, width/6)
	rest := width - leftWidth
	if width < wideFrom {
		return panel.Beside(left, leftWidth, panel.Column(&s.linesPanel, panel.Beside(panel.Column(explanation, &s.costPanel), rest*6/11, &s.filePanel)))
	}
	s.answers.Refresh(s.allAnswers())
	middle := panel.Column(&s.linesPanel, explanation, panel.If(s.step != spec.StepSettings, &s.answersPanel))
	return panel.Beside(left, leftWidth, panel.Beside(middle, rest*3/5, panel.Column(&s.costPanel, &s.filePanel)))
}

func (s *Screen) status() string {
	switch {
	case s.importing:
		return theme.Spinner() + " Reading the releases, and working out which values to pin…"
	case s.survey.err != nil:
		return theme.Warn.Render("! The cluster does not answer. You can go on and save the file, or press r to try again.")
	case s.survey.look == nil:
		return theme.Spinner() + " Looking at " + cmp.Or(s.clusterHeader().Context, "the cluster") + "…"
	}
	_, found := findings(s.survey.look, s.interview)
	return theme.Mark("✓") + " " + found + theme.Dim.Render(" Nothing changes until you apply.")
}

func (s *Screen) fillPanels() {
	s.linesPanel.Title, s.linesPanel.Note = string(s.step), ""
	if s.step == spec.StepSettings {
		s.linesPanel.Note = theme.Dim.Render("/ searches")
	}
	// The explanation has each add-on's summary, so the list can do without them where they would all be cut short.
	s.lines.Columns[1] = table.Column{Fill: true, Min: 12}
	if s.step == spec.StepAddons {
		s.lines.Columns[1] = table.Column{Fill: true, Min: 48, Spare: 1}
	}
	current := s.lines.Current()
	s.aboutPanel.Title = cmp.Or(current.title, "About")
	s.about.Refresh(explain(current))
	s.trouble.Refresh(textview.Problems(problem.From(s.survey.err)))
	s.cost.Refresh(s.price.itemised().Or("Nothing is known yet."))

	s.stackPanel.Note = ""
	if s.price.pending {
		s.stackPanel.Note = theme.Spinner()
	}
	s.stack.Refresh(s.stackLines())

	cfg := s.interview.Config()
	s.filePanel.Title = text.Line(filepath.Base(cfg.Path))
	s.file.Refresh(textview.Lines(textview.YAML, string(cfg.Doc.Bytes())))
}

// explain says what the choice under the cursor means.
func explain(l line) (lines textview.Text) {
	if l.kind == onward {
		return textview.Lines(textview.Plain, "Most installs leave all of these alone. To change one, move to it and press enter, or press / to search.")
	}
	if l.option.Unavailable != "" {
		lines.Say(textview.Bad, "✗ It cannot be chosen: %s.", l.option.Unavailable)
	}
	if l.option.Note != "" {
		lines.Say(textview.Strong, "%s", l.option.Note)
	}
	lines.Say(textview.Plain, "%s", l.option.About)

	general := textview.Plain
	if l.option.About != "" {
		general = textview.Dim
	}
	lines.Say(general, "%s", strings.TrimSpace(l.question.Help+" "+l.question.About))
	if l.kind == setting {
		key, _, _ := strings.Cut(l.question.Key, "/")
		lines.Say(textview.Dim, "In the file: %s", key)
	}
	return lines
}

// allAnswers lists every step's, and of the settings those that the user has changed.
func (s *Screen) allAnswers() (lines textview.Text) {
	for _, step := range s.stepNames() {
		var answers textview.Text
		for _, q := range s.questionsOf(step) {
			if step != spec.StepSettings || q.Changed() {
				answers.Field(titleOf(q), spoken(q))
			}
		}
		lines.Section(string(step), answers)
	}
	return lines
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
	return cluster, "Already there: " + strings.Join(there, ", ") + "."
}

func (s *Screen) stackLines() textview.Text {
	if s.interview.Imports() {
		return textview.Lines(textview.Dim, "Whatever the cluster runs now.")
	}
	var parts textview.Text
	for _, part := range s.interview.Stack() {
		if strings.HasPrefix(part, " ") {
			parts.Say(textview.Dim, "%s", part)
		} else {
			parts.Say(textview.Plain, "%s", part)
		}
	}
	lines := s.price.totals()
	lines.Paragraph(parts.Or("Nothing yet."))
	return lines
}
