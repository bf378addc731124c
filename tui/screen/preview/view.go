package preview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"

	"meshup/engine/plan"
	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/table"
	"meshup/tui/widget/theme"
)

// headlinesFrom is the width from which the list has room to say what each step does.
const headlinesFrom = 150

// overviewWidth keeps a restart and its move on one line.
const overviewWidth = 52

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	page := frame.Page{Cluster: s.known.cluster, Status: s.status(width), Keys: s.keys(), Message: cmp.Or(s.message, s.text.Prompt(), s.reminder())}
	if s.change != nil && s.change.Title != "" {
		// Where both do not fit, the title stands above the key that confirms it.
		if title := theme.Title.Render(text.Line(s.change.Title)); layout.Width(title+page.Status)+2 <= width {
			page.Status = title + "  " + page.Status
		} else {
			page.Message = cmp.Or(page.Message, title)
		}
	}
	if s.open.WizardStep > 0 {
		page.Corner = theme.Dim.Render(fmt.Sprintf("step %d of %[1]d", s.open.WizardStep))
	}
	if s.listWidth = 0; s.zoomed || len(s.known.names) == 0 {
		page.Body = s.pane(width, height)
		return page
	}
	list := s.list(width, height)
	page.Body = layout.Beside(list, s.listWidth, s.pane(width-s.listWidth-layout.DividerWidth, height), height)
	return page
}

func (s *Screen) status(width int) string {
	switch {
	case s.failure != nil:
		return theme.Bad.Render("✗ No plan could be made")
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

func (s *Screen) reminder() string {
	warnings := len(s.problems.Warnings())
	if warnings == 0 || s.problems.Err() != nil || !s.openTab().ofStep() {
		return ""
	}
	return theme.Warn.Render("! " + text.Count(warnings, "warning") + " under Checks")
}

func actionStyle(action plan.Action) lipgloss.Style {
	switch action {
	case plan.Install:
		return theme.Good
	case plan.Upgrade, plan.Repair:
		return theme.Warn
	case plan.Unchanged:
		return theme.Dim
	}
	return theme.Bad
}

func (s *Screen) list(width, height int) []string {
	rows, names, versions := s.rows(), 0, len("1.30.3")
	for _, row := range rows {
		names = max(names, layout.Width(row)+2)
		if step := s.known.steps[row]; step != nil {
			versions = max(versions, layout.Width(step.Version))
		}
	}
	// The pane keeps room for its tabs. Names come next, and versions if they fit.
	columns := []table.Column{{Fill: true}}
	room := max(width-layout.DividerWidth-layout.Width(layout.Tabs(tabNames[:overviewTab], 0)), width/3)
	if s.hasOverview() {
		room = min(room, width-overviewWidth)
	}
	if s.listWidth = min(names+2, max(room, width/3)); names+versions+4 <= room {
		columns, s.listWidth = []table.Column{{Min: names}, {Min: versions}}, names+versions+4
	}
	if width >= headlinesFrom && len(columns) == 2 {
		columns, s.listWidth = append(columns, table.Column{Fill: true}), min(s.listWidth+38, width/2)
	}
	return s.table.View(columns, len(rows), func(i int) []string {
		mark, name, version, headline := theme.Dim.Render("·"), text.Line(rows[i]), "", ""
		switch step := s.known.steps[rows[i]]; {
		case step != nil:
			mark, version, headline = actionStyle(step.Action).Render(step.Action.Symbol()), text.Line(step.Version), step.Headline()
		case rows[i] == overviewRow:
			mark = "≡"
		case s.State().Busy:
			mark = theme.Spinner()
		}
		if i == s.table.Cursor {
			name = theme.Bold.Render(name)
		}
		return []string{mark + " " + name, theme.Dim.Render(version), theme.Dim.Render(headline)}[:len(columns)]
	}, s.listWidth, height)
}

func (s *Screen) pane(width, height int) []string {
	var names []string
	for _, t := range s.tabs() {
		names = append(names, tabNames[t])
	}
	about := ""
	if step := s.shown.step; step != nil {
		about = text.Line(step.Version + " " + step.Headline())
		if s.zoomed {
			about = theme.Bold.Render(text.Line(step.Name)) + " " + about
		}
	}
	body := s.text.View(width, height-2)
	return append([]string{layout.Tabs(names, slices.Index(s.tabs(), s.openTab())), layout.Rule(about, s.text.Position(), width)}, body...)
}
