package preview

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/plan"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/textview"
)

type tab int

const (
	valuesTab tab = iota
	patchesTab
	manifestsTab
	diffTab
	checksTab
	overviewTab
)

var tabNames = []string{"Values", "Patches", "Manifests", "Diff", "Checks", "Overview"}

// ofStep reports whether a tab is about one component, not the whole plan.
func (t tab) ofStep() bool { return t != checksTab && t != overviewTab }

func (t tab) foldsCRDs() bool { return t == manifestsTab || t == diffTab }

// overviewRow heads the list of an intent that is more than a config. No component has a capital in its name.
const overviewRow = "Overview"

// pageKey names what the pane shows. step is nil for a page of the whole plan, or of a step not planned yet.
type pageKey struct {
	step        *plan.Step
	tab         tab
	crds, ended bool
	valid       bool
}

func (s *Screen) hasOverview() bool { return !s.open.Intent.Editable() }

func (s *Screen) rows() []string {
	if s.hasOverview() {
		return slices.Concat([]string{overviewRow}, s.known.names)
	}
	return s.known.names
}

func (s *Screen) row() string {
	if rows := s.rows(); len(rows) > 0 {
		return rows[min(s.table.Cursor, len(rows)-1)]
	}
	return ""
}

func (s *Screen) tabs() []tab {
	switch {
	case s.failure != nil:
		return []tab{checksTab}
	case s.row() == overviewRow:
		return []tab{overviewTab, checksTab}
	}
	return []tab{valuesTab, patchesTab, manifestsTab, diffTab, checksTab}
}

func (s *Screen) openTab() tab {
	switch tabs := s.tabs(); {
	case slices.Contains(tabs, s.tab):
		return s.tab
	case s.tab == overviewTab && len(tabs) > 1:
		return diffTab
	default:
		return tabs[0]
	}
}

// turnPage puts the chosen page in the pane, and has it written first if it is new.
func (s *Screen) turnPage() tea.Cmd {
	key := pageKey{tab: s.openTab(), valid: true}
	if key.tab.ofStep() {
		key.step, key.crds = s.known.steps[s.row()], s.crds && key.tab.foldsCRDs()
	}
	if key.ended = key.step == nil && !s.State().Busy; key == s.shown {
		return nil
	}
	s.shown = key
	page, begun := s.pages[key]
	switch {
	case key.step == nil && !key.ended:
		page = say(textview.Dim, "Planning…")
	case key.tab == checksTab:
		page = checksPage(s.problems)
	case key.step == nil:
		page = overviewPage(s.change, s.problems)
	case page == nil && key.crds:
		page = say(textview.Dim, "Unfolding…")
	}
	if s.text.Set(page); begun || key.step == nil {
		return nil
	}
	pages := s.pages
	pages[key] = nil
	return func() tea.Msg {
		page := stepPage(key.step, key.tab, key.crds)
		return nav.Then(func() tea.Cmd {
			if pages[key] = page; key == s.shown {
				s.text.Set(page)
			}
			return nil
		})
	}
}
