// Package preview shows what an intent would do, and asks before it is done.
package preview

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/impact"
	"meshup/engine/problem"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Screen is the preview.
type Screen struct {
	env  nav.Env
	open nav.OpenPreview

	planning *planning
	known    progress
	// change is the whole plan, and failure why there is none. Both are nil while planning.
	change   *ops.Change
	failure  error
	problems problem.List
	impact   impact.Impact
	// free is what the nodes can still hold. It is nil until that is known.
	free *impact.Cost
	// editable is the last plan that could be made: a bad edit may leave none.
	editable *ops.Change
	editor   edit.Values
	edited   *config.Config

	rows    table.Table[string]
	objects table.Table[mark]
	tab     tab
	// crds is true while CRDs are unfolded.
	crds         bool
	text, checks textview.View
	pages        map[pageKey]*page
	shown        pageKey

	rowsPanel, objectsPanel, checksPanel, textPanel panel.Panel
	board                                           panel.Board
	message                                         string
}

// New returns a preview, which begins to plan when it is shown.
func New(env nav.Env, open nav.OpenPreview) *Screen {
	s := &Screen{env: env, open: open}
	s.rows, s.objects = s.rowsTable(), objectsTable()
	s.rowsPanel, s.objectsPanel = panel.Panel{Title: "Plan", Content: &s.rows}, panel.Panel{Title: "Objects", Content: &s.objects, Least: 8}
	s.checksPanel, s.textPanel = panel.Panel{Title: "Checks", Content: &s.checks, Passive: true}, panel.Panel{Content: &s.text}
	s.board.Focus = &s.rowsPanel
	if open.Stale > 0 {
		s.message = theme.Warn.Render("! The cluster changed, so nothing was applied. This is the new plan.")
	}
	return s
}

func (s *Screen) busy() bool { return s.change == nil && s.failure == nil }

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Beat: nav.BeatWhile(s.busy()), Typing: s.board.Typing(), Unsaved: s.open.Unsaved}
}

// Close implements nav.Screen.
func (s *Screen) Close() { s.planning.stop() }

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case nav.Shown:
		cmd = s.plan()
	case nav.Revise:
		if s.edited == nil {
			s.open.Intent = msg.Intent
			cmd = s.plan()
		}
	case nav.Tick:
		if s.busy() {
			s.know(s.planning.snapshot())
		}
	case nav.Pressed:
		s.message = ""
	default:
		s.board.Update(msg)
	}
	return tea.Batch(cmd, s.turnPage())
}

func (s *Screen) know(known progress) {
	s.known = known
	s.rows.Set(append([]string{summaryRow, checksRow}, known.names...))
}

func (s *Screen) plan() tea.Cmd {
	if s.planning != nil {
		s.planning.stop()
	}
	ctx, stop := context.WithCancel(s.env.Context)
	plansFileAgain := s.open.FromFile && s.planning != nil
	reload := s.edited == nil && (s.open.Retry || plansFileAgain)
	current, open := &planning{stop: stop}, s.open
	current.cluster, current.names = s.known.cluster, s.known.names // so that the screen stays put while it plans again
	s.planning, s.pages, s.shown = current, map[pageKey]*page{}, pageKey{}
	s.change, s.failure, s.problems, s.env.Exit.Err = nil, nil, nil, nil
	s.know(current.snapshot())

	take := func(change *ops.Change, err error) tea.Cmd {
		s.planned(change, err)
		return tea.Batch(s.readFree(ctx), s.editIfAsked(), s.turnPage())
	}
	if open.Planned != nil {
		s.open.Planned = nil
		return take(open.Planned, nil)
	}
	return nav.Fetch(ctx, func(ctx context.Context) (*ops.Change, error) { return current.run(ctx, s.env.Session, open, reload) }, take)
}

func (s *Screen) planned(change *ops.Change, err error) {
	s.change, s.failure, s.problems = change, err, problem.From(err)
	s.know(s.planning.snapshot())
	if err == nil {
		s.editable, s.open.Intent, s.open.Resolve = change, change.Intent, nil
		s.problems, s.impact, err = change.Plan.AllProblems().Grouped(), impact.Of(change.Plan, change.Cluster.Nodes), change.Err()
		s.know(whole(change))
	}
	if s.message == stillPlanning() {
		s.message = ""
	}
	s.env.Exit.Err = err
	if err != nil {
		s.rows.Select(checksRow)
	} else if s.rows.Current() == checksRow {
		s.rows.Select(summaryRow)
	}

	switch {
	case !s.open.Confirmed || s.open.Stale >= ops.MaxReplans:
	case err != nil:
		s.env.Go(nav.Quit{})
	default:
		s.run()
	}
}

// readFree has every pod read, so it does that only for a plan that needs more room, and that someone is going to look at.
func (s *Screen) readFree(ctx context.Context) tea.Cmd {
	needsRoom := s.change != nil && (s.impact.Added.MilliCPU > 0 || s.impact.Added.MemoryBytes > 0)
	if !needsRoom || s.free != nil || s.open.Confirmed {
		return nil
	}
	kubeContext := s.change.Cluster.Context
	if s.env.Session.Connection.Server != "" {
		kubeContext = ""
	}
	read := func(ctx context.Context) (impact.Cost, error) { return s.env.Session.Free(ctx, kubeContext) }
	return nav.Fetch(ctx, read, func(free impact.Cost, err error) tea.Cmd {
		if err == nil { // without the right to read them, the summary only says what is requested
			s.free = &free
		}
		return s.turnPage()
	})
}

func (s *Screen) editIfAsked() tea.Cmd {
	component := s.open.Edit
	s.open.Edit = ""
	if component == "" || !s.rows.Select(component) {
		return nil
	}
	return s.edit()
}
