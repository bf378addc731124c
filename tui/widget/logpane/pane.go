package logpane

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Pane shows a buffer. It follows the newest line until it is paused or scrolled, and
// then holds a copy, so that a flood cannot take away what is being read. It is ready when zero.
type Pane struct {
	Filter frame.Prompt

	buffer       *Buffer
	lines        []Line
	paused, wrap bool
	back         int // rows between the last on screen and the newest
	height       int
}

// Keys describes the keys of a pane.
func (p *Pane) Keys() []frame.Key {
	follow := frame.Key{Name: "f", Does: "pause", More: "pause, or follow again"}
	if p.paused {
		follow.Does = "follow"
	}
	return []frame.Key{follow, {Name: "/", Does: "filter", More: "show only matching lines"}, {Name: "w", Does: "wrap", More: "wrap long lines"}}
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
	if p.back -= rows; p.back < 0 {
		p.Follow()
	} else {
		p.pause()
	}
}

// Key handles Keys and scrolling, and reports whether it took the key.
func (p *Pane) Key(key tea.KeyMsg) bool {
	switch name := key.String(); {
	case p.Filter.Key(key):
		p.back = 0
	case name == "f" && p.paused:
		p.Follow()
	case name == "f":
		p.pause()
	case name == "w":
		p.wrap, p.back = !p.wrap, 0
	case textview.Distance(name, p.height) != 0:
		p.Scroll(textview.Distance(name, p.height))
	default:
		return false
	}
	return true
}

// Prompt is the filter, or "".
func (p *Pane) Prompt() string { return p.Filter.View() }

// Status names the pane's modes.
func (p *Pane) Status() string {
	status := theme.Dim.Render("following")
	if p.paused {
		status = theme.Warn.Render("paused")
	}
	if p.wrap {
		status = theme.Dim.Render("wrap · ") + status
	}
	return status
}

type row struct {
	text    string
	source  string
	warning bool
}

// View draws at most height lines. With nothing to show, it says empty.
func (p *Pane) View(width, height int, empty string) (drawn []string) {
	if p.height = max(height, 0); !p.paused && p.buffer != nil {
		p.lines = p.buffer.copyTo(p.lines)
	}
	name, sourceWidth := p.sources(width / 3)
	rows := p.newest(p.back+p.height, width-sourceWidth-2)
	if len(rows) == 0 && len(p.lines) > 0 {
		empty = "No line matches the filter."
	}
	if len(rows) == 0 {
		return layout.Height([]string{layout.Cut(theme.Dim.Render(empty), width)}, min(height, 1))
	}
	p.back = max(min(p.back, len(rows)-p.height), 0)
	for _, r := range slices.Backward(rows[p.back:min(p.back+p.height, len(rows))]) {
		line := layout.Cut(r.text, width-sourceWidth-2)
		if r.warning {
			line = theme.Warn.Render(line)
		}
		drawn = append(drawn, layout.Cut(theme.Dim.Render(layout.Fit(layout.CutStart(text.Line(name(r.source)), sourceWidth), sourceWidth))+"  "+line, width))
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
	sought := strings.ToLower(p.Filter.Text)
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
