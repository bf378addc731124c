package preview

import (
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/plan"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/spec"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/edit"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/theme"
)

// Actions implements nav.Screen.
func (s *Screen) Actions() []keys.Action {
	blocked, editable := s.problems.Err() != nil, s.open.Intent.Editable()
	binding := keys.Confirm
	if s.open.Intent.Applies() {
		binding = keys.Apply
	}
	actions := []keys.Action{
		keys.Do(binding, "Apply this plan", s.apply).QuietUnless(!blocked && !s.busy()),
		keys.Begin(keys.Again, "Plan again", s.plan).As("plan again").QuietUnless(blocked),
	}
	for i, choice := range s.choices() {
		actions = append(actions, keys.Begin(keys.Number(i+1, choice.Flag), "Plan again with "+choice.Flag, func() tea.Cmd { return s.choose(choice) }))
	}

	page := s.pages[s.shown]
	hasCRDs := page != nil && slices.ContainsFunc(page.marks, func(m mark) bool { return m.isCRD })
	return s.board.Actions(append(actions,
		keys.Steer(keys.Tab, "Diff, values, manifests, patches; also [ ]", s.turnTab).When(s.onComponent()),
		keys.Begin(keys.Edit, "Edit this component's values", s.edit).As("edit").When(editable && s.onComponent()),
		keys.Do(keys.Tick, "Fold or unfold the CRDs", func() { s.crds = !s.crds }).As("fold CRDs").When(hasCRDs),
		keys.Do(keys.Enter, "Read this page", func() { s.board.Focus = &s.textPanel }).Quietly(),
		keys.Do(keys.Save, "Save the file and quit, applying nothing", s.save).When(editable),
		keys.Do(keys.Back, "Go back", s.back).QuietUnless(s.env.Returns()),
	)...)
}

func (s *Screen) turnTab(direction int) { s.tab = panel.Turn(tabs, s.openTab(), direction) }

func (s *Screen) back() {
	// The wizard keeps the edits. Any other screen would lose them.
	s.env.Discarding(s.open.Unsaved && !s.open.FromWizard, nav.Leave{Edited: s.edited})
}

func stillPlanning() string {
	return theme.Warn.Render("! Still planning, so nothing was done. Press it again once the plan is whole.")
}

func (s *Screen) apply() {
	switch {
	case s.busy():
		s.message = stillPlanning()
	case s.problems.Err() != nil:
		s.rows.Select(checksRow)
		s.message = theme.Bad.Render("✗ Cannot apply: mend " + text.Count(len(s.problems.Errors()), "problem") + " first, then press r to plan again.")
	case s.danger() != "":
		s.askForTheContext()
	default:
		s.run()
	}
}

func (s *Screen) run() {
	from := s.open
	from.FromFile = from.FromFile && s.edited == nil
	s.env.Go(nav.OpenRollout{Change: s.change, From: from})
}

// danger says what the plan does that must not be one slip away, or is "".
func (s *Screen) danger() string {
	intent := s.change.Intent
	deletesData := func(c *plan.Change) bool { return c.Op == plan.Delete && plan.HoldsData(c.Ref) }
	switch {
	case !s.change.Writes():
		return ""
	case intent.Flags.DeleteData, slices.ContainsFunc(s.change.Plan.Steps, func(step *plan.Step) bool { return slices.ContainsFunc(step.All(), deletesData) }):
		return "This deletes data, which cannot be brought back."
	case intent.Command == spec.Uninstall && len(intent.Args) == 0:
		return "This removes everything that meshup installed."
	}
	return ""
}

func (s *Screen) askForTheContext() {
	change, name := s.change, s.change.Cluster.Context
	s.env.Go(nav.Ask{Dialog: dialog.NewPrompt("Are you sure?", s.danger()+"\nTo go on, type the name of the context: "+name, "", func(typed string) error {
		if strings.TrimSpace(typed) != name || s.change != change {
			return errors.New("that is not its name, so nothing was done")
		}
		s.run()
		return nil
	})})
}

func (s *Screen) save() {
	cfg := s.open.Intent.Config
	if err := cfg.Save(); err != nil {
		s.message = frame.Refusal(err)
		return
	}
	s.env.Exit.Saved, s.env.Exit.Err = cfg.Path, nil
	s.env.Go(nav.Quit{})
}

func (s *Screen) edit() tea.Cmd {
	switch {
	case s.busy():
		s.message = stillPlanning()
		return nil
	case s.editable == nil:
		s.message = frame.Refusal(errors.New("there is no plan whose values could be edited"))
		return nil
	}
	component := s.rows.Current()
	return s.editor.Open(s.editable, component, func(intent ops.Intent, err error) tea.Cmd {
		// Going back to the last values that could be planned mends a failure, though they are unchanged.
		mends := errors.Is(err, edit.ErrUnchanged) && s.failure != nil
		if err != nil && !mends {
			s.message = edit.Message(err)
			return nil
		}
		s.open.Intent, s.open.Unsaved, s.edited = intent, true, intent.Config
		return tea.Batch(s.plan(), s.turnPage())
	})
}

// choices are the flags that would overrule what is refused or left alone. The keys 1 to 9 pick them.
func (s *Screen) choices() []ops.Choice {
	choices := s.open.Intent.Choices(s.problems, nil)
	if s.change != nil {
		choices = s.change.Choices()
	}
	if s.open.Resolve != nil { // there is no intent yet to set a flag on
		return nil
	}
	return choices[:min(len(choices), 9)]
}

// choose plans again with a flag set. The new plan is shown, and asked about, like any other.
func (s *Screen) choose(choice ops.Choice) tea.Cmd {
	s.open.Intent, s.open.Confirmed = choice.Intent, false
	return s.plan()
}
