// Package rollout runs a change, and shows its progress, its logs and how it ended.
package rollout

import (
	"context"
	"errors"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/logpane"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/run"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
)

// Screen is the rollout.
type Screen struct {
	env  nav.Env
	run  *run.Run
	from nav.OpenPreview
	emit event.Sink

	stop context.CancelFunc
	// returned is closed when Session.Run has returned, and result and err may be read.
	returned chan struct{}
	result   *ops.Result
	err      error

	rows                              table.Table[run.Row]
	tab                               tab
	logs                              logpane.Pane
	text, notes                       textview.View
	rowsPanel, detailPanel, nextPanel panel.Panel
	board                             panel.Board
	editor                            edit.Values
	message                           string
}

// New returns a rollout, which begins when it is shown.
func New(env nav.Env, open nav.OpenRollout) *Screen {
	s := &Screen{env: env, run: env.Run, from: open.From, tab: logsTab, stop: func() {}}
	s.emit = s.run.Begin(open.Change, s.interrupt)
	s.rows = rowsTable(open.Change)
	s.rowsPanel = panel.Panel{Title: "Components", Content: &s.rows}
	if len(open.Change.Restarts()) > 0 {
		s.rowsPanel.Title = "Components and workloads"
	}
	s.detailPanel, s.nextPanel = panel.Panel{Least: 8, Grows: true}, panel.Panel{Title: "What now", Content: &s.notes}
	s.board.Focus = &s.rowsPanel
	s.refresh()
	return s
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Beat: nav.BeatWhile(s.run.Active()), Typing: s.board.Typing()}
}

// Close stops a run that is under way, and waits for it to say where things stand.
func (s *Screen) Close() {
	s.stop()
	if !s.run.Active() {
		return
	}
	<-s.returned
	if s.result != nil {
		s.env.Exit.Results = append(s.env.Exit.Results, s.result)
	}
}

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case nav.Shown:
		if s.returned == nil {
			return s.begin()
		}
		s.refresh()
	case nav.Tick:
		s.refresh()
	case nav.Pressed:
		s.message = ""
	case nav.Acted:
		s.showDetail()
	default:
		s.board.Update(msg)
	}
	return nil
}

func (s *Screen) begin() tea.Cmd {
	ctx, stop := context.WithCancel(context.WithoutCancel(s.env.Context)) // Close stops it, whatever ended the app
	s.stop, s.returned = stop, make(chan struct{})
	change := s.run.Change
	go func() {
		defer close(s.returned)
		s.result, s.err = s.env.Session.Run(ctx, change, s.emit)
	}()
	return func() tea.Msg {
		<-s.returned
		return nav.Then(s.finish)
	}
}

func (s *Screen) finish() tea.Cmd {
	if errors.Is(s.err, ops.ErrStale) && !s.run.Stopping {
		*s.run = run.Run{}
		again := s.from
		again.Stale++
		s.env.Go(again)
		return nil
	}

	result := s.result
	if result == nil {
		result = s.ownResult()
		result.Problems = problem.From(s.err)
	}
	s.conclude(result)
	s.rows.Steered = s.rows.Steered && result.OK()
	s.refresh()
	if s.problems().Err() != nil {
		s.tab = problemTab
		s.showDetail()
	}
	if s.from.Confirmed {
		s.env.Go(nav.Quit{})
	}
	s.env.Go(nav.RunEnded{})
	return nil
}

// ownResult stands in for one that the run did not give.
func (s *Screen) ownResult() *ops.Result {
	change := s.run.Change
	return &ops.Result{Command: change.Intent.Command, Cluster: change.Cluster, Interrupted: s.run.Stopping, Took: time.Since(s.run.Began)}
}

func (s *Screen) conclude(result *ops.Result) {
	s.run.Result, s.message = result, ""
	s.env.Exit.Results, s.env.Exit.Interrupted = append(s.env.Exit.Results, result), result.Interrupted
}

func (s *Screen) interrupt() {
	s.stop()
	if s.run.Stopping {
		s.abandon()
	}
	s.run.Stopping = true
}

// abandon ends the app without waiting for the run, whose result is then what the rows last said.
func (s *Screen) abandon() {
	s.run.Refresh()
	result := s.ownResult()
	for _, r := range s.run.Rows {
		if !r.State.Finished() {
			r.State = event.Stopped
		}
		result.Outcomes = append(result.Outcomes, event.Outcome{Name: r.Component, State: r.State, Message: r.Message, Problems: r.Problems})
	}
	s.conclude(result)
	s.env.Go(nav.Quit{})
}

// refresh takes in what the run has said since the last frame, and follows it unless the user is steering.
func (s *Screen) refresh() {
	s.run.Refresh()
	s.rows.Set(s.run.Rows)
	if !s.rows.Steered && !s.logs.Paused() && !s.board.Typing() {
		s.rows.Select(s.liveliest().Component)
		if s.rows.Current().Failure != nil && s.tab == logsTab {
			s.tab = problemTab
		}
	}
	s.showDetail()
}

// liveliest is the row most worth watching. The current one keeps the pane against its equals, so that it does not flicker.
func (s *Screen) liveliest() run.Row {
	best := s.rows.Current()
	for _, r := range s.rows.Rows() {
		if worth(r) > worth(best) {
			best = r
		}
	}
	return best
}

func worth(r run.Row) int {
	talks := r.Logs.Total() > 0
	switch {
	case r.Failure != nil:
		return 5
	case r.State == event.Stopped && !r.Began.IsZero():
		return 4
	case r.State == event.Running && talks:
		return 3
	case r.State == event.Running:
		return 2
	case talks:
		return 1
	}
	return 0
}
