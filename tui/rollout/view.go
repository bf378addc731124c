package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/frame"
	"meshup/tui/layout"
	"meshup/tui/table"
	"meshup/tui/textview"
	"meshup/tui/theme"
)

type tab int

const (
	logsTab tab = iota
	eventsTab
	resourcesTab
	problemTab
)

var tabNames = []string{"Logs", "Events", "Resources", "Problem"}

// countsFrom is the width from which a bar has its numbers beside it, and a message is seldom cut.
const countsFrom = 110

// problems are those of the run as a whole, and of the row under the cursor.
func (s *Screen) problems() problem.List {
	if s.result == nil {
		return s.row().Problems
	}
	return slices.Concat(s.result.Problems, s.row().Problems)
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

func (s *Screen) showsLog() bool { return s.openTab() <= eventsTab }

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	elapsed := time.Since(s.began)
	if s.result != nil {
		elapsed = s.result.Took
	}
	page := frame.Page{
		Cluster: s.change.Cluster, Corner: fmt.Sprintf("%d:%02d", int(elapsed.Minutes()), int(elapsed.Seconds())%60),
		Status: s.status(width), Keys: s.keys(), Message: s.footnote(width),
	}
	if !s.zoomed {
		notes := s.notes(width, height/3)
		page.Body = append(s.list(width, max((height-len(notes))/2, 1)), notes...)
	}
	s.tableHeight = len(page.Body)
	page.Body = append(page.Body, s.pane(width, height-len(page.Body))...)
	return page
}

func (s *Screen) status(width int) string {
	if s.result != nil {
		switch headline := text.Line(s.result.Headline()); {
		case s.result.OK():
			return theme.Good.Bold(true).Render("✓ " + headline)
		case s.result.Interrupted:
			return theme.Warn.Bold(true).Render("■ " + headline)
		default:
			return theme.Bad.Bold(true).Render("✗ " + headline)
		}
	}
	// Every row has an equal share of the bar, which fills as its objects become ready.
	const share = 100
	var filled, finished, failed int
	for _, r := range s.rows {
		switch {
		case r.State.Succeeded():
			filled, finished = filled+share, finished+1
		case r.Total > 0:
			filled += min(r.Done*share/r.Total, share-1)
		}
		if r.State == event.Failed {
			failed++
		}
	}
	word := theme.Bold.Render("Applying")
	if s.stopping {
		word = theme.Warn.Bold(true).Render("Stopping")
	}
	status := fmt.Sprintf("%s  %s  %d of %d", word, theme.Bar(filled, len(s.rows)*share, min(width/4, 40), theme.Accent), finished, len(s.rows))
	if failed > 0 {
		status += theme.Bad.Render(fmt.Sprintf(" · %d failed", failed))
	}
	return status + "  " + theme.Title.Render(text.Line(s.change.Title))
}

func (s *Screen) footnote(width int) string {
	prompt := s.text.Status()
	if s.showsLog() {
		prompt = s.logs.Filter.View()
	}
	switch {
	case s.message != "" || prompt != "":
		return cmp.Or(s.message, prompt)
	case s.stopping && !s.over:
		return theme.Warn.Render("! Stopping cleanly. A second ctrl+c quits at once.")
	case s.notice != "":
		return theme.Warn.Render("» " + text.Line(s.notice))
	case s.result == nil && width < countsFrom:
		return theme.Dim.Render(text.Line(s.row().Message))
	case s.result == nil:
		return ""
	case s.result.Interrupted:
		return theme.Warn.Render("! What finished is in place. r carries on from here.")
	case s.result.OK() && s.result.Offer != nil:
		return theme.Title.Render("Next: o shows what `meshup " + s.result.Offer.Command + "` would do")
	case !s.result.OK() && s.result.LogFile != "":
		return theme.Dim.Render("Log: " + text.Line(s.result.LogFile))
	}
	return ""
}

func (s *Screen) list(width, height int) []string {
	bar, now := min(max(width/10, 6), 20), time.Now()
	columns := []table.Column{{Max: max(width/3, 1)}, {Min: bar}, {Fill: true}, {Min: 4, Right: true}}
	if width >= countsFrom {
		columns[1].Min += len(" 00/00")
	}
	return s.table.View(columns, len(s.rows), func(i int) []string {
		r := s.rows[i]
		name, message, progress, took := text.Line(r.Component), text.Line(r.Message), "", ""
		if i == s.table.Cursor {
			name = theme.Bold.Render(name)
		}
		if r.Total > 0 && r.State != event.Waiting && r.State != event.Blocked {
			if progress = theme.Bar(r.Done, r.Total, bar, theme.State(r.State)); width >= countsFrom {
				progress += theme.Dim.Render(fmt.Sprintf(" %2d/%d", r.Done, r.Total))
			}
		}
		if !r.began.IsZero() {
			took = theme.Dim.Render(theme.Elapsed(r.elapsed(now)))
		}
		switch {
		case r.State.Succeeded() && len(r.Problems) > 0:
			message = theme.Warn.Render("! " + text.Line(r.Problems[0].Cause))
		case r.State != event.Running && r.State != event.Done:
			message = theme.State(r.State).Render(message)
		}
		return []string{theme.Symbol(r.State) + " " + name, progress, message, took}
	}, width, height)
}

// notes says how to use what was installed, as far as there is room. The summary in the scrollback has it all.
func (s *Screen) notes(width, height int) []string {
	if s.result == nil || !s.result.OK() || len(s.result.Notes) == 0 || height < 2 {
		return nil
	}
	lines := textview.Render(textview.Lines(textview.Plain, strings.Join(s.result.Notes, "\n")), width)
	if len(lines) >= height {
		lines = append(lines[:height-2], theme.Dim.Render("… the rest is printed when you quit"))
	}
	return append([]string{layout.Rule(theme.Bold.Render("Next"), "", width)}, lines...)
}

func (s *Screen) pane(width, height int) []string {
	r := s.row()
	var body []string
	switch s.openTab() {
	case logsTab:
		s.logs.Show(r.logs)
		body = s.logs.View(width, height-1, map[bool]string{true: "No pod logged anything.", false: "No pod has logged anything yet."}[r.State.Finished() || s.over])
	case eventsTab:
		s.logs.Show(r.events)
		body = s.logs.View(width, height-1, "No Kubernetes events.")
	case resourcesTab:
		s.text.Refresh(resources(r))
	case problemTab:
		s.text.Refresh(textview.Problems(s.problems()))
	}
	mode := s.logs.Status()
	if !s.showsLog() {
		body = s.text.View(width, height-1)
		mode = s.text.Position()
	}
	names := slices.Clone(tabNames[:len(s.tabs())])
	if len(s.problems()) > 0 && s.problems().Err() == nil {
		names[problemTab] = "Warning"
	}
	title := layout.Tabs(names, int(s.openTab()))
	if r.Component != "" {
		title = theme.Bold.Render(layout.Cut(text.Line(r.Component), max(width-layout.Width(title+mode)-10, 8))) + theme.Dim.Render(" ─ ") + title
	}
	return append([]string{layout.Rule(title, mode, width)}, body...)
}

// resources lists a row's objects, those that are not ready first.
func resources(r row) []textview.Line {
	var waiting, ready []textview.Line
	for _, o := range r.Objects {
		line := textview.Line{Text: text.Line(o.Ref.String()), Note: text.Line(o.Message)}
		if o.Ready || r.State.Succeeded() {
			if line.Text = "✓ " + line.Text; !o.Ready {
				line.Note = ""
			}
			ready = append(ready, line)
		} else {
			line.Kind, line.Text = textview.Heading, "· "+line.Text
			waiting = append(waiting, line)
		}
	}
	if len(r.Objects) == 0 {
		return textview.Lines(textview.Dim, "No objects yet.")
	}
	return append(waiting, ready...)
}
