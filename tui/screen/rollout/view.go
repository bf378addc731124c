package rollout

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/run"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

type tab string

const (
	logsTab      tab = "Logs"
	eventsTab    tab = "Events"
	resourcesTab tab = "Resources"
	problemTab   tab = "Problem"
)

const barWidth = 12

// View implements nav.Screen.
func (s *Screen) View(width, _ int) frame.Page {
	notes := s.whatNow()
	s.notes.Refresh(notes)
	message := s.message
	if s.run.Stopping && s.run.Active() {
		message = theme.Warn.Render("! Stopping cleanly. A second ctrl+c quits at once.")
	}
	return frame.Page{
		Cluster: s.run.Change.Cluster, Corner: s.run.Clock(), Status: s.run.Status(width), Message: message,
		Board: &s.board, Panels: panel.Column(&s.rowsPanel, &s.detailPanel, panel.If(len(notes) > 0, &s.nextPanel)),
	}
}

func rowsTable(change *ops.Change) table.Table[run.Row] {
	noTraffic := len(change.Restarts()) == 0
	return table.Table[run.Row]{
		Columns: []table.Column{
			{Title: "  NAME", Max: 28}, {Title: "READY", Min: 5, Right: true}, {Min: barWidth, Spare: 4},
			{Title: "REQ/S", Right: true, Hidden: noTraffic, Spare: 2}, {Title: "ERRORS", Hidden: noTraffic}, {Title: "P90", Hidden: noTraffic, Spare: 3},
			{Title: "STATUS", Fill: true, Min: 24}, {Title: "TIME", Right: true, Spare: 1},
		},
		Cells: cells,
		Name:  func(r run.Row) string { return r.Component },
		Look: func(r run.Row) table.Look {
			if r.Failure != nil {
				return table.Faulty
			}
			return table.Normal
		},
		Empty: "There is nothing to write.",
	}
}

func cells(r run.Row) []string {
	var ready, bar, rate, errors, latency, took string
	if r.Total > 0 && r.State != event.Waiting && r.State != event.Blocked {
		ready = fmt.Sprintf("%d/%d", r.Done, r.Total)
	}
	if r.State == event.Running {
		bar = theme.Bar(r.Done, r.Total, barWidth)
	}
	if figures, read := r.Figures(); read {
		rate = theme.Rate(figures.After.PerSecond)
		errors, latency = theme.Compared(figures)
	}
	if !r.Began.IsZero() {
		took = theme.Dim.Render(theme.Elapsed(r.Elapsed()))
	}
	symbol := theme.Symbol(r.State)
	if r.Failure != nil && r.State.Finished() {
		symbol = theme.Mark("✗")
	}
	return []string{symbol + " " + text.Line(r.Component), ready, bar, rate, errors, latency, status(r), took}
}

// longName is an object's, in a message such as "DaemonSet NAME: 1 of 3 ready". Resources has it whole.
var longName = regexp.MustCompile(`^(\w+ )\S{9,}(\S{14}:)`)

func status(r run.Row) string {
	// What the row's name and its figures already say is left out, so that the state is not what gets cut.
	message := strings.NewReplacer(" "+path.Base(r.Component)+":", ":", object.KindCRD, "CRD").Replace(text.Line(r.Message))
	message = longName.ReplaceAllString(message, "$1…$2")
	switch {
	case r.Failure != nil && r.State.Succeeded():
		return theme.Bad.Render("failed, and was rolled back")
	case r.Traffic != nil && r.Traffic.Reason == "":
		return string(r.Traffic.Outcome) + theme.Dim.Render(" by its traffic")
	case r.State.Succeeded() && len(r.Problems) > 0:
		return theme.Warn.Render("! " + text.Line(r.Problems[0].Cause))
	case r.State == event.Waiting && message == "":
		return theme.Dim.Render("waiting")
	case r.State == event.Running || r.State == event.Done:
		return message
	}
	return theme.Of(r.State.Symbol()).Render(message)
}

// problems are those of the run as a whole, and of the row under the cursor.
func (s *Screen) problems() (all problem.List) {
	for result := s.run.Result; result != nil; result = result.WayBack {
		all = append(all, result.Problems...)
	}
	row := s.rows.Current()
	if row.Failure != nil {
		all = append(all, row.Failure.Problems...)
	}
	return append(all, row.Problems...).Unique()
}

func (s *Screen) tabs() []tab {
	if len(s.problems()) > 0 {
		return []tab{logsTab, eventsTab, resourcesTab, problemTab}
	}
	return []tab{logsTab, eventsTab, resourcesTab}
}

func (s *Screen) openTab() tab {
	if slices.Contains(s.tabs(), s.tab) {
		return s.tab
	}
	return logsTab
}

// showDetail puts the open tab of the row under the cursor in its panel.
func (s *Screen) showDetail() {
	row, p := s.rows.Current(), &s.detailPanel
	if row.Output == nil {
		row.Output = &run.Output{}
	}
	if name := text.Line(row.Component); name != p.Title {
		p.Title = name
		s.text.Set(nil)
	}
	p.Tabs, p.Tab = nil, slices.Index(s.tabs(), s.openTab())
	for _, t := range s.tabs() {
		if t == problemTab && s.problems().Err() == nil {
			t = "Warning"
		}
		p.Tabs = append(p.Tabs, string(t))
	}

	p.Content, p.Alarmed, s.logs.Ended = &s.text, false, !s.run.Active()
	switch s.openTab() {
	case logsTab:
		p.Content, s.logs.Empty = &s.logs, "No pod has logged anything."
		s.logs.Show(&row.Logs)
	case eventsTab:
		p.Content, s.logs.Empty = &s.logs, "No Kubernetes events."
		s.logs.Show(&row.Events)
	case resourcesTab:
		s.text.Refresh(resources(row))
	case problemTab:
		p.Alarmed = s.problems().Err() != nil
		s.text.Refresh(textview.Problems(s.problems()))
	}
}

// resources lists a row's objects, those that are not ready first.
func resources(r run.Row) textview.Text {
	var waiting, ready textview.Text
	for _, o := range r.Objects {
		switch {
		case o.Ready:
			ready.Noted(textview.Marked, "✓ "+o.Ref.String(), o.Message)
		case r.State.Succeeded():
			ready.Noted(textview.Marked, "✓ "+o.Ref.String(), "")
		default:
			waiting.Noted(textview.Marked, "› "+o.Ref.String(), o.Message)
		}
	}
	return append(waiting, ready...).Or("No objects yet.")
}

// whatNow says, once the run has ended, how to use what was installed or how to go on.
func (s *Screen) whatNow() (lines textview.Text) {
	switch result := s.run.Result; {
	case result == nil:
	case result.Interrupted:
		lines.Say(textview.Plain, "What finished is in place. Press r to carry on from here.")
	case !result.OK() && result.LogFile != "":
		lines.Say(textview.Plain, "The whole log is in %s", result.LogFile)
	default:
		for _, note := range result.Notes {
			lines.Say(textview.Marked, "→ %s", note)
		}
		if result.Offer != nil {
			lines.Say(textview.Marked, "→ Press P to see what that restart would do.")
		}
	}
	return lines
}
