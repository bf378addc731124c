package rollout

import (
	"errors"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/event"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/tui/edit"
	"meshup/tui/frame"
	"meshup/tui/logpane"
	"meshup/tui/nav"
	"meshup/tui/table"
	"meshup/tui/textview"
	"meshup/tui/theme"
)

func (s *Screen) key(key tea.KeyMsg) tea.Cmd {
	name := key.String()
	s.message = ""
	switch {
	case name == "ctrl+c":
		s.interrupt()
	case name == "f" && s.steered && !s.State().Typing && !s.logs.Paused() && !s.over:
		s.steered = false
	case s.showsLog() && s.logs.Key(key), !s.showsLog() && s.text.Key(key):
	case table.Step(name) != 0 && s.zoomed:
		s.scroll(table.Step(name))
	case table.Step(name) != 0:
		s.moveCursor(table.Step(name))
	case name == "tab" || name == "right" || name == "l":
		s.moveTab(1)
	case name == "shift+tab" || name == "left" || name == "h":
		s.moveTab(-1)
	case name == "z" || name == "esc" && s.zoomed:
		s.zoomed = !s.zoomed
	case s.over:
		return s.afterwards(name)
	case name == "q" || name == "esc":
		s.message = theme.Warn.Render("! The run is under way. ctrl+c stops it.")
	}
	return nil
}

func (s *Screen) interrupt() {
	switch s.stop(); {
	case s.over:
		s.env.Go(nav.Quit{})
	case s.stopping:
		s.abandon()
	}
	s.stopping = true
}

// abandon ends the app without waiting for the run, whose result is then what the rows last said.
func (s *Screen) abandon() {
	s.refresh()
	result := &ops.Result{Command: s.change.Intent.Command, Cluster: s.change.Cluster, Interrupted: true, Took: time.Since(s.began)}
	for _, r := range s.rows {
		if !r.State.Finished() {
			r.State = event.Stopped
		}
		result.Outcomes = append(result.Outcomes, event.Outcome{Name: r.Component, State: r.State, Message: r.Message, Problems: r.Problems})
	}
	s.over, s.result = true, result
	s.env.Exit.Results, s.env.Exit.Interrupted = append(s.env.Exit.Results, result), true
	s.env.Go(nav.Quit{})
}

func (s *Screen) moveCursor(by int) {
	s.steered = true
	s.table.Move(by, len(s.rows))
	s.text.Set(nil)
}

func (s *Screen) moveTab(by int) {
	tabs := s.tabs()
	s.tab = tabs[(slices.Index(tabs, s.openTab())+by+len(tabs))%len(tabs)]
	s.steered = s.steered || s.row().State == event.Failed
	s.text.Set(nil)
}

func (s *Screen) scroll(lines int) {
	if s.showsLog() {
		s.logs.Scroll(lines)
	} else {
		s.text.Scroll(lines)
	}
}

// afterwards handles the keys of a run that has ended. Each that would write shows its plan first.
func (s *Screen) afterwards(key string) tea.Cmd {
	switch failed := !s.result.OK(); {
	case key == "q":
		s.env.Go(nav.Quit{})
	case key == "enter" || key == "esc":
		s.env.Go(nav.Leave{})
	case key == "m":
		s.env.Go(nav.OpenMonitor{})
	case key == "r" && failed:
		s.env.Go(nav.OpenPreview{Intent: s.change.Intent, Retry: true})
	case key == "b" && s.wayBack() != nil:
		s.env.Go(nav.OpenPreview{Intent: *s.wayBack()})
	case key == "o" && !failed && s.result.Offer != nil:
		s.env.Go(nav.OpenPreview{Intent: *s.result.Offer})
	case key == "e" && failed && s.change.Intent.Config != nil:
		return s.editor.Open(s.change, s.row().Component, func(intent ops.Intent, err error) tea.Cmd {
			switch {
			case err == nil:
				s.env.Go(nav.OpenPreview{Intent: intent})
			case errors.Is(err, edit.ErrUnchanged):
				s.message = theme.Dim.Render("The values are as they were.")
			default:
				s.message = theme.Bad.Render("✗ " + text.Line(problem.From(err)[0].Headline()))
			}
			return nil
		})
	}
	return nil
}

// wayBack undoes a step, or the upgrades that failed. A first install has nothing to go back to.
func (s *Screen) wayBack() *ops.Intent {
	if s.result.Undo != nil || s.change.Intent.Config == nil || s.change.Intent.Flags.RollbackOnFailure {
		return s.result.Undo
	}
	var names []string
	for _, outcome := range s.result.Outcomes {
		if step := s.change.Plan.Step(outcome.Name); outcome.State == event.Failed && step != nil && step.Action != plan.Remove && step.Revise && step.Deployed != nil {
			names = append(names, outcome.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return new(ops.RollBack(names))
}

func (s *Screen) keys() (keys []frame.Key) {
	switch {
	case s.State().Typing:
		return frame.PromptKeys
	case s.result == nil && s.stopping:
		keys = append(keys, frame.Key{Name: "ctrl+c", Does: "quit now"})
	case s.result == nil:
		keys = append(keys, frame.Key{Name: "ctrl+c", Does: "stop"})
	default:
		keys = s.endKeys()
	}
	keys = append(keys, frame.Key{Name: "↑↓", Does: map[bool]string{true: "scroll", false: "row"}[s.zoomed]}, frame.Key{Name: "tab", Does: "pane"})
	if s.showsLog() {
		keys = append(keys, logpane.Keys[:2]...)
		keys = append(keys, frame.Key{Name: "z", Does: "zoom"}, logpane.Keys[2])
	} else {
		keys = append(keys, frame.Key{Name: "/", Does: "search"}, frame.Key{Name: "z", Does: "zoom"})
	}
	return append(keys, textview.ScrollKeys...)
}

func (s *Screen) endKeys() (keys []frame.Key) {
	if !s.result.OK() {
		keys = append(keys, frame.Key{Name: "r", Does: "retry"})
		if s.change.Intent.Config != nil {
			keys = append(keys, frame.Key{Name: "e", Does: "edit values"})
		}
	} else if s.result.Offer != nil {
		keys = append(keys, frame.Key{Name: "o", Does: s.result.Offer.Command})
	}
	if s.wayBack() != nil {
		keys = append(keys, frame.Key{Name: "b", Does: "roll back"})
	}
	return append(keys,
		frame.Key{Name: "enter", Does: "back", More: "leave this screen", HelpOnly: !s.returns},
		frame.Key{Name: "m", Does: "monitor", HelpOnly: s.returns}, frame.Key{Name: "q", Does: "quit"},
	)
}
