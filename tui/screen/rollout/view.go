package rollout

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/panes"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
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
	var list []string
	if !s.panes.Zoomed {
		notes := s.notes(width, height/2)
		list = append(s.list(width, max((height-len(notes))/2, 1)), notes...)
	}
	lines, mode := s.pane(width, panes.Room(list, height))
	page.Body = s.panes.View(list, s.paneTitle(width-layout.Width(mode)), mode, lines, width)
	return page
}

func (s *Screen) status(width int) string {
	if s.result != nil {
		// The header has the context, which may be long enough to push the counts off the line.
		switch headline := text.Line(strings.Replace(s.result.Headline(), " on "+s.result.Cluster.Context+" in ", " in ", 1)); {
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
	switch prompt := s.panes.Prompt(); {
	case s.message != "" || prompt != "":
		return cmp.Or(s.message, prompt)
	case s.stopping && !s.over:
		return theme.Warn.Render("! Stopping cleanly. A second ctrl+c quits at once.")
	case s.notice != "":
		return theme.Warn.Render("» " + text.Line(s.notice))
	case s.result == nil && width < countsFrom:
		return theme.Dim.Render(layout.Cut(text.Line(s.row().Message), width-4)) // cut, or the pane would jump as it changes
	case s.result == nil:
		return ""
	case s.result.Interrupted:
		return theme.Warn.Render("! What finished is in place. r carries on from here.")
	case s.result.OK() && s.result.Offer != nil:
		return theme.Title.Render("Next: o shows what `meshup " + s.result.Offer.String() + "` would do")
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
		if width < countsFrom {
			message = brief(message, name)
		}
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

// brief leaves out of a row's message what its name already says, so that the state is not what gets cut.
func brief(message, row string) string {
	return strings.NewReplacer(" "+path.Base(row)+":", ":", object.KindCRD, "CRD").Replace(message)
}

// notes says how to use what was installed, as far as there is room. The summary in the scrollback has it all.
func (s *Screen) notes(width, height int) []string {
	if s.result == nil || !s.result.OK() || len(s.result.Notes) == 0 || height < 2 {
		return nil
	}
	title, printed := "Next", strings.Join(s.result.Notes, "\n")
	notes := s.from.Shortcuts.Reword(printed)
	if notes != printed {
		title = "Next, once enter has taken you back"
	}
	all := textview.Lines(textview.Plain, notes)
	lines := textview.Render(all, width)
	for count := len(all) - 1; len(lines) >= height; count-- { // whole notes only: half a command would mislead
		lines = append(textview.Render(all[:count], width), theme.Dim.Render("… the rest is printed when you quit"))
	}
	return append([]string{layout.Rule(theme.Bold.Render(title), "", width)}, lines...)
}

// pane draws the open tab, and says how it stands.
func (s *Screen) pane(width, height int) (lines []string, mode string) {
	r, logs, page := s.row(), &s.panes.Logs, &s.panes.Text
	buffer, empty := &r.logs, "No pod has logged anything yet."
	if r.State.Finished() || s.over {
		empty = "No pod logged anything."
	}
	switch s.openTab() {
	case eventsTab:
		buffer, empty = &r.events, "No Kubernetes events."
	case resourcesTab:
		page.Refresh(resources(r))
	case problemTab:
		page.Refresh(textview.Problems(s.problems()))
	}
	if !s.showsLog() {
		return page.View(width, height), page.Position()
	}
	logs.Show(buffer)
	if lines = logs.View(width, height, empty); s.over { // nothing is left to follow
		return lines, ""
	}
	return lines, logs.Status()
}

func (s *Screen) paneTitle(width int) string {
	names := slices.Clone(tabNames[:len(s.tabs())])
	if len(s.problems()) > 0 && s.problems().Err() == nil {
		names[problemTab] = "Warning"
	}
	tabs, name := layout.Tabs(names, int(s.openTab())), text.Line(s.row().Component)
	if name == "" {
		return tabs
	}
	return theme.Bold.Render(layout.Cut(name, max(width-layout.Width(tabs)-10, 8))) + theme.Dim.Render(" ─ ") + tabs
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
