// Package canary shows where an upgrade by revisions stands, and offers its steps.
package canary

import (
	"context"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/problem"
	"meshup/presets/census"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
)

// step indexes stepNames.
type step int

const (
	start step = iota
	shift
	promote
	retire
)

var stepNames = []string{"start", "shift", "promote", "retire"}

// stepOf is the step that is under way, or else the one that comes next.
func stepOf(p *monitor.Picture) step {
	if p.Step != nil {
		if at := slices.IndexFunc(stepNames, func(name string) bool { return strings.HasPrefix(p.Step.Command, "canary "+name) }); at >= 0 {
			return step(at)
		}
	}
	canary := p.Roles.Canary.Revision
	switch {
	case p.Roles.OldStable.Revision != "":
		return retire
	case canary == "":
		return start
	case slices.ContainsFunc(p.ControlPlanes, func(plane monitor.ControlPlane) bool { return plane.Name == canary && plane.Proxies > 0 }):
		return promote
	}
	return shift
}

// Screen is the canary screen.
type Screen struct {
	env nav.Env

	step       step
	namespaces []census.Namespace
	selected   map[string]bool
	// listed is what the repository offers, once it has answered, and versions those of them that are upgrades.
	listed   map[string][]string
	asked    bool
	versions []spec.Option
	table    table.Table

	// planning names the step that is being planned, and stopPlanning gives it up.
	planning     string
	stopPlanning context.CancelFunc
	// refusal is why the last step cannot be taken. It shows until the next one.
	refusal    problem.List
	text       textview.View
	listBottom int
}

// New returns a canary screen, which begins to watch when it is shown.
func New(env nav.Env) *Screen {
	return &Screen{env: env, selected: map[string]bool{}, stopPlanning: func() {}}
}

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	return nav.State{Busy: s.planning != "" || s.env.Live.Picture == nil && s.env.Live.Err == nil}
}

// Close implements nav.Screen.
func (s *Screen) Close() { s.giveUp() }

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Shown:
		return tea.Batch(s.env.Live.Start(), s.refresh())
	case live.Update:
		return s.refresh()
	case nav.Wheel:
		if msg.Y < s.listBottom {
			s.table.Move(msg.Rows(), s.rows())
		} else {
			s.text.Scroll(msg.Lines)
		}
	case tea.KeyMsg:
		return s.key(msg.String())
	}
	return nil
}

func (s *Screen) rows() int {
	if s.step == start {
		return len(s.versions)
	}
	return len(s.namespaces)
}

// under names the version or the namespace that the cursor is on, or is "".
func (s *Screen) under() string { return s.name(s.table.Cursor) }

func (s *Screen) name(row int) string {
	switch {
	case row >= s.rows():
		return ""
	case s.step == start:
		return s.versions[row].Value
	}
	return s.namespaces[row].Name
}

// refresh takes in the latest picture. The cursor stays on its row, since a key may be on its way.
func (s *Screen) refresh() tea.Cmd {
	view, was := s.env.Live.View, s.under()
	if s.env.Exit.Err = view.Err; view.Picture == nil {
		return nil
	}
	// Those that follow nothing, such as a gateway's, cannot be shifted, so they go last.
	s.step, s.namespaces = stepOf(view.Picture), slices.SortedStableFunc(slices.Values(view.Picture.Namespaces), func(a, b census.Namespace) int {
		return min(len(b.Follows), 1) - min(len(a.Follows), 1)
	})
	s.versions = ops.CanaryVersions(view.Picture.Roles.Stable.Version, view.Cluster, s.listed)
	s.table.Cursor = 0
	for row := range s.rows() {
		if s.name(row) == was {
			s.table.Cursor = row
		}
	}
	for name := range s.selected {
		if !slices.ContainsFunc(s.namespaces, func(n census.Namespace) bool { return n.Name == name && !followsCanary(view.Picture, n) }) {
			delete(s.selected, name)
		}
	}
	if s.asked || s.step != start || view.Picture.Mesh != spec.Istio {
		return nil
	}
	s.asked = true
	return func() tea.Msg {
		listed := s.env.Session.MeshVersions(s.env.Context)
		return nav.Then(func() tea.Cmd {
			s.listed = listed
			return s.refresh()
		})
	}
}

func followsCanary(p *monitor.Picture, namespace census.Namespace) bool {
	return slices.ContainsFunc(p.ControlPlanes, func(plane monitor.ControlPlane) bool {
		return plane.Name == p.Roles.Canary.Revision && slices.Contains(plane.Tags, namespace.Follows)
	})
}

// propose plans a step here, so that a refusal shows in place. A sound plan goes to the preview, which asks.
func (s *Screen) propose(intent ops.Intent) tea.Cmd {
	s.giveUp()
	ctx, stop := context.WithCancel(s.env.Context)
	s.planning, s.stopPlanning = string(intent.Command), stop
	return func() tea.Msg {
		change, err := s.env.Session.Plan(ctx, intent, ops.Observer{})
		if err == nil {
			err = change.Err()
		}
		return nav.Then(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			s.giveUp()
			if s.refusal = problem.From(err); err == nil {
				s.env.Go(nav.OpenPreview{Intent: intent, Planned: change, Shortcuts: stepKeys})
			}
			return nil
		})
	}
}

func (s *Screen) giveUp() {
	s.stopPlanning()
	s.planning, s.refusal = "", nil
	s.text.Set(nil)
}
