package wizard

import (
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/text"
	"meshup/engine/versions"
	"meshup/presets/spec"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/theme"
)

// Actions implements nav.Screen.
func (s *Screen) Actions() []keys.Action {
	switch {
	case s.importing:
		return nil
	case s.input != nil:
		return s.typingActions()
	}

	var actions []keys.Action
	switch s.board.Focus {
	case &s.linesPanel:
		actions = s.lineActions()
	case &s.stepsPanel:
		open := func() tea.Cmd { return s.jump(slices.Index(s.steps.Rows(), s.steps.Current())) }
		actions = []keys.Action{keys.Begin(keys.Enter, "Open this step", open)}
	}
	turn := keys.Steer(keys.Tab, "Previous step, next step; also [ ]", func(direction int) { s.jump(min(s.stepIndex()+direction, len(s.stepNames())-1)) })
	actions = append(actions, turn.As("step"), s.finishAction(s.finish))
	for i, step := range s.steps.Rows() {
		actions = append(actions, keys.Begin(keys.Number(i+1, ""), "Go to "+string(step), func() tea.Cmd { return s.jump(i) }).Quietly())
	}
	return s.board.Actions(append(actions,
		keys.Do(keys.Back, "Back a step", s.back).When(s.stepIndex() > 0 || s.env.Returns()),
		keys.Do(keys.Save, "Save the file and quit, applying nothing", s.save).When(!s.interview.Imports()).Quietly(),
		keys.Begin(keys.Again, "Look at the cluster again", s.look).QuietUnless(s.survey.err != nil),
	)...)
}

func (s *Screen) finishAction(finish func() tea.Cmd) keys.Action {
	if s.open.SaveOnly {
		return keys.Begin(keys.Review, "Save the file now", finish).As("save now")
	}
	return keys.Begin(keys.Review, "Review the plan now", finish)
}

func (s *Screen) back() {
	if s.stepIndex() > 0 {
		s.jump(s.stepIndex() - 1)
		return
	}
	s.env.Discarding(s.State().Unsaved, nav.Back{})
}

func (s *Screen) lineActions() []keys.Action {
	l, found := s.lines.Row()
	next := keys.Begin(keys.Enter, "Next question", func() tea.Cmd { return s.next(l.question) }).As("next")
	flip := func() { s.answer(l, l.toggled()) }
	toggle := keys.Do(keys.Tick, "Tick, or untick", flip)
	switch {
	case !found:
		return nil
	case l.kind == onward:
		return []keys.Action{keys.Begin(keys.Enter, "Go on", s.finish).As("next")}
	case l.kind == setting && isYesOrNo(l.question):
		return []keys.Action{keys.Do(keys.Enter, "Change this setting", flip).As("change"), toggle.Quietly()}
	case l.kind == setting:
		ask := nav.Ask{Dialog: &settingDialog{asked: l.question, interview: s.interview}}
		return []keys.Action{keys.Do(keys.Enter, "Change this setting", s.env.Going(ask)).As("change")}
	case l.kind == typed:
		return []keys.Action{next, {Binding: keys.Letters, Title: "Type the answer", Steers: true, Run: s.beginTyping}}
	case l.kind == radio:
		choose := keys.Begin(keys.Enter, "Choose this, and go on", func() tea.Cmd { return s.chooseAndGoOn(l) }).As("next")
		return []keys.Action{choose, keys.Do(keys.Tick, "Choose this", flip).As("choose")}
	}
	return []keys.Action{next, toggle}
}

func (s *Screen) chooseAndGoOn(l line) tea.Cmd {
	// An answer that is only the suggested one is not recorded, so that it follows what the cluster turns out to be.
	if !l.isChosen() && !s.answer(l, l.toggled()) {
		return nil
	}
	return s.next(l.question)
}

// answer reports whether the answer was taken.
func (s *Screen) answer(l line, answer string) bool {
	if s.upgrades(l, answer) {
		s.offerCanary(answer)
		return false
	}
	s.refusal = s.interview.Answer(l.question.Key, answer)
	return s.refusal == nil
}

// upgrades reports whether an answer is a newer version for the mesh that is running.
func (s *Screen) upgrades(l line, answer string) bool {
	look, q := s.survey.look, l.question
	isLive := look != nil && look.Managed && look.Mesh == q.Group && s.interview.Existing()
	return isLive && !s.open.SaveOnly && q.Step == spec.StepVersion && versions.Older(q.Offered, answer)
}

func (s *Screen) offerCanary(version string) {
	// The canary screen goes by the file as it is saved.
	if chosen := s.interview.Context(); chosen != "" && text.Line(chosen) != s.env.Session.ContextName() {
		s.refusal = fmt.Errorf("to upgrade the mesh on %s, press S to save the file with that context, and then run `meshup canary`", chosen)
		return
	}

	said := "This mesh is running, so it is upgraded a few workloads at a time, and each is judged by its traffic. The canary screen does that."
	if s.State().Unsaved {
		said += " Your other changes here are not saved, and would be lost."
	}
	s.env.Go(nav.Ask{Dialog: &dialog.Confirm{
		Title: "Upgrade to " + text.Line(version) + "?", Text: said,
		Word: "open the canary screen", Yes: s.env.Picking(nav.OpenCanary{Version: version}),
	}})
}

func (s *Screen) beginTyping(pressed tea.KeyMsg) tea.Cmd {
	s.input = new(theme.Input("› "))
	s.input.SetValue(s.lines.Current().question.Answer)
	if pressed.Type != tea.KeySpace {
		*s.input, _ = s.input.Update(pressed)
	}
	return nil
}

// typingActions all take the answer first, but for esc.
func (s *Screen) typingActions() []keys.Action {
	l := s.lines.Current()
	taken := func() bool {
		if s.answer(l, s.input.Value()) {
			s.input = nil
		}
		return s.input == nil
	}
	then := func(goOn func() tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			if !taken() {
				return nil
			}
			return goOn()
		}
	}
	return []keys.Action{
		keys.Begin(keys.Enter, "Next question", then(func() tea.Cmd { return s.next(l.question) })).As("next"),
		keys.Do(keys.Back, "Drop what you typed", func() { s.input = nil }).As("cancel"),
		s.finishAction(then(s.finish)),
		keys.Steer(keys.Line, "Up, down", func(direction int) {
			if taken() {
				s.lines.Scroll(direction)
			}
		}).Quietly(),
	}
}
