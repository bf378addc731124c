// Package history lists the last runs on a cluster, and offers to undo one.
package history

import (
	"context"
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Screen is the history.
type Screen struct {
	env     nav.Env
	reading bool
	failure error

	runs                 table.Table[ops.PastRun]
	diff                 textview.View
	runsPanel, diffPanel panel.Panel
	board                panel.Board
}

// New returns a history, which is read each time that it is shown.
func New(env nav.Env) *Screen {
	s := &Screen{env: env}
	s.runs = table.Table[ops.PastRun]{
		Columns: []table.Column{
			{Title: "RUN", Right: true}, {Title: "AGE"}, {Title: "WHO", Max: 20}, {Title: "COMMAND", Max: 28},
			{Title: "CONFIG", Spare: 1}, {Title: "OUTCOME", Fill: true, Min: 12},
		},
		Cells: cells,
		Name:  func(run ops.PastRun) string { return fmt.Sprint(run.ID) },
		Words: func(run ops.PastRun) string {
			return fmt.Sprint(run.ID, " ", run.Who, " ", run.Command, " ", run.Outcome)
		},
		Empty: "meshup has not changed anything here.",
	}
	s.runsPanel, s.diffPanel = panel.Panel{Title: "Runs", Content: &s.runs}, panel.Panel{Content: &s.diff, Least: 10}
	s.board.Focus = &s.runsPanel
	return s
}

func cells(run ops.PastRun) []string {
	mark := "✗"
	switch run.Outcome {
	case record.Done:
		mark = "✓"
	case record.Stopped, record.Unfinished:
		mark = "■"
	}
	return []string{fmt.Sprint(run.ID), theme.Age(run.Started), run.Who, run.Command, run.Changed(), theme.Mark(mark) + " " + string(run.Outcome)}
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Beat: nav.BeatWhile(s.reading), Typing: s.board.Typing()}
}

// Close implements nav.Screen.
func (s *Screen) Close() {}

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case nav.Shown:
		return s.read()
	case nav.Acted:
		s.showDiff()
	default:
		s.board.Update(msg)
	}
	return nil
}

func (s *Screen) read() tea.Cmd {
	s.reading = true
	return nav.Fetch(s.env.Context, s.env.Session.History, s.take)
}

func (s *Screen) take(runs []ops.PastRun, err error) tea.Cmd {
	s.reading, s.failure = false, err
	s.runs.Set(runs)
	s.showDiff()
	return nil
}

func (s *Screen) showDiff() {
	run, found := s.runs.Row()
	title, lines := "Changes", textview.Problems(problem.From(s.failure))
	if found {
		title, lines = fmt.Sprintf("How run %d changed the config", run.ID), textview.Diff(run.Diff).Or("It left the config as it was.")
	}
	if title != s.diffPanel.Title {
		s.diff.Set(nil)
	}
	s.diffPanel.Title = title
	s.diff.Refresh(lines)
}

// Actions implements nav.Screen.
func (s *Screen) Actions() []keys.Action {
	run, found := s.runs.Row()
	undo := nav.OpenPreview{Resolve: func(ctx context.Context) (ops.Intent, error) { return s.env.Session.Undo(ctx, run.ID, ops.Flags{}) }}
	return s.board.Actions(
		keys.Do(keys.RollBack, fmt.Sprintf("Undo: go back to the config from before run %d", run.ID), s.env.Going(undo)).As("undo").When(found),
		keys.Do(keys.Back, "Back to the monitor", s.env.Going(nav.Back{})),
		keys.Begin(keys.Again, "Read the history again", s.read).QuietUnless(s.failure != nil),
	)
}

// View implements nav.Screen.
func (s *Screen) View(int, int) frame.Page {
	status := theme.Dotted(theme.Title.Render("History"), text.Count(len(s.runs.Rows()), "run")+", newest first")
	if s.reading {
		status = theme.Spinner() + " Reading the history…"
	}
	return frame.Page{Cluster: s.env.Live.Cluster, Status: status, Board: &s.board, Panels: panel.Column(&s.runsPanel, &s.diffPanel)}
}
