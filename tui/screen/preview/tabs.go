package preview

import (
	"cmp"
	"context"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/plan"
	"meshup/engine/text"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/textview"
)

type tab = string

const (
	diffTab      tab = "Diff"
	valuesTab    tab = "Values"
	manifestsTab tab = "Manifests"
	patchesTab   tab = "Patches"
)

var tabs = []tab{diffTab, valuesTab, manifestsTab, patchesTab}

// These rows head the list. No component has a capital in its name.
const (
	summaryRow = "Summary"
	checksRow  = "Checks"
)

// pageKey names what the text panel shows. step is nil for a page of the whole plan, or of a step that is not planned yet.
type pageKey struct {
	row  string
	step *plan.Step
	tab  tab
	crds bool
}

func (s *Screen) onComponent() bool {
	row := s.rows.Current()
	return row != "" && row != summaryRow && row != checksRow
}

// openTab is the one that the user chose. Until they have, it is the diff or, where all of that is new, the values.
func (s *Screen) openTab() tab {
	step := s.known.steps[s.rows.Current()]
	switch {
	case s.tab != "":
		return s.tab
	case step != nil && (step.Action == plan.Install || step.Action == plan.Unchanged) && len(step.ValueLines()) > 0:
		return valuesTab
	}
	return diffTab
}

// turnPage puts the chosen page in its panel, and has it written first if it is new.
func (s *Screen) turnPage() tea.Cmd {
	key := pageKey{row: s.rows.Current()}
	s.textPanel.Title, s.textPanel.Tabs, s.textPanel.Note = cmp.Or(text.Line(key.row), "No match"), nil, ""
	if s.onComponent() {
		key.step, key.tab, key.crds = s.known.steps[key.row], s.openTab(), s.crds
		s.textPanel.Tabs, s.textPanel.Tab = tabs, slices.Index(tabs, key.tab)
	}
	turned := key != s.shown
	s.shown = key
	if turned {
		s.show(s.pages[key])
	}
	if key.step == nil {
		s.text.Refresh(s.wholePage(key.row))
		return nil
	}

	if page := s.pages[key]; page != nil && s.objects.Steered {
		s.objects.Steered = false
		s.text.JumpTo(s.objects.Current().line)
	}
	if _, begun := s.pages[key]; begun {
		return nil
	}
	pages := s.pages
	pages[key] = nil
	write := func(context.Context) (*page, error) { return stepPage(key.step, key.tab, key.crds), nil }
	return nav.Fetch(s.env.Context, write, func(written *page, _ error) tea.Cmd {
		pages[key] = written
		if key == s.shown {
			s.show(written)
		}
		return nil
	})
}

// show takes nil for a page that is still being written.
func (s *Screen) show(p *page) {
	if p == nil {
		s.text.Set(nil)
		return
	}
	s.text.Set(p.lines)
	was := s.objects.Current()
	s.objects.Set(p.marks)
	if s.board.Focus == &s.objectsPanel && s.objects.Select(was.title) {
		s.text.JumpTo(s.objects.Current().line)
	} else {
		s.objects.SelectFirst()
	}
}

func (s *Screen) wholePage(row string) textview.Text {
	switch {
	case row == "":
		return textview.Lines(textview.Dim, "Nothing matches the filter. Press esc to clear it.")
	case s.busy():
		return textview.Lines(textview.Dim, "Planning… Nothing is written until you have seen the plan and agreed to it.")
	case row == summaryRow && s.change != nil:
		return s.summary()
	}
	return s.checksPage()
}
