package preview

import (
	"slices"
	"strconv"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
)

func (s *Screen) key(key tea.KeyMsg) tea.Cmd {
	if key.Type != tea.KeyEnter {
		s.message = ""
	}
	if s.text.Key(key) {
		return nil
	}
	switch name := key.String(); name {
	case "up", "k", "down", "j":
		if s.zoomed {
			s.text.Scroll(table.Step(name))
		} else {
			s.moveCursor(table.Step(name))
		}
	case "tab", "right", "l":
		s.moveTab(1)
	case "shift+tab", "left", "h":
		s.moveTab(-1)
	case "1", "2", "3", "4", "5", "6", "7", "8", "9":
		return s.choose(int(name[0] - '0'))
	case "c":
		s.crds = !s.crds
	case "z":
		s.zoomed = !s.zoomed
	case "r":
		return s.plan()
	case "e":
		return s.edit()
	case "s":
		s.save()
	case "a", "y":
		s.apply()
	case "q":
		s.env.Go(nav.Quit{})
	case "esc":
		if !s.zoomed {
			s.env.Go(nav.Leave{Edited: s.edited})
		}
		s.zoomed = false
	}
	return nil
}

func (s *Screen) moveCursor(by int) {
	s.steered = true
	s.table.Move(by, len(s.rows()))
}

func (s *Screen) moveTab(by int) {
	tabs := s.tabs()
	s.steered, s.tab = true, tabs[(slices.Index(tabs, s.openTab())+by+len(tabs))%len(tabs)]
}

func (s *Screen) keys() (keys []frame.Key) {
	if s.text.Search.Typing {
		return frame.PromptKeys
	}
	offer := func(works bool, key frame.Key) {
		if works {
			keys = append(keys, key)
		}
	}
	blocked, planned := s.problems.Err() != nil, s.change != nil
	offer(blocked, frame.Key{Name: "r", Does: "plan again"})
	offer(planned && !blocked && s.hasOverview(), frame.Key{Name: "y", Does: "confirm", HelpOnly: planned && !s.change.Writes()})
	offer(planned && !blocked && !s.hasOverview(), frame.Key{Name: "a", Does: "apply", More: "apply this plan; also y"})
	for i, choice := range s.choices() {
		offer(true, frame.Key{Name: strconv.Itoa(i + 1), Does: choice.Flag, More: "plan again with " + choice.Flag})
	}
	offer(len(s.tabs()) > 1, frame.Key{Name: "tab", Does: "view", More: "next view; also ← →"})
	offer(true, frame.Key{Name: "/", Does: "search"})
	offer(!s.hasOverview() && s.editable != nil, frame.Key{Name: "e", Does: "edit", More: "edit the values in $EDITOR, and plan again"})
	offer(!s.hasOverview(), frame.Key{Name: "s", Does: "save", More: "save the file and quit, without applying"})
	offer(len(s.known.names) > 0, frame.Key{Name: "z", Does: "zoom", More: "show the view alone"})
	offer(s.zoomed || s.env.Returns(), frame.Key{Name: "esc", Does: "back"})
	offer(true, frame.Key{Name: "q", Does: "quit"})
	offer(s.zoomed, frame.Key{Name: "↑↓", Does: "scroll"})
	offer(!s.zoomed && len(s.rows()) > 1, frame.Key{Name: "↑↓", Does: "component"})
	offer(s.openTab().foldsCRDs(), frame.Key{Name: "c", Does: "CRDs", More: "fold or unfold CRDs"})
	offer(true, frame.Key{Name: "n N", Does: "next, previous match", HelpOnly: true})
	offer(!blocked, frame.Key{Name: "r", Does: "plan again", HelpOnly: true})
	return append(keys, textview.ScrollKeys...)
}
