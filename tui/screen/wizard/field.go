package wizard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/presets/valid"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// field is a question as a huh field, for a setting's dialog and for accessible mode.
type field struct {
	huh.Field
	width int
	// answer is what the field holds now.
	answer func() string
}

// settingDialog changes one setting.
type settingDialog struct {
	asked     interview.Asked
	interview *interview.Interview
	field     *field
	refusal   error
}

// fieldAt makes the field when it is first needed, and again for another width.
func (d *settingDialog) fieldAt(width int) *field {
	if d.field == nil {
		d.field = newField(d.asked, d.asked.Answer, width, fieldTheme())
	} else if d.field.width != width {
		d.field = newField(d.asked, d.field.answer(), width, fieldTheme())
	}
	return d.field
}

// Key implements dialog.Dialog.
func (d *settingDialog) Key(pressed tea.KeyMsg) (bool, tea.Cmd) {
	if d.field == nil {
		d.fieldAt(dialog.Width)
	}
	if key.Matches(pressed, keys.Enter) {
		d.refusal = d.interview.Answer(d.asked.Key, d.field.answer())
		return d.refusal == nil, nil
	}
	d.field.Update(pressed)
	d.refusal = nil
	return false, nil
}

// Keys implements dialog.Dialog.
func (d *settingDialog) Keys() []key.Binding { return dialog.Hints(keys.Enter, "set") }

// View implements dialog.Dialog.
func (d *settingDialog) View(width, height int) []string {
	width = min(width, dialog.Width)
	lines := strings.Split(d.fieldAt(width-2).View(), "\n")
	return dialog.Box("Setting", append(lines, textview.Render(textview.Problems(problem.From(d.refusal)), width-2)...), width, height)
}

// chooser is a field with a cursor among options.
type chooser interface{ Hovered() (string, bool) }

// gutter is the room that huh takes beside an option: its border, the cursor and, for several answers, a check box.
func gutter(q interview.Asked) int {
	if q.Kind == spec.Multi {
		return 8
	}
	return 5
}

// leastWidth is what a field and an option keep on a tiny terminal, where huh would fail with less.
const leastWidth = 16

func newField(q interview.Asked, answer string, width int, style *huh.Theme) *field {
	f := &field{width: width}
	switch q.Kind {
	case spec.Select:
		// Options before Value, or huh scrolls the earlier options out of sight.
		choice := huh.NewSelect[string]().Title(q.Title).Description(q.Help).Options(options(q, width)...).Value(&answer)
		f.Field, f.answer = choice, func() string { return hovered(choice) }
	case spec.Multi:
		items := valid.Items(answer)
		f.Field = huh.NewMultiSelect[string]().Title(q.Title).Description(q.Help).Options(options(q, width)...).Value(&items)
		f.answer = func() string { return strings.Join(items, ",") }
	case spec.Bool, spec.Toggle:
		yes := answer == spec.Yes
		f.Field = huh.NewConfirm().Title(q.Title).Description(q.Help).Value(&yes).WithButtonAlignment(lipgloss.Left)
		f.answer = func() string { return spec.Answer(yes) }
	default:
		f.Field = huh.NewInput().Title(q.Title).Description(q.Help).Placeholder(unset(q)).Value(&answer)
		f.answer = func() string { return answer }
	}
	f.WithTheme(style).WithKeyMap(fieldKeys()).WithWidth(max(width-1, leastWidth)).Focus() // the border is extra
	f.Update(nil)                                                                          // huh measures its list only here
	return f
}

func hovered(c chooser) string {
	value, _ := c.Hovered()
	return value
}

func label(o spec.Option) string { return text.Line(cmp.Or(o.Label, o.Value)) }

func note(o spec.Option) string {
	if o.Unavailable != "" {
		return "✗ " + text.Line(o.Unavailable)
	}
	return text.Line(o.Note)
}

func options(q interview.Asked, width int) (all []huh.Option[string]) {
	labels := 0
	for _, o := range q.Options {
		labels = max(labels, layout.Width(label(o)))
	}
	for _, o := range q.Options {
		line := strings.TrimRight(layout.Fit(label(o), labels)+"  "+theme.Dim.Render(note(o)), " ")
		all = append(all, huh.NewOption(layout.Cut(line, max(width, leastWidth)-gutter(q)), o.Value))
	}
	return all
}

// unset stands for an empty answer. An empty text is seldom "none": its setting falls back on a default.
func unset(q interview.Asked) string {
	if q.Kind == spec.List {
		return cmp.Or(q.Empty, "none")
	}
	return cmp.Or(q.Empty, "not set")
}

// spoken is an answer as people say it.
func spoken(q interview.Asked) string {
	switch q.Kind {
	case spec.Bool, spec.Toggle:
		if q.Answer == spec.Yes {
			return "yes"
		}
		return "no"
	case spec.Select, spec.Multi:
		var labels []string
		for _, o := range q.Options {
			if o.Value == q.Answer || q.Kind == spec.Multi && slices.Contains(valid.Items(q.Answer), o.Value) {
				labels = append(labels, label(o))
			}
		}
		return cmp.Or(strings.Join(labels, ", "), "none")
	}
	return cmp.Or(text.Line(q.Answer), unset(q))
}

func fieldKeys() *huh.KeyMap {
	keyMap := huh.NewDefaultKeyMap()
	keyMap.Select.Filter.SetEnabled(false)
	keyMap.MultiSelect.Filter.SetEnabled(false)
	return keyMap
}

// fieldTheme replaces huh's themes, which choose colours by the terminal's background.
func fieldTheme() *huh.Theme {
	t := huh.ThemeBase()
	s := &t.Focused
	s.Base = theme.Plain.PaddingLeft(1)
	s.Title, s.Description = theme.Bold, theme.Dim
	s.SelectSelector, s.MultiSelectSelector = theme.Title.SetString("> "), theme.Title.SetString("> ")
	s.SelectedOption, s.SelectedPrefix = theme.Accent.Transform(ansi.Strip), theme.Good.SetString("[x] ")
	s.TextInput.Prompt, s.TextInput.Placeholder = theme.Title, theme.Dim
	return t
}
