// Package monitor shows a running cluster, and drills from its components down to a container's log.
package monitor

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/tui/widget/live"
	"meshup/tui/widget/logpane"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Screen is the monitor.
type Screen struct {
	env  nav.Env
	stop context.CancelFunc

	// levels is the way down so far. The last is in the upper panel.
	levels     []*level
	namespaces *level
	// pods are those of the row that the detail is about, which is the one under the cursor of chosen.
	pods, chosen *level
	// folded holds the groups that the user has folded or unfolded. The others are folded unless the terminal is tall.
	folded map[string]bool
	// tall and filtered are as last drawn.
	tall, filtered bool

	tab        tab
	text, mesh textview.View
	logs       logpane.Pane
	tail       live.Tail
	// previous is the crashed container whose last run the Logs tab shows, or nil.
	previous *live.Subject
	yaml     yamlPage

	showsTraffic bool
	traffic      live.Traffic
	dashboards   map[string]ops.Forwarding

	upperPanel, namespacesPanel, meshPanel, detailPanel, podsPanel panel.Panel
	board                                                          panel.Board
	message                                                        string
}

// New returns a monitor, which begins to watch when it is shown.
func New(env nav.Env) *Screen {
	s := &Screen{env: env, tab: overviewTab, folded: map[string]bool{}, dashboards: map[string]ops.Forwarding{}}
	s.env.Context, s.stop = context.WithCancel(env.Context)
	s.levels, s.namespaces, s.pods = []*level{s.componentsLevel()}, s.namespacesLevel(), podsLevel("", nil)
	s.chosen = s.levels[0]
	s.upperPanel = panel.Panel{Content: &s.chosen.table}
	s.namespacesPanel = panel.Panel{Title: "Namespaces in the mesh", Content: &s.namespaces.table}
	s.meshPanel = panel.Panel{Content: &s.mesh, Passive: true}
	s.detailPanel = panel.Panel{Tabs: tabs, Content: &s.text, Least: 8}
	s.podsPanel = panel.Panel{Title: "Its pods", Content: &s.pods.table, Passive: true}
	s.pods.table.NoCursor = true
	s.board.Focus = &s.upperPanel
	return s
}

func (s *Screen) level() *level { return s.levels[len(s.levels)-1] }

// row is the one that the detail and the actions are about.
func (s *Screen) row() row { return s.chosen.table.Current() }

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	view, state := s.env.Live.View, nav.State{Typing: s.board.Typing()}
	switch {
	case view.Picture == nil && view.Err == nil, view.Loading, s.tail.Reading() && !s.logs.Paused():
		state.Beat = theme.Frame
	case s.showsTraffic:
		state.Beat = time.Second
	}
	return state
}

// Close implements nav.Screen. It ends the dashboards' port forwards too.
func (s *Screen) Close() { s.stop() }

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case nav.Shown:
		return tea.Batch(s.env.Live.Start(), s.refresh())
	case nav.Hidden:
		s.tail.Stop()
		s.traffic.Stop()
	case live.Update:
		return s.refresh()
	case nav.Pressed:
		s.message = ""
	case nav.Acted:
		// From the first key on, the cursor stays on its row while problems come and go.
		s.levels[0].table.Steered = true
		return s.follow()
	default:
		s.board.Update(msg)
	}
	return nil
}

// refresh takes in the latest picture.
func (s *Screen) refresh() tea.Cmd {
	s.env.Exit.Err = s.env.Live.Err
	if s.env.Live.Picture != nil {
		s.relist()
	}
	return s.follow()
}

func (s *Screen) relist() {
	s.level().refresh(s.env.Live.View)
	s.namespaces.refresh(s.env.Live.View)
	if top := &s.levels[0].table; !top.Steered {
		top.SelectFirst()
	}
}

// follow has the detail follow the cursor. It reads what the panels show, and nothing else.
func (s *Screen) follow() tea.Cmd {
	view := s.env.Live.View
	if view.Picture == nil {
		s.tail.Stop()
		return nil
	}
	switch s.board.Focus {
	case &s.upperPanel:
		s.chosen = s.level()
	case &s.namespacesPanel:
		s.chosen = s.namespaces
	}
	r := s.row()
	if r.name != s.detailPanel.Title {
		s.detailPanel.Title, s.previous = r.name, nil
		s.text.Set(nil)
		s.pods.table.Remeasure()
	}
	s.keepTraffic()
	return s.showDetail(r)
}

func (s *Screen) keepTraffic() {
	if !s.showsTraffic {
		s.traffic.Stop()
		return
	}
	names := []string{s.namespaces.table.Current().namespace}
	for _, r := range s.namespaces.table.InSight() {
		names = append(names, r.namespace)
	}
	s.traffic.Want(s.env.Context, s.env.Live.View, names)
}
