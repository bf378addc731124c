package wizard

import (
	"cmp"
	"slices"
	"strings"

	"meshup/engine/text"
	"meshup/presets/ops/interview"
	"meshup/presets/spec"
	"meshup/presets/valid"
	"meshup/tui/widget/table"
	"meshup/tui/widget/theme"
)

type lineKind int

const (
	heading lineKind = iota
	// radio is one of the options of which one is chosen, and tickBox one of those of which any are.
	radio
	tickBox
	yesOrNo
	typed
	// setting shows a value under Settings, and onward leads on from there.
	setting
	onward
)

// line is one row of a step's page.
type line struct {
	kind     lineKind
	title    string
	question interview.Asked
	option   spec.Option
}

func (l line) name() string { return l.question.Key + "=" + l.option.Value }

func (l line) words() string {
	return strings.Join([]string{l.title, l.question.Group, l.question.Key, l.option.Note}, " ")
}

func (l line) isChosen() bool {
	switch l.kind {
	case radio:
		return l.question.Answer == l.option.Value
	case tickBox:
		return slices.Contains(valid.Items(l.question.Answer), l.option.Value)
	}
	return l.question.Answer == spec.Yes
}

// toggled is the answer that choosing or ticking the line gives.
func (l line) toggled() string {
	items := valid.Items(l.question.Answer)
	switch {
	case l.kind == radio:
		return l.option.Value
	case l.kind != tickBox:
		return spec.Answer(!l.isChosen())
	case l.isChosen():
		return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == l.option.Value }), ",")
	}
	return strings.Join(append(items, l.option.Value), ",")
}

func isYesOrNo(q interview.Asked) bool { return q.Kind == spec.Bool || q.Kind == spec.Toggle }

func titleOf(q interview.Asked) string { return strings.TrimSuffix(q.Title, "?") }

// page gathers lines under headings.
type page struct {
	lines []line
	under string
}

func (p *page) add(under string, l line) {
	if under != p.under {
		if len(p.lines) > 0 {
			p.lines = append(p.lines, line{})
		}
		p.lines, p.under = append(p.lines, line{title: under}), under
	}
	p.lines = append(p.lines, l)
}

func questionLines(questions []interview.Asked) []line {
	var p page
	for _, q := range questions {
		switch {
		case isYesOrNo(q):
			p.add("Include", line{kind: yesOrNo, title: titleOf(q), question: q})
		case q.Kind == spec.Select:
			for _, option := range q.Options {
				p.add(q.Title, line{kind: radio, title: label(option), question: q, option: option})
			}
		case q.Kind == spec.Multi:
			for _, option := range q.Options {
				if l := (line{kind: tickBox, title: label(option), question: q, option: option}); option.Unavailable == "" || l.isChosen() {
					p.add(cmp.Or(option.Group, q.Title), l)
				}
			}
		default:
			p.add(q.Title, line{kind: typed, title: q.Title, question: q})
		}
	}
	return p.lines
}

func settingLines(questions []interview.Asked) []line {
	p := page{lines: []line{{kind: onward, title: "Go on with these settings"}}}
	for _, q := range questions {
		p.add(cmp.Or(q.Group, "Everything"), line{kind: setting, title: titleOf(q), question: q})
	}
	return p.lines
}

func (s *Screen) lineLook(l line) table.Look {
	switch {
	case l.kind == heading:
		return table.Heading
	case l.kind == typed && s.input != nil:
		return table.Field
	}
	return table.Normal
}

func (s *Screen) lineCells(l line) []string {
	switch l.kind {
	case heading:
		return []string{theme.Bold.Render(l.title)}
	case radio:
		button := theme.Dim.Render("( )")
		if l.isChosen() {
			button = theme.Good.Render("(•)")
		}
		return []string{button + " " + l.title, theme.Dim.Render(note(l.option))}
	case tickBox:
		return []string{theme.Checkbox(l.isChosen()) + " " + l.title, theme.Dim.Render(note(l.option))}
	case yesOrNo:
		return []string{theme.Checkbox(l.isChosen()) + " " + l.title}
	case typed:
		return []string{s.typedLine(l)}
	case setting:
		if l.question.Changed() {
			return []string{l.title, theme.Title.Render("● " + spoken(l.question))}
		}
		return []string{l.title, theme.Dim.Render(spoken(l.question))}
	}
	return []string{theme.Mark("→") + " " + l.title}
}

func (s *Screen) typedLine(l line) string {
	switch {
	case s.input != nil && l.name() == s.lines.Current().name():
		return s.input.View()
	case l.question.Answer == "":
		return theme.Dim.Render("[ " + unset(l.question) + "; type to change that ]")
	}
	return "[ " + text.Line(l.question.Answer) + " ]"
}
