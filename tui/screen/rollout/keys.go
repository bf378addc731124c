package rollout

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/event"
	"meshup/presets/ops"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

func (s *Screen) key(key tea.KeyMsg) tea.Cmd {
	name := key.String()
	s.message = ""
	switch {
	case name == "ctrl+c":
		s.interrupt()
	case name == "f" && s.leftBehind() && !s.panes.Typing():
		s.steered = false
	case s.panes.Key(key):
	case name == "tab" || name == "right" || name == "l":
		s.moveTab(1)
	case name == "shift+tab" || name == "left" || name == "h":
		s.moveTab(-1)
	case s.over:
		return s.afterwards(name)
	case name == "q" || name == "esc":
		s.message = theme.Warn.Render("! The run is under way. ctrl+c stops it.")
	}
	return nil
}

// leftBehind reports whether the run goes on while the user keeps the cursor on one row.
func (s *Screen) leftBehind() bool { return s.steered && !s.over && !s.panes.Logs.Paused() }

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
	s.panes.Text.Set(nil)
}

func (s *Screen) moveTab(by int) {
	tabs := s.tabs()
	s.tab = tabs[(slices.Index(tabs, s.openTab())+by+len(tabs))%len(tabs)]
	s.steered = s.steered || s.row().State == event.Failed
	s.panes.Text.Set(nil)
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
		s.preview(nav.OpenPreview{Intent: s.change.Intent, Retry: true})
	case key == "b" && s.result.Undo != nil:
		s.preview(nav.OpenPreview{Intent: *s.result.Undo})
	case key == "o" && !failed && s.result.Offer != nil:
		s.preview(nav.OpenPreview{Intent: *s.result.Offer})
	case key == "e" && failed && s.change.Intent.Editable():
		return s.editor.Open(s.change, s.row().Component, func(intent ops.Intent, err error) tea.Cmd {
			if err != nil {
				s.message = edit.Message(err)
			} else {
				s.preview(nav.OpenPreview{Intent: intent})
			}
			return nil
		})
	}
	return nil
}

// preview opens a change that follows from this one, and so ends on the same screen.
func (s *Screen) preview(next nav.OpenPreview) {
	next.Shortcuts = s.from.Shortcuts
	s.env.Go(next)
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
	reading := s.panes.Keys()
	if s.leftBehind() || s.over {
		reading = slices.DeleteFunc(reading, func(key frame.Key) bool { return key.Name == "f" })
	}
	if s.leftBehind() {
		keys = append(keys, frame.Key{Name: "f", Does: "follow", More: "follow the run again"})
	}
	moving := []frame.Key{{Name: "↑↓", Does: "row"}, {Name: "tab", Does: "pane", More: "next pane; also ← →"}}
	if s.panes.Zoomed {
		moving[0].Does = "scroll"
	}
	return slices.Concat(keys, moving, reading, textview.ScrollKeys)
}

func (s *Screen) endKeys() (keys []frame.Key) {
	if !s.result.OK() {
		keys = append(keys, frame.Key{Name: "r", Does: "retry"})
		if s.change.Intent.Editable() {
			keys = append(keys, frame.Key{Name: "e", Does: "edit values"})
		}
	} else if s.result.Offer != nil {
		keys = append(keys, frame.Key{Name: "o", Does: s.result.Offer.String()})
	}
	if s.result.Undo != nil {
		keys = append(keys, frame.Key{Name: "b", Does: "roll back"})
	}
	return append(keys,
		frame.Key{Name: "enter", Does: "back", More: "leave this screen", HelpOnly: !s.env.Returns()},
		frame.Key{Name: "m", Does: "monitor", HelpOnly: s.env.Returns()}, frame.Key{Name: "q", Does: "quit"},
	)
}
