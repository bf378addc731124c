// Package wizard asks an interview's questions. It knows no mesh or add-on by name.
package wizard

import (
	"bytes"
	"context"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/tui/widget/nav"
)

// Screen is the wizard.
type Screen struct {
	env       nav.Env
	stop      context.CancelFunc
	saveOnly  bool
	interview *interview.Interview

	// home is true while the wizard only stands in for whichever screen suits the cluster.
	home  bool
	field *field
	// touched is true once the user has changed the field, whose answer then outlasts what the cluster suggests.
	touched bool
	refusal error
	top     int
	// reviewed is the config that the preview above this screen has, or nil.
	reviewed *config.Config

	importing bool

	survey   *survey
	versions map[string][]string
}

// survey is a look at one context. Both its results are nil until it has answered.
type survey struct {
	context string
	look    *ops.Look
	err     error
}

// New reads only local files.
func New(env nav.Env, open nav.OpenWizard) (*Screen, error) {
	questions, err := env.Session.Interview(nil)
	if err != nil {
		return nil, err
	}
	s := &Screen{env: env, saveOnly: open.SaveOnly, home: open.Home, interview: questions}
	s.env.Context, s.stop = context.WithCancel(env.Context)
	s.ask(0)
	return s, nil
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Busy: s.importing || s.survey.look == nil && s.survey.err == nil, Typing: s.field.typed()}
}

// Close implements nav.Screen.
func (s *Screen) Close() { s.stop() }

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Shown:
		if s.survey == nil {
			return tea.Batch(s.look(), s.listVersions)
		}
		s.resume(msg.Edited)
	case nav.Wheel:
		if _, at := s.field.under(); at >= 0 && msg.Rows() > 0 {
			return s.key(tea.KeyMsg{Type: tea.KeyDown})
		} else if at >= 0 {
			return s.key(tea.KeyMsg{Type: tea.KeyUp})
		}
	case tea.KeyMsg:
		return s.key(msg)
	}
	return nil
}

func (s *Screen) key(key tea.KeyMsg) tea.Cmd {
	s.refusal, s.home = nil, false
	switch name := key.String(); {
	case s.importing && name != "q":
	case name == "enter" || name == "tab":
		if s.refusal = s.interview.Answer(s.field.asked.Key, s.field.answer()); s.refusal != nil {
			return nil
		}
		if s.interview.Imports() && s.onLast() {
			return s.takeOver()
		}
		s.next()
	case name == "esc" || name == "shift+tab":
		if s.touched {
			_ = s.interview.Answer(s.field.asked.Key, s.field.answer()) // a bad answer is no reason to keep the user here
		}
		if s.index() == 0 {
			s.env.Go(nav.Back{})
		}
		s.ask(s.index() - 1)
	case name == "ctrl+r":
		return s.look()
	case name == "q" && !s.field.typed():
		s.env.Go(nav.Quit{})
	default:
		before := s.field.answer()
		s.field.Update(key)
		s.touched = s.touched || s.field.answer() != before
		if s.touched && !s.field.typed() && s.field.asked.Kind != spec.Select {
			s.refusal = s.interview.Answer(s.field.asked.Key, s.field.answer()) // so that the side panel keeps up
		}
	}
	if s.interview.Context() != s.survey.context {
		return s.look()
	}
	return nil
}

// index is the place of the field's question, or -1 if it has ceased to apply.
func (s *Screen) index() int {
	return slices.IndexFunc(s.interview.Questions(), func(q interview.Asked) bool { return q.Key == s.field.asked.Key })
}

func (s *Screen) onLast() bool { return s.index() == len(s.interview.Questions())-1 }

func (s *Screen) ask(index int) {
	questions, width := s.interview.Questions(), 80
	if s.field != nil {
		width = s.field.width
	}
	q := questions[max(min(index, len(questions)-1), 0)]
	s.field, s.touched = newField(q, q.Answer, width, fieldTheme()), false
}

func (s *Screen) next() {
	next, cfg := s.index()+1, s.interview.Config()
	switch {
	case next < len(s.interview.Questions()):
		s.ask(next)
	case !s.saveOnly:
		s.reviewed = cfg
		s.env.Go(nav.OpenPreview{Intent: ops.Apply(cfg, ops.Flags{}), WizardStep: len(s.steps())})
	default:
		if s.refusal = cfg.Save(); s.refusal == nil {
			s.env.Exit.Saved = cfg.Path
			s.env.Go(nav.Quit{})
		}
	}
}

// takeOver makes the file from the cluster. Releases to adopt go straight to the
// preview; a config that meshup applied before fills in the questions.
func (s *Screen) takeOver() tea.Cmd {
	s.importing = true
	kubeContext := s.interview.Context()
	return func() tea.Msg {
		imported, err := s.env.Session.ImportAndSave(s.env.Context, kubeContext)
		return nav.Then(func() tea.Cmd {
			if s.importing, s.refusal = false, err; err != nil || s.env.Context.Err() != nil {
				return nil
			}
			s.env.Exit.Saved = imported.Config.Path
			s.resume(imported.Config)
			switch {
			case len(imported.Releases) == 0:
				s.ask(0)
			case s.saveOnly:
				s.env.Go(nav.Quit{})
			default:
				s.env.Go(nav.OpenPreview{Intent: ops.Apply(imported.Config, ops.Flags{}), WizardStep: len(s.steps())})
			}
			return nil
		})
	}
}

// resume comes back from the preview. Values edited there become part of what the questions start from.
func (s *Screen) resume(edited *config.Config) {
	if s.reviewed = nil; edited == nil {
		return
	}
	questions, err := s.env.Session.Interview(edited)
	if s.refusal = err; err == nil {
		s.interview = questions
		s.learn()
		s.ask(len(questions.Questions()) - 1)
	}
}

func (s *Screen) look() tea.Cmd {
	current := &survey{context: s.interview.Context()}
	s.survey = current
	s.learn()
	return func() tea.Msg {
		look, err := s.env.Session.Look(s.env.Context, current.context)
		return nav.Then(func() tea.Cmd {
			current.look, current.err = look, err
			if s.home && err == nil && (look.Managed || look.Mesh != "") {
				s.env.Go(nav.OpenMonitor{})
			}
			s.learn()
			return nil
		})
	}
}

func (s *Screen) listVersions() tea.Msg {
	versions := s.env.Session.MeshVersions(s.env.Context)
	return nav.Then(func() tea.Cmd {
		s.versions = versions
		s.learn()
		return nil
	})
}

// learn tells the interview what is known by now, without disturbing the user.
func (s *Screen) learn() {
	if s.env.Context.Err() != nil {
		return
	}
	before, look := s.index(), s.survey.look
	if look == nil {
		look = &ops.Look{Serves: func(string, string) bool { return false }}
	}
	look.Tell(s.interview)
	s.interview.LearnVersions(s.versions)
	if at := s.index(); at < 0 {
		s.ask(before)
	} else if q := s.interview.Questions()[at]; s.touched {
		s.field = s.field.rebuilt(q, s.field.answer(), s.field.width)
	} else {
		s.field = s.field.rebuilt(q, q.Answer, s.field.width)
	}
	// A fast typist reaches the preview before the cluster has answered.
	if cfg := s.interview.Config(); s.reviewed != nil && !bytes.Equal(cfg.Doc.Bytes(), s.reviewed.Doc.Bytes()) {
		s.reviewed = cfg
		s.env.Go(nav.Revise{Intent: ops.Apply(cfg, ops.Flags{})})
	}
}
