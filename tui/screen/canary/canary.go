// Package canary shows where an upgrade of the mesh stands, offers its steps, and shows the gate's verdicts as they come.
package canary

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/presets/census"
	"meshup/presets/ops"
	"meshup/presets/spec"
	"meshup/tui/widget/live"
	"meshup/tui/widget/logpane"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/run"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Screen is the canary screen.
type Screen struct {
	env   nav.Env
	intro string

	// listed is what the repository offers, once it has answered, and chosen the version that the user wants, or "".
	listed map[string][]string
	asked  bool
	chosen string
	// target is the journey's end as last drawn, which saves every row working it out. Unless hasNewer, it is the version that runs.
	target   string
	hasNewer bool
	// configured is the config's pace and gate, and flags is what the user has set over them.
	configured spec.Rollout
	flags      ops.Flags
	// standing is the command line of the step whose flags have taken the place of the user's own, which wait in setAside.
	standing string
	setAside ops.Flags
	selected map[string]bool

	// planning names the step that is being planned, and stopPlanning gives it up.
	planning     string
	stopPlanning context.CancelFunc
	// planned is the last step that was planned, and refusal why it cannot be taken.
	planned *ops.Change
	refusal problem.List
	// verdicts holds the last word on each workload, by its Row, from the runs that were watched here. result is how the last of those ended.
	verdicts map[string]run.Row
	watched  *ops.Change
	result   *ops.Result

	hidesTraffic bool
	traffic      live.Traffic
	tail         live.Tail

	namespaces               table.Table[census.Namespace]
	byNamespace              map[string][]restart.Workload
	workloads                table.Table[restart.Workload]
	settings                 table.Table[setting]
	advice, checks, versions textview.View
	logs                     logpane.Pane
	tab                      tab
	// wide and tall say whether the settings and the logs have panels of their own, or are tabs.
	wide, tall bool

	advicePanel, namespacesPanel, detailPanel, settingsPanel, versionsPanel, logsPanel panel.Panel
	board                                                                              panel.Board
}

// New returns a canary screen, which begins to watch when it is shown.
func New(env nav.Env) *Screen {
	s := &Screen{env: env, selected: map[string]bool{}, verdicts: map[string]run.Row{}, stopPlanning: func() {}, tab: workloadsTab}
	s.makePanels()
	return s
}

func (s *Screen) ready() bool { return s.env.Live.Picture != nil && !s.env.Live.Loading }

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	state := nav.State{Typing: s.board.Typing()}
	switch {
	case s.planning != "", s.env.Run.Active(), !s.ready() && s.env.Live.Err == nil:
		state.Beat = theme.Frame
	case s.ready():
		state.Beat = time.Second / 2
	}
	return state
}

// Close implements nav.Screen. The screen can be shown again afterwards.
func (s *Screen) Close() {
	s.stopPlanning()
	s.planning = ""
	s.traffic.Stop()
	s.tail.Stop()
}

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.OpenCanary:
		s.chosen, s.intro = cmp.Or(msg.Version, s.chosen), cmp.Or(msg.Intro, s.intro)
	case nav.Shown:
		return tea.Batch(s.env.Live.Start(), s.refresh())
	case nav.Hidden:
		s.Close()
	case live.Update:
		return s.refresh()
	case nav.Tick, nav.Acted:
		s.takeVerdicts()
		s.follow()
	default:
		s.board.Update(msg)
	}
	return nil
}

// refresh takes in the latest picture.
func (s *Screen) refresh() tea.Cmd {
	s.env.Exit.Err = s.env.Live.Err
	if !s.ready() {
		return nil
	}
	s.followStep()
	p := s.env.Live.Picture
	// Those that follow nothing, such as a gateway's, cannot be shifted, so they go last.
	s.namespaces.Set(slices.SortedStableFunc(slices.Values(p.Namespaces), func(a, b census.Namespace) int {
		return min(len(b.Follows), 1) - min(len(a.Follows), 1)
	}))
	s.byNamespace = map[string][]restart.Workload{}
	for _, w := range p.Workloads {
		s.byNamespace[w.Namespace] = append(s.byNamespace[w.Namespace], w)
	}
	for name := range s.selected {
		if !slices.ContainsFunc(p.Namespaces, func(n census.Namespace) bool { return n.Name == name && !s.isShifted(n) }) {
			delete(s.selected, name)
		}
	}
	s.takeVerdicts()
	s.follow()
	if s.asked || p.Mesh == "" {
		return nil
	}
	s.asked = true
	return s.readChoices()
}

// readChoices reads the versions on offer, and the pace that the config sets.
func (s *Screen) readChoices() tea.Cmd {
	list := func(ctx context.Context) (map[string][]string, error) { return s.env.Session.MeshVersions(ctx), nil }
	return tea.Batch(
		nav.Fetch(s.env.Context, list, func(listed map[string][]string, _ error) tea.Cmd {
			s.listed = listed
			return nil
		}),
		nav.Fetch(s.env.Context, s.env.Session.Rollout, func(configured spec.Rollout, _ error) tea.Cmd { // a step's plan reports what is wrong
			s.configured = configured
			return nil
		}),
	)
}

// takeVerdicts notes what the run that began here has said of each workload.
func (s *Screen) takeVerdicts() {
	r := s.env.Run
	if r.Active() {
		s.watched, s.result, s.intro = r.Change, nil, ""
		r.Refresh()
	}
	if r.Change == nil || r.Change != s.watched || s.result != nil {
		return
	}
	s.result = r.Result
	switch r.Change.Intent.Command {
	case spec.CanaryRetire:
		clear(s.verdicts)
	case spec.CanaryRollback: // it judges nothing, and the failure that it gets away from is still worth seeing
	default:
		for _, row := range r.Rows {
			if row.State != event.Waiting {
				s.verdicts[row.Component] = row
			}
		}
		s.followRun()
	}
}

// followRun keeps the cursors on what has failed, or else on what is being judged, unless the user is steering.
func (s *Screen) followRun() {
	rows := s.env.Run.Rows
	at := slices.IndexFunc(rows, func(row run.Row) bool { return row.Failure != nil })
	if at < 0 {
		at = slices.IndexFunc(rows, func(row run.Row) bool { return row.State == event.Running && strings.Contains(row.Component, "/") })
	}
	if at < 0 || s.namespaces.Steered || s.workloads.Steered {
		return
	}
	namespace, _, _ := strings.Cut(rows[at].Component, "/")
	s.namespaces.Select(namespace)
	s.follow()
	s.workloads.Select(rows[at].Component)
}

// follow has the detail follow the cursor. It reads what the panels show, and nothing else.
func (s *Screen) follow() {
	if !s.ready() {
		return
	}
	view, namespace := s.env.Live.View, s.namespaces.Current().Name
	s.workloads.Set(s.byNamespace[namespace])

	names := []string{namespace}
	for _, n := range s.namespaces.InSight() {
		names = append(names, n.Name)
	}
	if s.hidesTraffic || namespace == "" {
		s.traffic.Stop()
	} else {
		s.traffic.Want(s.env.Context, view, names)
	}

	if w, found := s.workloads.Row(); found && (s.tall || s.tab == logsTab) {
		s.tail.Keep(s.env.Context, live.Subject{From: view.Monitor, Refs: []object.Ref{w.Ref}})
	} else {
		s.tail.Stop()
	}
}

// propose plans a step here, so that a refusal shows in place. A sound plan goes to the preview, which asks.
func (s *Screen) propose(intent ops.Intent) tea.Cmd {
	s.giveUp()
	ctx, stop := context.WithCancel(s.env.Context)
	s.planning, s.stopPlanning = intent.String(), stop
	plan := func(ctx context.Context) (*ops.Change, error) { return s.env.Session.Plan(ctx, intent, ops.Observer{}) }
	return nav.Fetch(ctx, plan, func(change *ops.Change, err error) tea.Cmd {
		s.giveUp()
		s.planned = change
		open := nav.OpenPreview{Intent: intent, Planned: change, Shortcuts: stepKeys}
		choices := intent.Choices(problem.From(err), nil)
		if err == nil {
			err, choices = change.Err(), change.Choices()
		}
		if err != nil && len(choices) == 0 { // the preview offers the ways past a refusal
			s.refusal = problem.From(err)
			return nil
		}
		s.watched, s.result = nil, nil
		s.namespaces.Steered, s.workloads.Steered = false, false
		s.env.Go(open)
		return nil
	})
}

func (s *Screen) giveUp() {
	s.stopPlanning()
	s.planning, s.refusal = "", nil
	s.advice.Set(nil)
}
