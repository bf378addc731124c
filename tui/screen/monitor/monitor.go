// Package monitor shows a running cluster, and drills from its components down to a container's log.
package monitor

import (
	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/object"
	"meshup/engine/text"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panes"
)

// Screen is the monitor.
type Screen struct {
	env nav.Env
	// levels is the way down so far. The last is on screen.
	levels []*level
	// aside is true when another screen opened this one on a namespace, only to look.
	aside bool

	tab   tab
	panes *panes.Panes
	tail  *tail
	// previous is the crashed container whose last run the Logs tab shows, or nil.
	previous *subject

	message string
}

// New returns a monitor, which begins to watch when it is shown.
func New(env nav.Env, open nav.OpenMonitor) *Screen {
	s := &Screen{env: env, levels: []*level{{list: everything}}}
	s.panes = panes.New(s.showsLog, s.moveCursor)
	if open.Namespace != "" {
		s.aside, s.tab = true, logsTab
		s.levels = []*level{{title: "ns/" + text.Line(open.Namespace), list: podsOf(object.Namespace(open.Namespace))}}
	}
	return s
}

func (s *Screen) level() *level { return s.levels[len(s.levels)-1] }

func (s *Screen) showsLog() bool { return s.tab != overviewTab }

// State implements nav.Screen.
func (s *Screen) State() nav.State {
	connecting := s.env.Live.Picture == nil && s.env.Live.Err == nil
	return nav.State{Busy: connecting || s.tail != nil && !s.panes.Logs.Paused(), Typing: s.panes.Typing()}
}

// Close implements nav.Screen.
func (s *Screen) Close() { s.stopTail() }

// Update implements nav.Screen.
func (s *Screen) Update(msg tea.Msg) (cmd tea.Cmd) {
	switch msg := msg.(type) {
	case nav.Shown:
		cmd = s.env.Live.Start()
		s.refresh()
	case live.Update:
		s.refresh()
	case nav.Wheel:
		s.panes.Wheel(msg)
	case tea.KeyMsg:
		cmd = s.key(msg)
	}
	s.keepTail()
	return cmd
}

func (s *Screen) refresh() {
	view := s.env.Live.View
	if s.env.Exit.Err = view.Err; view.Picture == nil {
		return
	}
	was := s.level().row().name
	if s.level().refresh(view); s.level().row().name != was { // the row has gone, and its log with it
		s.previous = nil
		if len(s.level().rows) == 0 && s.atTop() {
			s.tab, s.panes.Zoomed = overviewTab, false
		}
	}
	s.panes.Text.Refresh(overview(view.Picture, s.shortcuts()))
}

// keepTail reads what the pane shows, and nothing else.
func (s *Screen) keepTail() {
	view, r := s.env.Live.View, s.level().row()
	wanted := subject{from: view.Monitor, refs: r.refs, container: r.container}
	if s.previous != nil {
		wanted = *s.previous
	}
	switch {
	case !s.showsLog() || view.Picture == nil:
		s.stopTail()
	case s.tail == nil || !s.tail.equal(wanted):
		s.stopTail()
		s.tail = startTail(s.env.Context, wanted)
	}
}

func (s *Screen) stopTail() {
	if s.tail != nil {
		s.tail.stop()
		s.tail = nil
	}
}
