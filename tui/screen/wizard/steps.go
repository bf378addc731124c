package wizard

import (
	"cmp"
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/presets/valid"
	"meshup/tui/widget/theme"
)

// reviewStep ends the list. It has no page here: it leads to the preview.
const reviewStep spec.Step = "Review"

// stepNames lists the steps that have a question.
func (s *Screen) stepNames() []spec.Step {
	return slices.DeleteFunc(slices.Clone(spec.Steps), func(step spec.Step) bool { return len(s.questionsOf(step)) == 0 })
}

func (s *Screen) questionsOf(step spec.Step) []interview.Asked {
	return slices.DeleteFunc(slices.Clone(s.interview.Questions()), func(q interview.Asked) bool { return q.Step != step })
}

// layOut makes the lists follow the answers.
func (s *Screen) layOut() {
	names := s.stepNames()
	if !slices.Contains(names, s.step) {
		s.goTo(names[0])
		return
	}
	if !s.open.SaveOnly {
		names = append(names, reviewStep)
	}
	s.steps.Set(names)
	lines := questionLines(s.questionsOf(s.step))
	if s.step == spec.StepSettings {
		lines = settingLines(s.questionsOf(s.step))
	}
	s.lines.Set(slices.DeleteFunc(lines, func(l line) bool { return s.compact && l.title == "" }))
}

func (s *Screen) goTo(step spec.Step) {
	s.step, s.seen[step], s.input = step, true, nil
	s.lines.Filter().Clear()
	s.lines.Remeasure()
	s.layOut()
	s.steps.Select(string(step))
	s.lines.SelectFirst()
	s.moveToAnswer(s.lines.Current().question)
}

func (s *Screen) goToQuestion(key string) {
	questions := s.interview.Questions()
	if at := slices.IndexFunc(questions, func(q interview.Asked) bool { return q.Key == key }); at >= 0 {
		s.goTo(questions[at].Step)
		s.moveToAnswer(questions[at])
	}
}

// moveToAnswer puts the cursor on a question: on its chosen option if it has one, else on its first line.
func (s *Screen) moveToAnswer(q interview.Asked) {
	s.lines.Steered = false
	for _, l := range slices.Backward(s.lines.Rows()) {
		if l.kind == heading || l.question.Key != q.Key {
			continue
		}
		s.lines.Select(l.name())
		if l.kind == radio && l.isChosen() {
			return
		}
	}
}

// jump goes to a step by its place in the list. The one after the last is the review.
func (s *Screen) jump(index int) tea.Cmd {
	names := s.stepNames()
	if index >= len(names) {
		return s.finish()
	}
	s.board.Focus = &s.linesPanel
	s.goTo(names[max(index, 0)])
	return nil
}

func (s *Screen) stepIndex() int { return slices.Index(s.stepNames(), s.step) }

// next goes to the question after one. Checkboxes that stand together count as one question.
func (s *Screen) next(after interview.Asked) tea.Cmd {
	questions := s.questionsOf(s.step)
	at := slices.IndexFunc(questions, func(q interview.Asked) bool { return q.Key == after.Key })
	for i := at + 1; i < len(questions); i++ {
		if together := i > 0 && isYesOrNo(questions[i]) && isYesOrNo(questions[i-1]); !together {
			s.layOut()
			s.moveToAnswer(questions[i])
			return nil
		}
	}
	return s.jump(s.stepIndex() + 1)
}

func (s *Screen) stepCells(step spec.Step) []string {
	number := theme.Dim.Render(fmt.Sprint(slices.Index(s.steps.Rows(), step) + 1))
	symbol := "○"
	if step == s.step {
		symbol = "●"
	} else if s.seen[step] {
		symbol = "✓"
	}
	return []string{number + " " + theme.Mark(symbol) + " " + string(step), theme.Dim.Render(s.brief(step))}
}

// brief is a step's answers in a word.
func (s *Screen) brief(step spec.Step) string {
	questions, ticked, changed := s.questionsOf(step), 0, 0
	for _, q := range questions {
		if q.Changed() {
			changed++
		}
		if q.Kind == spec.Multi {
			ticked += len(valid.Items(q.Answer))
		} else if isYesOrNo(q) && q.Answer == spec.Yes {
			ticked++
		}
	}
	switch {
	case len(questions) == 0, step == spec.StepSettings && changed == 0:
		return ""
	case step == spec.StepSettings:
		return fmt.Sprint(changed, " set")
	case step == spec.StepCluster:
		return cmp.Or(s.clusterHeader().Context, spoken(questions[0]))
	case questions[0].Kind == spec.List && questions[0].Answer != "":
		return fmt.Sprint(len(valid.Items(questions[0].Answer)), " named")
	case questions[0].Kind == spec.Multi || isYesOrNo(questions[0]):
		return fmt.Sprint(ticked, " on")
	}
	return spoken(questions[0])
}
