package preview

import (
	"fmt"
	"regexp"
	"strings"

	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// The list is a third of the screen, within these bounds.
const leastListWidth, mostListWidth = 30, 56

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	page := frame.Page{Cluster: s.known.cluster, Status: s.status(width - 1), Message: s.message, Board: &s.board}
	var under panel.Box
	if s.change != nil {
		page.Corner = theme.Title.Render(layout.Cut(text.Line(s.change.Title), width/2))
		s.checks.Refresh(textview.Checks(s.change.Checks))
		const frames = 8
		roomy := s.rows.Height(0)+len(s.change.Checks)+frames <= height
		under = panel.If(roomy && s.rows.Current() == summaryRow, &s.checksPanel)
	}
	if s.shown.step != nil && (s.shown.tab == diffTab || s.shown.tab == manifestsTab) {
		under = &s.objectsPanel
	}
	if step := s.shown.step; step != nil && width >= 110 {
		s.textPanel.Note = theme.Dim.Render(step.Headline())
	}
	onWholePlan := s.rows.Current() == summaryRow || s.rows.Current() == checksRow
	s.textPanel.Alarmed = s.problems.Err() != nil && onWholePlan
	listWidth := min(max(width/3, leastListWidth), mostListWidth, width/2)
	page.Panels = panel.Beside(panel.Column(&s.rowsPanel, under), listWidth, &s.textPanel)
	return page
}

func (s *Screen) status(width int) string {
	switch {
	case s.failure != nil:
		return theme.Bad.Bold(true).Render("✗ No plan could be made")
	case s.change == nil && len(s.known.names) == 0:
		return theme.Spinner() + " Reading the cluster…"
	case s.change == nil && len(s.known.steps) == len(s.known.names):
		return theme.Spinner() + " Running the checks…"
	case s.change == nil:
		return theme.Spinner() + fmt.Sprintf(" Planning, %d of %d", len(s.known.steps), len(s.known.names))
	}
	return theme.Bold.Render(fitSummary(s.change.Summary(), width))
}

// fitSummary gives up the count of what is unchanged, and then the wide separators, before the counts of warnings and problems are cut off.
func fitSummary(summary string, width int) string {
	if layout.Width(summary) > width {
		summary = unchangedCount.ReplaceAllString(summary, "")
	}
	if layout.Width(summary) > width {
		summary = strings.NewReplacer(" · ", ", ", " workloads to restart", " to restart", " workload to restart", " to restart").Replace(summary)
	}
	return summary
}

var unchangedCount = regexp.MustCompile(` · \d+ unchanged`)

func (s *Screen) rowsTable() table.Table[string] {
	return table.Table[string]{
		Columns: []table.Column{{Title: "  NAME", Fill: true, Min: 26}, {Title: "VERSION", Spare: 1}},
		Name:    func(row string) string { return row },
		Cells: func(row string) []string {
			symbol, version := theme.Mark("·"), ""
			switch step := s.known.steps[row]; {
			case step != nil:
				symbol, version = theme.Mark(step.Action.Symbol()), theme.Dim.Render(text.Line(step.Version))
			case row == summaryRow:
				symbol = "≡"
			case s.busy():
				symbol = theme.Spinner()
			case row == checksRow:
				symbol = theme.Mark(s.checksSymbol())
			}
			return []string{symbol + " " + text.Line(row), version}
		},
	}
}

func (s *Screen) checksSymbol() string {
	switch {
	case s.problems.Err() != nil:
		return "✗"
	case len(s.problems) > 0:
		return "!"
	}
	return "✓"
}

func objectsTable() table.Table[mark] {
	return table.Table[mark]{
		Columns: []table.Column{{Fill: true}},
		Name:    func(m mark) string { return m.title },
		Cells:   func(m mark) []string { return []string{theme.Mark(m.symbol) + " " + m.title} },
		Empty:   "None.",
	}
}
