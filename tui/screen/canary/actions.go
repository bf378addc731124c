package canary

import (
	"maps"
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/ops"
	"meshup/presets/spec"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/shortcut"
)

// stepKeys are the steps' keys, by the commands that advice names.
var stepKeys = shortcut.Keys{
	"canary start VERSION": "I", "canary shift NAMESPACE": "s", "canary promote": "p", "canary rollback": "b", "canary retire": "x",
}

// resumeKeys finish a step that was cut short.
var resumeKeys = map[spec.Command]string{
	spec.CanaryStart: "I", spec.CanaryShift: "s", spec.CanaryPromote: "p", spec.CanaryRollback: "b", spec.Upgrade: "A",
}

// shortcuts adds to stepKeys a step that was cut short, whose command has its arguments and flags.
func (s *Screen) shortcuts() shortcut.Keys {
	all := maps.Clone(stepKeys)
	for command, key := range resumeKeys {
		if s.stands(command) {
			all[s.env.Live.Picture.Step.Resume] = key
		}
	}
	return all
}

// Actions implements nav.Screen.
func (s *Screen) Actions() []keys.Action {
	details := keys.Do(keys.Details, "Show the whole run, with its logs", s.env.Going(nav.Back{}))
	switch {
	case !s.ready():
		return []keys.Action{keys.Begin(keys.Again, "Connect again", s.env.Live.Start).When(s.env.Live.Err != nil)}
	case s.planning != "":
		return []keys.Action{keys.Do(keys.Back, "Stop planning", s.giveUp).As("cancel")}
	case s.env.Run.Active():
		return s.board.Actions(append([]keys.Action{details}, s.looking()...)...)
	}
	return s.board.Actions(slices.Concat(s.choosing(), s.steps(), s.looking(), s.settingActions(), []keys.Action{
		keys.Do(keys.Back, "Dismiss the refusal", s.giveUp).When(s.refusal != nil).Quietly(),
		keys.Do(keys.Monitor, "Open the monitor", s.env.Going(nav.OpenMonitor{})),
		keys.Do(keys.Back, "Go back", s.env.Going(nav.Back{})).When(s.env.Returns()),
	})...)
}

// choosing is what space and enter do in the focused panel.
func (s *Screen) choosing() []keys.Action {
	switch s.board.Focus.Content {
	case &s.namespaces:
		namespace := s.namespaces.Current()
		return []keys.Action{
			keys.Do(keys.Tick, "Tick this namespace, to shift it", func() { toggle(s.selected, namespace.Name) }).When(s.canShift(namespace)),
			keys.Do(keys.Enter, "Go to its workloads", func() { s.board.Focus, s.tab = &s.detailPanel, workloadsTab }).Quietly(),
		}
	case &s.workloads:
		w, found := s.workloads.Row()
		return []keys.Action{keys.Do(keys.Tick, "Leave this workload out, or put it back", func() { s.leaveOut(w.Row()) }).As("leave out").When(found)}
	case &s.settings:
		current, found := s.settings.Row()
		return []keys.Action{keys.Do(keys.Enter, "Change this setting", current.change).As("change").When(found)}
	}
	return nil
}

func toggle(set map[string]bool, name string) {
	if set[name] {
		delete(set, name)
	} else {
		set[name] = true
	}
}

func (s *Screen) leaveOut(row string) {
	// The plan of an earlier step may still hold the old list.
	others := slices.DeleteFunc(slices.Clone(s.flags.LeaveOut), func(left string) bool { return left == row })
	if len(others) == len(s.flags.LeaveOut) {
		others = append(others, row)
	}
	s.flags.LeaveOut = others
}

// flagsFor gives a command the settings. One that is taken up again also ends as it was told to.
func (s *Screen) flagsFor(command spec.Command) ops.Flags {
	flags := s.flags
	if !s.stands(command) {
		flags.AllowDowngrade = false
		flags.Retire = false
		flags.RollbackOnFailure = false
	}

	// A plan would refuse the name of a workload that has since gone, and it has no row to untick.
	flags.LeaveOut = slices.DeleteFunc(slices.Clone(flags.LeaveOut), func(row string) bool {
		return !slices.ContainsFunc(s.env.Live.Picture.Workloads, func(w restart.Workload) bool { return w.Row() == row })
	})
	return flags
}

func (s *Screen) canShift(namespace census.Namespace) bool {
	return s.env.Live.Picture.Roles.Canary.Revision != "" && namespace.Follows != "" && !s.isShifted(namespace)
}

// steps are the actions that lead to a plan. Whether one may be taken now is for its plan to say.
func (s *Screen) steps() []keys.Action {
	p, stage := s.env.Live.Picture, s.stage()
	from, to := s.journey()
	onTrial, begun := p.Roles.Canary.Revision != "", stage != check
	hasShift := len(s.toShift()) > 0 || s.stands(spec.CanaryShift)
	step := func(binding key.Binding, title string, intent ops.Intent) keys.Action {
		return keys.Begin(binding, title, func() tea.Cmd { return s.propose(intent) })
	}
	retires := "Retire: remove " + from
	if onTrial {
		retires = "Retire: give up " + to + ", and remove it"
	}
	return []keys.Action{
		step(keys.Shift, "Shift the ticked namespaces to "+to, ops.CanaryShift(s.toShift(), s.flagsFor(spec.CanaryShift))).
			When(onTrial && hasShift),
		step(keys.Promote, "Promote: make "+to+" the stable version", ops.CanaryPromote(s.flagsFor(spec.CanaryPromote))).
			When(onTrial || s.stands(spec.CanaryPromote)),
		step(keys.Upgrade, "Run the whole upgrade to "+to, ops.Upgrade(to, s.flagsFor(spec.Upgrade))).When(to != "" && stage != retire),
		step(keys.Start, "Install "+to+" beside "+from, ops.CanaryStart(to, s.flagsFor(spec.CanaryStart))).When(s.inSteps() && to != "" && stage <= start),
		step(keys.RollBack, "Roll back to "+from, ops.CanaryRollback(s.flagsFor(spec.CanaryRollback))).When(begun),
		step(keys.Retire, retires, ops.CanaryRetire()).When(s.inSteps() && begun).QuietUnless(stage == retire),
		keys.Do(keys.Newer, "Choose another version", s.pickVersion).When(!begun && len(s.offers()) > 1),
	}
}

// toShift is the ticked namespaces, else the one under the cursor. A shift that is taken up again knows its own.
func (s *Screen) toShift() []string {
	current, found := s.namespaces.Row()
	if len(s.selected) > 0 || s.stands(spec.CanaryShift) || !found {
		return slices.Sorted(maps.Keys(s.selected))
	}
	return []string{current.Name}
}

func (s *Screen) pickVersion() {
	var items []dialog.Item
	for _, option := range s.offers() {
		items = append(items, dialog.Item{Title: text.Line(option.Value), Note: option.Note, Pick: func() tea.Cmd {
			s.chosen = option.Value
			return nil
		}})
	}
	s.env.Go(nav.Ask{Dialog: dialog.NewPicker("Upgrade to", items)})
}

func (s *Screen) looking() []keys.Action {
	showLogs := func() {
		if s.tall {
			s.board.Focus = &s.logsPanel
		} else {
			s.tab = logsTab
		}
	}
	return []keys.Action{
		keys.Steer(keys.Tab, "The next view below; also [ ]", func(direction int) { s.tab = panel.Turn(s.tabs(), s.tab, direction) }),
		keys.Do(keys.Logs, "Show this workload's logs", showLogs).Quietly(),
		keys.Do(keys.Traffic, "Stop reading the traffic, or go on", func() { s.hidesTraffic = !s.hidesTraffic }).Quietly(),
	}
}
