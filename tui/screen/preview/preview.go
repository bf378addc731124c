// Package preview shows what an intent would do, and asks before it is done.
package preview

import (
	"context"
	"errors"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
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
	// editable is the last plan that could be made: a bad edit may leave none.
	editable *ops.Change
	editor   edit.Values
	edited   *config.Config

	table        table.Table
	tab          tab
	text         textview.View
	pages        map[pageKey][]textview.Line
	shown        pageKey
	crds, zoomed bool
	// steered is true once the user has chosen what to look at.
	steered   bool
	message   string
	listWidth int
}

// New returns a preview, which begins to plan when it is shown.
func New(env nav.Env, open nav.OpenPreview) *Screen {
	s := &Screen{env: env, open: open}
	if open.Stale > 0 {
		s.message = theme.Warn.Render("! The cluster changed, so nothing was applied. This is the new plan.")
	}
	return s
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Busy: s.change == nil && s.failure == nil, Typing: s.text.Search.Typing}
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
		if s.State().Busy {
			s.known = s.planning.snapshot()
		}
	case nav.Wheel:
		if msg.X < s.listWidth {
			s.moveCursor(msg.Rows())
		} else {
			s.text.Scroll(msg.Lines)
		}
	case tea.KeyMsg:
		cmd = s.key(msg)
	}
	return tea.Batch(cmd, s.turnPage())
}

func (s *Screen) plan() tea.Cmd {
	if s.planning != nil {
		s.planning.stop()
	}
	ctx, stop := context.WithCancel(s.env.Context)
	reload := s.edited == nil && (s.open.Retry || s.open.FromFile && s.planning != nil)
	current, intent := &planning{stop: stop}, s.open.Intent
	current.cluster, current.names = s.known.cluster, s.known.names // so that the screen stays put while it plans again
	s.planning, s.known, s.pages, s.shown = current, current.snapshot(), map[pageKey][]textview.Line{}, pageKey{}
	s.change, s.failure, s.problems, s.env.Exit.Err = nil, nil, nil, nil
	if change := s.open.Planned; change != nil {
		s.open.Planned = nil
		s.planned(change, nil)
		return nil
	}
	return func() tea.Msg {
		change, err := current.run(ctx, s.env.Session, intent, reload)
		return nav.Then(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			s.planned(change, err)
			return s.turnPage()
		})
	}
}

func (s *Screen) planned(change *ops.Change, err error) {
	s.change, s.failure, s.problems, s.known = change, err, problem.From(err), s.planning.snapshot()
	if err == nil {
		s.editable, s.open.Intent, s.known = change, change.Intent, whole(change)
		s.problems, err = change.Plan.AllProblems(), change.Err()
	}
	if s.message == stillPlanning() {
		s.message = ""
	}
	s.env.Exit.Err = err
	s.lookFirst(err != nil)
	switch {
	case !s.open.Confirmed || s.open.Stale >= ops.MaxReplans:
	case err != nil:
		s.env.Go(nav.Quit{})
	default:
		s.apply()
	}
}

// lookFirst turns to what matters most: the problems, else the first change to something installed.
func (s *Screen) lookFirst(blocked bool) {
	if blocked {
		s.tab = checksTab
	} else if s.tab == checksTab && len(s.problems) == 0 {
		s.tab = diffTab
	}
	if s.steered || s.hasOverview() {
		return
	}
	for i, row := range s.rows() {
		step := s.known.steps[row]
		switch {
		case step == nil:
		case blocked && step.Problems.Err() != nil:
			s.table.Cursor = i
			return
		case !blocked && step.Writes():
			if s.table.Cursor = i; step.From != "" {
				s.tab = diffTab
			}
			if len(step.ValueLines()) > 0 || s.tab == diffTab {
				return
			}
		}
	}
}

func stillPlanning() string {
	return theme.Warn.Render("! Still planning, so nothing was done. Press it again once the plan is whole.")
}

func (s *Screen) apply() {
	switch {
	case s.State().Busy:
		s.message = stillPlanning()
	case s.problems.Err() != nil:
		s.tab = checksTab
		s.message = theme.Bad.Render("✗ Cannot apply: mend " + text.Count(len(s.problems.Errors()), "problem") + " first, then r plans again.")
	default:
		from := s.open
		from.FromFile = from.FromFile && s.edited == nil
		s.env.Go(nav.OpenRollout{Change: s.change, From: from})
	}
}

func (s *Screen) save() {
	cfg := s.open.Intent.Config
	if !s.open.Intent.Editable() {
		return
	}
	if err := cfg.Save(); err != nil {
		s.message = frame.Refusal(err)
		return
	}
	s.env.Exit.Saved, s.env.Exit.Err = cfg.Path, nil
	s.env.Go(nav.Quit{})
}

func (s *Screen) edit() tea.Cmd {
	switch {
	case !s.open.Intent.Editable():
		return nil
	case s.State().Busy:
		s.message = stillPlanning()
		return nil
	case s.editable == nil:
		s.message = frame.Refusal(errors.New("there is no plan whose values could be edited"))
		return nil
	}
	return s.editor.Open(s.editable, s.row(), func(intent ops.Intent, err error) tea.Cmd {
		// Going back to the last values that could be planned mends a failure, though they are unchanged.
		if mends := errors.Is(err, edit.ErrUnchanged) && s.failure != nil; err != nil && !mends {
			s.message = edit.Message(err)
			return nil
		}
		s.open.Intent, s.edited, s.steered = intent, intent.Config, true
		return tea.Batch(s.plan(), s.turnPage())
	})
}

// choices are the flags that would overrule what is refused or left alone. The keys 1 to 9 pick them.
func (s *Screen) choices() []ops.Choice {
	choices := s.open.Intent.Choices(s.problems, nil)
	if s.change != nil {
		choices = s.change.Choices()
	}
	return choices[:min(len(choices), 9)]
}

// choose plans again with a flag set. The new plan is shown, and asked about, like any other.
func (s *Screen) choose(number int) tea.Cmd {
	choices := s.choices()
	if number > len(choices) {
		return nil
	}
	s.open.Intent, s.open.Confirmed = choices[number-1].Intent, false
	return s.plan()
}
