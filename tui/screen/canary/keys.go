package canary

import (
	"maps"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/shortcut"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
)

// stepKeys are the steps' keys, by the commands that advice names.
var stepKeys = shortcut.Keys{
	"canary start VERSION": "enter", "canary shift NAMESPACE": "s", "canary promote": "p", "canary rollback": "b", "canary retire": "x",
}

// shortcuts adds to stepKeys a shift that was cut short, whose command names its namespaces.
func shortcuts(p *monitor.Picture) shortcut.Keys {
	keys := maps.Clone(stepKeys)
	if shiftStands(p) {
		keys[p.Step.Resume()] = "s"
	}
	return keys
}

func shiftStands(p *monitor.Picture) bool {
	return p.Step != nil && strings.HasPrefix(p.Step.Command, "canary shift")
}

func (s *Screen) key(name string) tea.Cmd {
	switch {
	case name == "q":
		s.env.Go(nav.Quit{})
	case name == "ctrl+r":
		return s.env.Live.Start()
	case name == "esc" && (s.planning != "" || s.refusal != nil):
		s.giveUp()
	case name == "esc":
		s.env.Go(nav.Back{})
	case name == "m":
		s.giveUp()
		s.env.Go(nav.OpenMonitor{})
	case s.env.Live.Picture == nil:
	case table.Step(name) != 0:
		s.table.Move(table.Step(name), s.rows())
	case name == " ":
		s.toggle()
	case textview.Distance(name, 1) != 0:
		s.text.Page(name)
	case name == "l" && s.step != start && s.under() != "":
		s.giveUp()
		s.env.Go(nav.OpenMonitor{Namespace: s.under()})
	default:
		if intent := s.intent(name); intent != nil {
			return s.propose(*intent)
		}
	}
	return nil
}

// selectable reports whether a row is a namespace that could be shifted.
func (s *Screen) selectable(row int) bool {
	return (s.step == shift || s.step == promote) && s.namespaces[row].Follows != ""
}

func (s *Screen) toggle() {
	switch name := s.under(); {
	case name == "" || !s.selectable(s.table.Cursor):
	case s.selected[name]:
		delete(s.selected, name)
	default:
		s.selected[name] = true
	}
}

// intent is the step that a key asks for, or nil. Whether it may be taken now is for its plan to say.
func (s *Screen) intent(key string) *ops.Intent {
	switch {
	case key == "enter" && s.step == start && s.under() != "":
		return new(ops.CanaryStart(s.under(), ops.Flags{}))
	case key == "s" && (s.step == start || s.under() != ""):
		return new(ops.CanaryShift(s.toShift(), ops.Flags{}))
	case key == "p":
		return new(ops.CanaryPromote(ops.Flags{}))
	case key == "b":
		return new(ops.CanaryRollback(ops.Flags{}))
	case key == "x":
		return new(ops.CanaryRetire())
	}
	return nil
}

// toShift is the selected namespaces, else the one under the cursor. A shift that is taken up again knows its own.
func (s *Screen) toShift() []string {
	if len(s.selected) > 0 || s.step == start || shiftStands(s.env.Live.Picture) {
		return slices.Sorted(maps.Keys(s.selected))
	}
	return []string{s.under()}
}

func (s *Screen) keys() []frame.Key {
	leaving := []frame.Key{{Name: "m", Does: "monitor"}, {Name: "q", Does: "quit"}}
	if s.env.Returns() {
		leaving = append(leaving, frame.Key{Name: "esc", Does: "back"})
	}
	switch {
	case s.planning != "":
		return []frame.Key{{Name: "esc", Does: "cancel"}}
	case s.env.Live.Picture.Mesh != spec.Istio, s.step == start && len(s.versions) == 0:
		return leaving
	case s.step == start:
		return append([]frame.Key{{Name: "enter", Does: "start", More: "install this version as the canary"}, {Name: "↑↓", Does: "version"}}, leaving...)
	}
	var shifting []frame.Key
	if s.step != retire {
		shifting = []frame.Key{
			{Name: "space", Does: "select"},
			{Name: "s", Does: "shift", More: "shift the selected namespaces"},
			{Name: "p", Does: "promote", More: "make the canary stable"},
		}
	}
	return slices.Concat(shifting, []frame.Key{
		{Name: "b", Does: "roll back", More: "undo the shifts, and a promotion"},
		{Name: "x", Does: "retire", More: "remove old-stable, else the canary"},
		{Name: "l", Does: "logs", More: "this namespace's pods and logs"},
	}, leaving, table.Keys, []frame.Key{{Name: "pgup pgdn", Does: "scroll the text", HelpOnly: true}})
}
