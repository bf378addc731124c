package logpane

import (
	"slices"
	"strings"

	"meshup/engine/text"
	"meshup/tui/widget/filter"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/theme"
)

// Pane shows a buffer. It follows the newest line until it is paused or scrolled, and
// then holds a copy, so that a flood cannot take away what is being read. It is ready when zero.
type Pane struct {
	// Empty is said while there is no line. Ended is true once no more will come.
	Empty string
	Ended bool

	filter       filter.Filter
	buffer       *Buffer
	lines        []Line
	paused, wrap bool
	back         int // rows between the last on screen and the newest
	height       int
}

// Filter implements panel.Content.
func (p *Pane) Filter() *filter.Filter { return &p.filter }

// Refilter implements panel.Content.
func (p *Pane) Refilter() { p.back = 0 }

// Actions implements panel.Content.
func (p *Pane) Actions() []keys.Action {
	return append(keys.Scrolling(p.height, p.Scroll),
		keys.Do(keys.Follow, "Follow the log again", p.Follow).When(p.paused),
		keys.Do(keys.Follow, "Pause the log", p.pause).As("pause"),
		keys.Do(keys.Wrap, "Wrap long lines, or cut them", func() { p.wrap, p.back = !p.wrap, 0 }),
	)
}

// Height implements panel.Content.
func (p *Pane) Height(int) int {
	if p.buffer == nil {
		return 1
	}
	return min(p.buffer.Total(), MaxLines)
}

// Show turns to a buffer, and follows it unless it is the one already shown.
func (p *Pane) Show(buffer *Buffer) {
	if buffer != p.buffer {
		p.buffer = buffer
		p.Follow()
	}
}

// Follow returns to the newest line.
func (p *Pane) Follow() { p.paused, p.back = false, 0 }

// Paused reports whether the pane has stopped following.
func (p *Pane) Paused() bool { return p.paused }

func (p *Pane) pause() {
	if !p.paused && p.buffer != nil {
		p.paused, p.lines = true, p.buffer.copyTo(p.lines)
	}
}

// Scroll moves down by rows, or up when negative. Going past the end follows again.
func (p *Pane) Scroll(rows int) {
	p.back -= rows
	if p.back < 0 {
		p.Follow()
	} else {
		p.pause()
	}
}

// Position implements panel.Content. It names the pane's modes.
func (p *Pane) Position() string {
	var wrapping, following string
	if p.wrap {
		wrapping = theme.Dim.Render("wrap")
	}
	if p.paused {
		following = theme.Warn.Render("paused")
	} else if !p.Ended {
		following = theme.Dim.Render("following")
	}
	return theme.Dotted(wrapping, following)
}

type row struct {
	text    string
	source  string
	warning bool
}

// View implements panel.Content.
func (p *Pane) View(width, height int, _ bool) (drawn []string) {
	const margins = 2
	width, p.height = width-margins, max(height, 0)
	empty := p.Empty
	if !p.paused && p.buffer != nil {
		p.lines = p.buffer.copyTo(p.lines)
	}
	name, sourceWidth := p.sources(width / 3)
	rows := p.newest(p.back+p.height, width-sourceWidth-2)
	if len(rows) == 0 && len(p.lines) > 0 {
		empty = "No line matches the filter."
	}
	if len(rows) == 0 {
		return layout.Height([]string{" " + layout.Cut(theme.Dim.Render(empty), width)}, min(height, 1))
	}
	p.back = max(min(p.back, len(rows)-p.height), 0)
	for _, r := range slices.Backward(rows[p.back:min(p.back+p.height, len(rows))]) {
		line := layout.Cut(r.text, width-sourceWidth-2)
		if r.warning {
			line = theme.Warn.Render(line)
		}
		if sourceWidth > 0 {
			source := layout.Fit(layout.CutStart(text.Line(name(r.source)), sourceWidth), sourceWidth)
			line = theme.Dim.Render(source) + "  " + line
		}
		drawn = append(drawn, " "+layout.Cut(line, width))
	}
	return drawn
}

// sources says how to name the lines' sources in a column of at most room cells, and how wide that column is.
func (p *Pane) sources(room int) (name func(string) string, width int) {
	name = func(source string) string { return source }
	if slices.ContainsFunc(p.lines, func(line Line) bool { return len(line.Source) > room }) {
		name = fromPodSuffix
	}
	for _, line := range p.lines {
		width = max(width, min(len(name(line.Source)), room))
	}
	return name, width
}

// fromPodSuffix shortens "web-7f9c6d-x2k4q app" to "x2k4q app". The suffix that Kubernetes draws tells pods apart.
func fromPodSuffix(source string) string {
	const suffix = 5
	if pod := strings.IndexByte(source, ' '); pod > suffix && source[pod-suffix-1] == '-' {
		return source[pod-suffix:]
	}
	return source
}

// newest returns at least count rows if there are so many, the newest first.
func (p *Pane) newest(count, width int) (rows []row) {
	sought := p.filter.Text()
	for _, line := range slices.Backward(p.lines) {
		if len(rows) >= max(count, 1) {
			break
		}
		if sought != "" && !strings.Contains(strings.ToLower(line.Text), sought) && !strings.Contains(strings.ToLower(line.Source), sought) {
			continue
		}
		parts := []string{strings.ReplaceAll(text.Clean(line.Text), "\n", " ")}
		if line.Warning {
			parts[0] = "! " + parts[0]
		}
		if p.wrap {
			parts = layout.Wrap(parts[0], width, 0)
		}
		for _, part := range slices.Backward(parts) {
			rows = append(rows, row{text: part, warning: line.Warning})
		}
		rows[len(rows)-1].source = line.Source
	}
	return rows
}
