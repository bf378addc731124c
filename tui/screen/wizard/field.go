package wizard

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"meshup/engine/text"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/presets/valid"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// field is a question as a huh field. The wizard moves between fields itself:
// a huh.Form does so by commands, which a fast typist's next key overtakes.
type field struct {
	huh.Field
	asked interview.Asked
	width int
	// answer is what the field holds now.
	answer func() string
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
	f := &field{asked: q, width: width}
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

// under returns the option under the cursor, if the field has one.
func (f *field) under() (spec.Option, int) {
	if c, chooses := f.Field.(chooser); chooses {
		if i := slices.IndexFunc(f.asked.Options, func(o spec.Option) bool { return o.Value == hovered(c) }); i >= 0 {
			return f.asked.Options[i], i
		}
	}
	return spec.Option{}, -1
}

// rebuilt is the field for a new width or a newer state of its question, with its cursor where it was.
func (f *field) rebuilt(q interview.Asked, answer string, width int) *field {
	next := newField(q, answer, width, fieldTheme())
	if _, at := f.under(); q.Kind == spec.Multi {
		for range at {
			next.Update(tea.KeyMsg{Type: tea.KeyDown})
		}
	}
	return next
}

func (f *field) typed() bool {
	_, typed := f.Field.(*huh.Input)
	return typed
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
		return "none"
	}
	return "not set"
}

// spoken is an answer as people say it.
func spoken(q interview.Asked) string {
	switch q.Kind {
	case spec.Bool, spec.Toggle:
		if q.Answer == spec.Yes {
			return "Yes"
		}
		return "No"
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
	keys := huh.NewDefaultKeyMap()
	keys.Select.Filter.SetEnabled(false)
	keys.MultiSelect.Filter.SetEnabled(false)
	keys.Confirm.Toggle.SetKeys("left", "right", "up", "down", "h", "j", "k", "l", " ")
	return keys
}

// fieldTheme replaces huh's themes, which choose colours by the terminal's background, and tell Yes from No by colour alone.
func fieldTheme() *huh.Theme {
	t := huh.ThemeBase()
	s := &t.Focused
	s.Base = s.Base.BorderForeground(theme.Accent.GetForeground())
	s.Title, s.Description = theme.Bold, theme.Dim
	s.SelectSelector, s.MultiSelectSelector = theme.Title.SetString("> "), theme.Title.SetString("> ")
	s.SelectedOption, s.SelectedPrefix = theme.Accent.Transform(ansi.Strip), theme.Good.SetString("[x] ")
	s.FocusedButton = theme.Title.MarginRight(1).Transform(func(word string) string { return "[" + word + "]" })
	s.BlurredButton = theme.Plain.Padding(0, 1).MarginRight(1)
	s.TextInput.Prompt, s.TextInput.Placeholder = theme.Title, theme.Dim
	return t
}
