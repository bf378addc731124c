package rollout

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
)

// Actions implements nav.Screen.
func (s *Screen) Actions() []keys.Action {
	leftBehind := s.rows.Steered || s.logs.Paused()
	own := []keys.Action{
		keys.Do(keys.Follow, "Follow the run again", s.follow).When(leftBehind),
		keys.Do(keys.Canary, "Watch it on the canary screen", s.env.Going(nav.Watch{})).When(s.from.Shortcuts != nil),
	}
	if !s.run.Active() {
		own = s.afterwards()
	}
	return s.board.Actions(slices.Concat(own, []keys.Action{
		keys.Steer(keys.Tab, "Logs, events, resources; also [ ]", func(direction int) { s.turnTo(panel.Turn(s.tabs(), s.openTab(), direction)) }),
		keys.Do(keys.Logs, "Show the logs", func() { s.turnTo(logsTab) }).Quietly(),
	})...)
}

func (s *Screen) follow() {
	s.rows.Steered = false
	s.logs.Follow()
}

func (s *Screen) turnTo(t tab) {
	s.tab, s.rows.Steered = t, s.rows.Steered || s.rows.Current().Failure != nil
	s.text.Set(nil)
}

// afterwards is the actions of a run that has ended. Each that would write shows its plan first.
func (s *Screen) afterwards() []keys.Action {
	result, intent := s.run.Result, s.run.Change.Intent
	failed := !result.OK()
	return []keys.Action{
		keys.Do(keys.Again, "Retry: plan it again", func() { s.preview(nav.OpenPreview{Intent: intent, Retry: true}) }).As("retry").When(failed),
		keys.Begin(keys.Edit, "Edit this component's values", s.edit).When(failed && intent.Editable()),
		keys.Do(keys.RollBack, "Roll back", func() { s.preview(nav.OpenPreview{Intent: *result.Undo}) }).When(result.Undo != nil),
		keys.Do(keys.Restart, "Restart pods that have an old proxy", func() { s.preview(nav.OpenPreview{Intent: *result.Offer}) }).
			When(!failed && result.Offer != nil),
		keys.Do(keys.Enter, "Leave this screen", s.env.Going(nav.Leave{})).As("back").QuietUnless(s.env.Returns()),
		keys.Do(keys.Back, "Go back", s.env.Going(nav.Leave{})).Quietly(),
		keys.Do(keys.Monitor, "Open the monitor", s.env.Going(nav.OpenMonitor{})),
		keys.Do(keys.Stop, "Quit now", s.env.Going(nav.Quit{})).Quietly(), // the run was not interrupted, so its result gives the exit code
	}
}

func (s *Screen) edit() tea.Cmd {
	return s.editor.Open(s.run.Change, s.rows.Current().Component, func(intent ops.Intent, err error) tea.Cmd {
		if err != nil {
			s.message = edit.Message(err)
		} else {
			s.preview(nav.OpenPreview{Intent: intent, Unsaved: true})
		}
		return nil
	})
}

// preview opens a change that follows from this one, and so ends on the same screen.
func (s *Screen) preview(next nav.OpenPreview) {
	next.Shortcuts = s.from.Shortcuts
	s.env.Go(next)
}
