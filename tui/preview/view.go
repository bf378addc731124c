package preview

import (
	"cmp"
	"fmt"
	"slices"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"meshup/engine/plan"
	"meshup/engine/text"
	"meshup/presets/spec"
	"meshup/tui/frame"
	"meshup/tui/layout"
	"meshup/tui/nav"
	"meshup/tui/table"
	"meshup/tui/textview"
	"meshup/tui/theme"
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

// overviewRow heads the list of an intent that is more than a config. No component has a capital in its name.
const overviewRow = "Overview"

// headlinesFrom is the width from which the list has room to say what each step does.
const headlinesFrom = 150

// overviewWidth keeps a restart and its move on one line.
const overviewWidth = 52

// pageKey names what the pane shows. step is nil for a page of the whole plan, or of a step not planned yet.
type pageKey struct {
	step        *plan.Step
	tab         tab
	crds, ended bool
	valid       bool
}

func (s *Screen) hasOverview() bool { return s.open.Intent.Config == nil }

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
	if key.tab < checksTab {
		key.step, key.crds = s.known.steps[s.row()], s.crds && key.tab >= manifestsTab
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

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	page := frame.Page{Cluster: s.known.cluster, Status: s.status(), Keys: s.keys(), Message: cmp.Or(s.message, s.text.Status(), s.reminder())}
	if s.change != nil && s.change.Title != "" {
		// Where both do not fit, the title stands above the key that confirms it.
		if title := theme.Title.Render(text.Line(s.change.Title)); layout.Width(title+page.Status)+2 <= width {
			page.Status = title + "  " + page.Status
		} else {
			page.Message = cmp.Or(page.Message, title)
		}
	}
	if s.open.Review {
		page.Corner = theme.Dim.Render(fmt.Sprintf("step %d of %[1]d", len(spec.Steps)+1))
	}
	if s.listWidth = 0; s.zoomed || len(s.known.names) == 0 {
		page.Body = s.pane(width, height)
		return page
	}
	list := s.list(width, height)
	page.Body = layout.Beside(list, s.listWidth, s.pane(width-s.listWidth-layout.DividerWidth, height), height)
	return page
}

func (s *Screen) status() string {
	switch {
	case s.failure != nil:
		return theme.Bad.Render("✗ No plan could be made")
	case s.change == nil && len(s.known.names) == 0:
		return theme.Spinner() + " Reading the cluster…"
	case s.change == nil && len(s.known.steps) == len(s.known.names):
		return theme.Spinner() + " Running the checks…"
	case s.change == nil:
		return theme.Spinner() + fmt.Sprintf(" Planning, %d of %d", len(s.known.steps), len(s.known.names))
	}
	return theme.Bold.Render(s.change.Summary())
}

func (s *Screen) reminder() string {
	switch warnings := len(s.problems.Warnings()); {
	case s.change == nil || s.problems.Err() != nil:
		return ""
	case warnings > 0 && s.openTab() < checksTab:
		return theme.Warn.Render("! " + text.Count(warnings, "warning") + " under Checks")
	}
	return ""
}

func actionStyle(action plan.Action) lipgloss.Style {
	switch action {
	case plan.Install:
		return theme.Good
	case plan.Upgrade, plan.Repair:
		return theme.Warn
	case plan.Unchanged:
		return theme.Dim
	}
	return theme.Bad
}

func (s *Screen) list(width, height int) []string {
	rows, names, versions := s.rows(), 0, len("1.30.3")
	for _, row := range rows {
		names = max(names, layout.Width(row)+2)
		if step := s.known.steps[row]; step != nil {
			versions = max(versions, layout.Width(step.Version))
		}
	}
	// The pane keeps room for its tabs. Names come next, and versions if they fit.
	columns := []table.Column{{Fill: true}}
	room := max(width-layout.DividerWidth-layout.Width(layout.Tabs(tabNames[:overviewTab], 0)), width/3)
	if s.hasOverview() {
		room = min(room, width-overviewWidth)
	}
	if s.listWidth = min(names+2, max(room, width/3)); names+versions+4 <= room {
		columns, s.listWidth = []table.Column{{Min: names}, {Min: versions}}, names+versions+4
	}
	if width >= headlinesFrom && len(columns) == 2 {
		columns, s.listWidth = append(columns, table.Column{Fill: true}), min(s.listWidth+38, width/2)
	}
	return s.table.View(columns, len(rows), func(i int) []string {
		mark, name, version, headline := theme.Dim.Render("·"), text.Line(rows[i]), "", ""
		switch step := s.known.steps[rows[i]]; {
		case step != nil:
			mark, version, headline = actionStyle(step.Action).Render(step.Action.Symbol()), text.Line(step.Version), step.Headline()
		case rows[i] == overviewRow:
			mark = "≡"
		case s.State().Busy:
			mark = theme.Spinner()
		}
		if i == s.table.Cursor {
			name = theme.Bold.Render(name)
		}
		return []string{mark + " " + name, theme.Dim.Render(version), theme.Dim.Render(headline)}[:len(columns)]
	}, s.listWidth, height)
}

func (s *Screen) pane(width, height int) []string {
	var names []string
	for _, t := range s.tabs() {
		names = append(names, tabNames[t])
	}
	about := ""
	if step := s.shown.step; step != nil {
		about = text.Line(step.Version + " " + step.Headline())
		if s.zoomed {
			about = theme.Bold.Render(text.Line(step.Name)) + " " + about
		}
	}
	body := s.text.View(width, height-2)
	return append([]string{layout.Tabs(names, slices.Index(s.tabs(), s.openTab())), layout.Rule(about, s.text.Position(), width)}, body...)
}

func (s *Screen) keys() (keys []frame.Key) {
	if s.text.Search.Typing {
		return frame.PromptKeys
	}
	blocked := s.problems.Err() != nil
	switch {
	case blocked:
		keys = append(keys, frame.Key{Name: "r", Does: "plan again"})
	case s.change != nil && s.hasOverview():
		keys = append(keys, frame.Key{Name: "y", Does: "confirm", HelpOnly: !s.change.Writes()})
	case s.change != nil:
		keys = append(keys, frame.Key{Name: "a", Does: "apply", More: "apply this plan; also y"})
	}
	keys = append(keys, frame.Key{Name: "tab", Does: "view", More: "next view; also ← →"}, frame.Key{Name: "/", Does: "search"})
	if !s.hasOverview() {
		keys = append(keys, frame.Key{Name: "e", Does: "edit values", More: "edit the values in $EDITOR, and plan again"}, frame.Key{Name: "s", Does: "save", More: "save the file and quit, without applying"})
	}
	keys = append(keys,
		frame.Key{Name: "esc", Does: "back"}, frame.Key{Name: "↑↓", Does: map[bool]string{true: "scroll", false: "component"}[s.zoomed]},
		frame.Key{Name: "z", Does: "zoom", More: "give the view the whole screen"},
		frame.Key{Name: "c", Does: "CRDs", More: "fold or unfold CRDs"}, frame.Key{Name: "q", Does: "quit"},
		frame.Key{Name: "n N", Does: "next, previous match", HelpOnly: true},
	)
	if !blocked {
		keys = append(keys, frame.Key{Name: "r", Does: "plan again", HelpOnly: true})
	}
	return append(keys, textview.ScrollKeys...)
}
