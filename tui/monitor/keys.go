package monitor

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/presets/spec"
	"meshup/tui/frame"
	"meshup/tui/logpane"
	"meshup/tui/nav"
	"meshup/tui/table"
	"meshup/tui/textview"
	"meshup/tui/theme"
)

func (s *Screen) key(key tea.KeyMsg) tea.Cmd {
	name := key.String()
	s.message = ""
	switch {
	case name == "q" && !s.State().Typing:
		s.env.Go(nav.Quit{})
	case name == "ctrl+r":
		return s.env.Live.Start()
	case s.env.Live.Picture == nil:
	case s.tab != overviewTab && s.logs.Key(key), s.tab == overviewTab && s.text.Key(key):
	case table.Step(name) != 0 && s.zoomed:
		s.scroll(table.Step(name))
	case table.Step(name) != 0:
		s.moveCursor(table.Step(name))
	case name == "tab" || name == "right":
		s.turnTo((s.tab + 1) % tabCount)
	case name == "shift+tab" || name == "left":
		s.turnTo((s.tab + tabCount - 1) % tabCount)
	case name == "l":
		s.turnTo(logsTab)
	case name == "p":
		s.togglePrevious()
	case name == "z":
		s.zoomed = !s.zoomed
	case name == "enter":
		s.descend()
	case name == "esc":
		s.ascend()
	case !s.aside:
		s.act(name)
	}
	return nil
}

// act handles the keys that lead to a change. Each shows its plan first.
func (s *Screen) act(key string) {
	switch r := s.level().row(); {
	case key == "i":
		s.env.Go(nav.OpenWizard{})
	case key == "c":
		s.env.Go(nav.OpenCanary{})
	case key == "r":
		s.env.Go(nav.OpenPreview{Intent: ops.Restart(namespacesOf(r))})
	case key == "u" && r.removable:
		s.env.Go(nav.OpenPreview{Intent: ops.Uninstall([]string{r.name}, ops.Flags{})})
	case key == "u":
		s.message = theme.Warn.Render("! u removes one component that meshup installed; U removes them all.")
	case key == "U":
		s.env.Go(nav.OpenPreview{Intent: ops.Uninstall(nil, ops.Flags{})})
	}
}

// namespacesOf names a namespace's row, and is nil for any other.
func namespacesOf(r row) []string {
	if len(r.refs) == 1 && r.refs[0].Kind == "Namespace" {
		return []string{r.refs[0].Name}
	}
	return nil
}

func (s *Screen) moveCursor(by int) {
	s.previous = nil
	s.level().table.Move(by, len(s.level().rows))
}

func (s *Screen) turnTo(t tab) { s.tab, s.previous = t, nil }

func (s *Screen) scroll(lines int) {
	if s.tab == overviewTab {
		s.text.Scroll(lines)
	} else {
		s.logs.Scroll(lines)
	}
}

func (s *Screen) togglePrevious() {
	if s.previous != nil {
		s.previous = nil
	} else if s.previous = crashed(s.env.Live.Monitor, s.level().row()); s.previous != nil {
		s.tab = logsTab
	} else {
		s.message = theme.Dim.Render("No container here has restarted, so there is no previous log.")
	}
}

func (s *Screen) descend() {
	if s.tab == overviewTab {
		s.tab = logsTab
	}
	r := s.level().row()
	if r.inside == nil || s.zoomed {
		s.zoomed = true
		return
	}
	s.levels, s.previous = append(s.levels, &level{title: r.name, list: r.inside}), nil
	s.refresh()
}

func (s *Screen) ascend() {
	switch {
	case s.zoomed:
		s.zoomed = false
	case s.previous != nil:
		s.previous = nil
	case len(s.levels) == 1:
		s.env.Go(nav.Back{})
	default:
		if s.levels = s.levels[:len(s.levels)-1]; s.atTop() {
			s.tab = overviewTab
		}
		s.refresh()
	}
}

func (s *Screen) atTop() bool { return len(s.levels) == 1 && !s.aside }

func (s *Screen) keys() []frame.Key {
	if s.State().Typing {
		return frame.PromptKeys
	}
	moving := []frame.Key{
		{Name: "enter", Does: "open", More: "open: objects, pods, logs", HelpOnly: s.zoomed},
		{Name: "esc", Does: "back", HelpOnly: s.atTop() && !s.zoomed},
		{Name: "tab", Does: "pane", More: "next pane; also ← →"},
	}
	var acting []frame.Key
	if !s.aside {
		acting = []frame.Key{
			{Name: "i", Does: "wizard", More: "the wizard: add or change"},
			{Name: "c", Does: "canary", More: "the canary screen", HelpOnly: s.env.Live.Picture.Mesh != spec.Istio},
			{Name: "r", Does: "restart", More: "restart stale proxies"},
			{Name: "u", Does: "uninstall", More: "uninstall this component"},
			{Name: "U", Does: "uninstall everything", HelpOnly: true},
		}
	}
	reading := []frame.Key{{Name: "z", Does: "zoom"}, {Name: "p", Does: "previous", More: "log from before a crash"}}
	rest := slices.Concat([]frame.Key{{Name: "q", Does: "quit"}, {Name: "l", Does: "logs", HelpOnly: true}}, table.Keys, textview.ScrollKeys)
	if s.tab == overviewTab {
		return slices.Concat(moving, acting, []frame.Key{{Name: "/", Does: "search"}}, reading, rest)
	}
	return slices.Concat(moving, logpane.Keys[:2], reading, logpane.Keys[2:], acting, rest)
}
