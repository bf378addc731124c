// Package wizard asks an interview's questions. It knows no mesh or add-on by name.
package wizard

import (
	"bytes"
	"context"
	"slices"

	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
)

// Screen is the wizard.
type Screen struct {
	env       nav.Env
	stop      context.CancelFunc
	open      nav.OpenWizard
	interview *interview.Interview

	step spec.Step
	// seen holds the steps that the user has been to.
	seen map[spec.Step]bool
	// input is the answer that is being typed, or nil.
	input   *textinput.Model
	refusal error
	// reviewed is the config that the preview above this screen has, or nil. hasEdits is true once values were edited there.
	reviewed  *config.Config
	hasEdits  bool
	importing bool

	// compact is true on a short terminal.
	compact bool

	survey   *survey
	versions map[string][]string
	price    price

	steps                                      table.Table[spec.Step]
	lines                                      table.Table[line]
	trouble, about, stack, cost, answers, file textview.View

	stepsPanel, linesPanel, troublePanel, aboutPanel, stackPanel, costPanel, answersPanel, filePanel panel.Panel
	board                                                                                            panel.Board
}

// survey is a look at one context. Both its results are nil until it has answered.
type survey struct {
	context string
	look    *ops.Look
	err     error
}

func (s *survey) answered() bool { return s.look != nil || s.err != nil }

// New reads only local files.
func New(env nav.Env, open nav.OpenWizard) (*Screen, error) {
	questions, err := env.Session.Interview(nil)
	if err != nil {
		return nil, err
	}
	questions.ListSettings()
	s := &Screen{env: env, open: open, interview: questions, seen: map[spec.Step]bool{}, survey: &survey{}}
	s.env.Context, s.stop = context.WithCancel(env.Context)
	s.makePanels()
	s.goTo(s.stepNames()[0])
	s.goToQuestion(open.Question)
	return s, nil
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	changed := slices.ContainsFunc(s.interview.Questions(), interview.Asked.Changed)
	return nav.State{
		Beat:   nav.BeatWhile(s.importing || !s.survey.answered() || s.price.pending),
		Typing: s.input != nil || s.board.Typing(), Unsaved: changed || s.hasEdits,
	}
}

// Close implements nav.Screen.
func (s *Screen) Close() { s.stop() }

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Shown:
		if s.reviewed == nil && !s.survey.answered() {
			return tea.Batch(s.look(), s.listVersions())
		}
		s.resume(msg.Edited)
		return s.reprice()
	case nav.Hidden:
		s.price.cancel()
	case nav.Pressed:
		s.refusal, s.open.Home = nil, false
	case nav.Acted:
		return s.afterKey()
	case tea.KeyMsg:
		if s.input != nil {
			*s.input, _ = s.input.Update(msg)
		}
		s.board.Update(msg)
	case panel.Mouse:
		if s.input == nil {
			s.board.Update(msg)
		}
	}
	return nil
}

func (s *Screen) afterKey() tea.Cmd {
	if chosen, found := s.steps.Row(); found && chosen != s.step && chosen != reviewStep {
		s.goTo(chosen)
	}
	s.layOut()
	if s.interview.Context() != s.survey.context {
		return s.look()
	}
	return s.reprice()
}

// finish goes on from the last question, or from any: to the preview, to an import, or to the end.
func (s *Screen) finish() tea.Cmd {
	switch {
	case s.interview.Imports():
		return s.takeOver()
	case s.open.SaveOnly:
		s.save()
	default:
		s.reviewed = s.interview.Config()
		s.env.Go(nav.OpenPreview{Intent: ops.Apply(s.reviewed, ops.Flags{}), FromWizard: true})
	}
	return nil
}

func (s *Screen) save() {
	cfg := s.interview.Config()
	s.refusal = cfg.Save()
	if s.refusal == nil {
		s.env.Exit.Saved = cfg.Path
		s.env.Go(nav.Quit{})
	}
}

// takeOver makes the file from the cluster. Releases to adopt go straight to the
// preview; a config that meshup applied before fills in the questions.
func (s *Screen) takeOver() tea.Cmd {
	s.importing = true
	kubeContext := s.interview.Context()
	read := func(ctx context.Context) (*ops.Imported, error) { return s.env.Session.ImportAndSave(ctx, kubeContext) }
	return nav.Fetch(s.env.Context, read, func(imported *ops.Imported, err error) tea.Cmd {
		s.importing, s.refusal = false, err
		if err != nil {
			return nil
		}
		s.env.Exit.Saved = imported.Config.Path
		s.startFrom(imported.Config)
		switch {
		case len(imported.Releases) == 0:
			s.goTo(s.stepNames()[0])
			s.goToQuestion(s.open.Question)
			return s.reprice()
		case s.open.SaveOnly:
			s.env.Go(nav.Quit{})
		default:
			s.env.Go(nav.OpenPreview{Intent: ops.Apply(imported.Config, ops.Flags{}), FromWizard: true})
		}
		return nil
	})
}

// resume comes back from the preview. Values edited there become part of what the questions start from.
func (s *Screen) resume(edited *config.Config) {
	s.reviewed = nil
	s.steps.Select(string(s.step))
	if edited != nil {
		s.hasEdits = true
		s.startFrom(edited)
	}
}

func (s *Screen) startFrom(base *config.Config) {
	questions, err := s.env.Session.Interview(base)
	s.refusal = err
	if err == nil {
		questions.ListSettings()
		s.interview = questions
		s.learn()
	}
}

func (s *Screen) look() tea.Cmd {
	current := &survey{context: s.interview.Context()}
	s.survey = current
	s.learn()
	read := func(ctx context.Context) (*ops.Look, error) { return s.env.Session.Look(ctx, current.context) }
	return nav.Fetch(s.env.Context, read, func(look *ops.Look, err error) tea.Cmd {
		current.look, current.err = look, err
		if s.open.Home && err == nil && (look.Managed || look.Mesh != "") {
			s.env.Go(nav.OpenMonitor{})
			return nil
		}
		s.learn()
		return s.reprice()
	})
}

func (s *Screen) listVersions() tea.Cmd {
	list := func(ctx context.Context) (map[string][]string, error) { return s.env.Session.MeshVersions(ctx), nil }
	return nav.Fetch(s.env.Context, list, func(versions map[string][]string, _ error) tea.Cmd {
		s.versions = versions
		s.learn()
		return s.reprice()
	})
}

// learn tells the interview what is known by now, without disturbing the user.
func (s *Screen) learn() {
	look := s.survey.look
	if look == nil {
		look = &ops.Look{Serves: func(string, string) bool { return false }}
	}
	look.Tell(s.interview)
	s.interview.LearnVersions(s.versions)
	s.layOut()
	if !s.lines.Steered && s.input == nil { // the suggested answer may be another now
		s.moveToAnswer(s.lines.Current().question)
	}

	// A fast typist reaches the preview before the cluster has answered.
	if cfg := s.interview.Config(); s.reviewed != nil && !bytes.Equal(cfg.Doc.Bytes(), s.reviewed.Doc.Bytes()) {
		s.reviewed = cfg
		s.env.Go(nav.Revise{Intent: ops.Apply(cfg, ops.Flags{})})
	}
}
