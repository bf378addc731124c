// Package rollout runs a change, and shows its progress, its logs and how it ended.
package rollout

import (
	"context"
	"errors"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panes"
	"meshup/tui/widget/table"
)

// Screen is the rollout.
type Screen struct {
	env    nav.Env
	change *ops.Change
	from   nav.OpenPreview
	feed   *feed

	stop  context.CancelFunc
	began time.Time
	// returned is closed when the run has ended.
	returned       chan struct{}
	outcome        outcome
	result         *ops.Result
	stopping, over bool

	rows            []row
	notice, message string
	table           table.Table
	tab             tab
	panes           *panes.Panes
	editor          edit.Values
	// steered is true while the user, not the run, chooses the row.
	steered bool
}

// outcome is what Session.Run returned. It may be read once returned is closed.
type outcome struct {
	result *ops.Result
	err    error
}

// New returns a rollout, which begins when it is shown.
func New(env nav.Env, open nav.OpenRollout) *Screen {
	s := &Screen{env: env, change: open.Change, from: open.From, feed: newFeed()}
	s.panes = panes.New(s.showsLog, s.moveCursor)
	for _, step := range s.change.Plan.Steps {
		if step.Writes() || s.change.Intent.Config != nil {
			s.feed.row(step.Name)
		}
	}
	s.refresh()
	return s
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Busy: !s.over, Stoppable: true, Typing: s.panes.Typing()}
}

// Close stops a run that is under way, and waits for it to say where things stand.
func (s *Screen) Close() {
	if s.stop(); s.over {
		return
	}
	<-s.returned
	if s.over = true; s.outcome.result != nil {
		s.env.Exit.Results = append(s.env.Exit.Results, s.outcome.result)
	}
}

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Shown:
		if s.returned == nil {
			return s.run()
		}
	case nav.Tick:
		s.refresh()
	case nav.Wheel:
		s.panes.Wheel(msg)
	case tea.KeyMsg:
		return s.key(msg)
	}
	return nil
}

func (s *Screen) run() tea.Cmd {
	ctx, stop := context.WithCancel(context.WithoutCancel(s.env.Context)) // Close stops it, whatever ended the app
	s.stop, s.began, s.returned = stop, time.Now(), make(chan struct{})
	go func() {
		defer close(s.returned)
		s.outcome.result, s.outcome.err = s.env.Session.Run(ctx, s.change, s.feed.emit)
	}()
	return func() tea.Msg {
		<-s.returned
		return nav.Then(s.finish)
	}
}

func (s *Screen) finish() tea.Cmd {
	s.over, s.result = true, s.outcome.result
	if errors.Is(s.outcome.err, ops.ErrStale) && !s.stopping {
		again := s.from
		again.Stale++
		s.env.Go(again)
		return nil
	}
	if s.result == nil {
		s.result = &ops.Result{Command: s.change.Intent.Command, Cluster: s.change.Cluster, Problems: problem.From(s.outcome.err), Interrupted: s.stopping}
	}
	s.env.Exit.Results = append(s.env.Exit.Results, s.result)
	s.env.Exit.Interrupted = s.result.Interrupted
	s.steered = s.steered && s.result.OK()
	s.refresh()
	if s.notice, s.message = "", ""; len(s.result.Problems) > 0 || s.row().State == event.Failed {
		s.tab = problemTab
	}
	if s.from.Confirmed {
		s.env.Go(nav.Quit{})
	}
	return nil
}

// refresh takes in what the run has said since the last frame.
func (s *Screen) refresh() {
	running := slices.ContainsFunc(s.rows, func(r row) bool { return r.State != event.Waiting })
	var notice string
	if s.rows, notice = s.feed.snapshot(s.rows); notice != "" {
		s.notice = notice
	} else if !running && slices.ContainsFunc(s.rows, func(r row) bool { return r.State != event.Waiting }) {
		s.notice = "" // it was about the wait to begin
	}
	if s.steered || s.panes.Logs.Paused() || s.panes.Typing() {
		return
	}
	if active := s.active(); active != s.table.Cursor || s.row().State == event.Failed && s.tab == logsTab {
		if s.table.Cursor = active; s.row().State == event.Failed {
			s.tab = problemTab
		}
	}
}

// active is the row most worth watching. The current one keeps the pane against its equals, so that it does not flicker.
func (s *Screen) active() int {
	worth := func(r row) int {
		talks := r.logs.Total() > 0
		switch {
		case r.State == event.Failed:
			return 5
		case r.State == event.Stopped && !r.began.IsZero():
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
	best := s.table.Cursor
	for i, r := range s.rows {
		if worth(r) > worth(s.rows[best]) {
			best = i
		}
	}
	return best
}

// row is the one under the cursor. A run may have none.
func (s *Screen) row() row {
	if len(s.rows) == 0 {
		return row{output: &output{}}
	}
	return s.rows[s.table.Cursor]
}
