package monitor

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/shortcut"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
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
	case s.panes.Key(key):
	case name == "tab" || name == "right":
		s.turnTo((s.tab + 1) % tabCount)
	case name == "shift+tab" || name == "left":
		s.turnTo((s.tab + tabCount - 1) % tabCount)
	case name == "l":
		s.turnTo(logsTab)
	case name == "p":
		s.togglePrevious()
	case name == "enter" && len(s.level().rows) > 0:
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
		s.env.Go(nav.OpenPreview{Intent: ops.Restart(namespacesOf(r), ops.Flags{})})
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
	if r.inside == nil || s.panes.Zoomed {
		s.panes.Zoomed = true
		return
	}
	s.levels, s.previous = append(s.levels, &level{title: r.name, list: r.inside}), nil
	s.refresh()
}

func (s *Screen) ascend() {
	switch {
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
	quit := []frame.Key{{Name: "q", Does: "quit"}}
	if len(s.level().rows) == 0 && !s.panes.Zoomed {
		return slices.Concat(s.backKey(), s.actingKeys(), quit)
	}
	var moving []frame.Key
	if !s.panes.Zoomed {
		moving = append(moving, frame.Key{Name: "enter", Does: "open", More: "open: objects, pods, logs"})
	}
	moving = slices.Concat(moving, s.backKey(), []frame.Key{{Name: "tab", Does: "pane", More: "next pane; also ← →"}})
	reading := append(s.panes.Keys(), frame.Key{Name: "p", Does: "previous", More: "log from before a crash", HelpOnly: !s.showsLog()})
	rest := slices.Concat([]frame.Key{{Name: "l", Does: "logs", HelpOnly: true}}, table.Keys, textview.ScrollKeys)
	if s.showsLog() {
		return slices.Concat(moving, reading, s.actingKeys(), quit, rest)
	}
	return slices.Concat(moving, s.actingKeys(), quit, reading, rest)
}

func (s *Screen) backKey() []frame.Key {
	if s.atTop() && !s.panes.Zoomed && s.previous == nil && !s.env.Returns() {
		return nil
	}
	return []frame.Key{{Name: "esc", Does: "back"}}
}

// actingKeys are those keys of act that have something to act on.
func (s *Screen) actingKeys() []frame.Key {
	if s.aside {
		return nil
	}
	p := s.env.Live.Picture
	keys := []frame.Key{{Name: "i", Does: "wizard", More: "the wizard: add or change"}}
	if p.Mesh == spec.Istio {
		keys = append(keys, frame.Key{Name: "c", Does: "canary", More: "the canary screen"})
	}
	if p.Mesh != "" {
		keys = append(keys, frame.Key{Name: "r", Does: "restart", More: "restart stale proxies"})
	}
	if s.level().row().removable {
		keys = append(keys, frame.Key{Name: "u", Does: "uninstall", More: "uninstall this component"})
	}
	if slices.ContainsFunc(p.Components, func(c monitor.Component) bool { return c.Managed }) {
		keys = append(keys, frame.Key{Name: "U", Does: "uninstall everything", HelpOnly: true})
	}
	return keys
}

func (s *Screen) shortcuts() shortcut.Keys {
	if s.aside {
		return nil
	}
	return shortcut.Keys{"restart": "r"}
}
