package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"meshup/engine/text"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/panes"
	"meshup/tui/widget/table"
	"meshup/tui/widget/theme"
)

type tab int

const (
	overviewTab tab = iota
	logsTab
	eventsTab
	tabCount
)

var tabNames = []string{"Overview", "Logs", "Events"}

// barsFrom is the width from which a row has room for a bar.
const barsFrom = 110

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	view := s.env.Live.View
	if view.Picture == nil {
		return view.Waiting(width)
	}
	var list []string
	if !s.panes.Zoomed {
		list = s.heading(width)
		list = append(list, s.list(width, s.listHeight(width, height-len(list)))...)
	}
	lines, about, mode := s.pane(width, panes.Room(list, height))
	title := layout.Tabs(tabNames, int(s.tab))
	if about != "" {
		title += theme.Dim.Render(" ─ ") + theme.Bold.Render(layout.CutStart(about, max(width-layout.Width(title+mode)-10, 8)))
	}
	return frame.Page{
		Cluster: view.Cluster, Corner: view.Freshness(), Status: verdict(view.Picture), Body: s.panes.View(list, title, mode, lines, width),
		Message: cmp.Or(s.message, s.panes.Prompt(), view.Notice()), Keys: s.keys(),
	}
}

// heading stands above the list: the control planes at the top, and below that the way down.
func (s *Screen) heading(width int) []string {
	if !s.atTop() {
		return []string{s.trail(width)}
	}
	if planes := s.env.Live.ControlPlanes(width); len(planes) > 0 {
		return append(planes, layout.Rule("", "", width))
	}
	return nil
}

// listHeight is half the room, and whatever more the overview has no use for.
func (s *Screen) listHeight(width, room int) int {
	if s.tab == overviewTab {
		return max(room/2, room-s.panes.Text.Height(width)-1, 1)
	}
	return max(room/2, 1)
}

func verdict(p *monitor.Picture) string {
	word := theme.Good.Bold(true).Render("✓ Healthy")
	switch errors := len(p.Findings.Errors()); {
	case p.Partial:
		word = theme.Dim.Render("? Still reading")
	case errors > 0:
		word = theme.Bad.Bold(true).Render("✗ Unhealthy: " + text.Count(errors, "problem"))
	case len(p.Forbidden) > 0:
		word = theme.Warn.Bold(true).Render("? No fault in sight")
	case len(p.Components) == 0:
		return theme.Bold.Render("Nothing that meshup knows is installed")
	}
	parts := []string{word}
	if warnings := len(p.Findings.Warnings()); warnings > 0 {
		parts = append(parts, theme.Warn.Render(text.Count(warnings, "warning")))
	}
	if len(p.Rollouts) > 0 {
		parts = append(parts, theme.Accent.Render(fmt.Sprintf("%d rolling", len(p.Rollouts))))
	}
	if parts = append(parts, text.Count(len(p.Components), "component")); p.Mesh != "" {
		parts = append(parts, p.MeshTitle+" in "+text.Count(len(p.Namespaces), "namespace"))
	}
	return strings.Join(parts, theme.Dim.Render(" · "))
}

// trail names the way down. Its end matters most.
func (s *Screen) trail(width int) string {
	var titles []string
	for _, l := range s.levels {
		if l.title != "" {
			titles = append(titles, l.title)
		}
	}
	for len(titles) > 1 && layout.Width(strings.Join(titles, " › ")) > width {
		titles = titles[1:]
	}
	last := len(titles) - 1
	return theme.Dim.Render(strings.Join(append(titles[:last:last], ""), " › ")) + theme.Title.Render(titles[last])
}

func mark(health monitor.Health) (string, lipgloss.Style) {
	switch health {
	case monitor.Healthy:
		return health.Symbol(), theme.Good
	case monitor.Rolling:
		return health.Symbol(), theme.Accent
	case monitor.Unhealthy:
		return health.Symbol(), theme.Bad
	case outdated:
		return "!", theme.Warn
	}
	return health.Symbol(), theme.Dim
}

func (s *Screen) list(width, height int) []string {
	l := s.level()
	switch {
	case len(l.rows) == 0 && s.atTop():
		return []string{"  i opens the wizard."}
	case len(l.rows) == 0:
		return []string{theme.Dim.Render("  Nothing runs here.")}
	}
	// Widths come from all rows, so that columns stay put while the list scrolls.
	columns, messages := []table.Column{{}, {Max: max(width/5, 1)}, {Fill: true}}, 0
	for _, r := range l.rows {
		columns[0].Min, columns[1].Min = max(columns[0].Min, len(r.name)+2), max(columns[1].Min, len(r.detail))
		messages = max(messages, len(r.says()))
	}
	const gaps = 6
	columns[0].Max = max(width*9/20, width-columns[1].Min-messages-gaps, 1) // names get what the messages leave
	const bar = 12
	bars := width >= barsFrom && slices.ContainsFunc(l.rows, func(r row) bool { return r.total > 0 })
	if bars {
		columns = slices.Insert(columns, 2, table.Column{Min: bar + len(" 00/00")})
	}
	return l.table.View(columns, len(l.rows), func(i int) []string {
		r := l.rows[i]
		symbol, style := mark(r.health)
		if i == l.table.Cursor {
			r.name = theme.Bold.Render(r.name)
		}
		if r.message = r.says(); r.health != monitor.Healthy {
			r.message = style.Render(r.message)
		}
		cells := []string{style.Render(symbol) + " " + r.name, theme.Dim.Render(r.detail), r.message}
		if progress := ""; bars {
			if r.total > 0 {
				progress = theme.Bar(r.ready, r.total, bar, style) + theme.Dim.Render(fmt.Sprintf(" %2d/%d", r.ready, r.total))
			}
			cells = slices.Insert(cells, 2, progress)
		}
		return cells
	}, width, height)
}

// pane draws the open tab, and says what it is about and how it stands.
func (s *Screen) pane(width, height int) (lines []string, about, mode string) {
	logs, page := &s.panes.Logs, &s.panes.Text
	if s.tail == nil {
		return page.View(width, height), "", page.Position()
	}
	buffer, empty := &s.tail.logs, "No pod here has logged anything."
	if s.tab == eventsTab {
		buffer, empty = &s.tail.events, "No recent Kubernetes events."
	}
	if time.Since(s.tail.began) < time.Second {
		empty = "Reading…"
	}
	logs.Show(buffer)
	lines = logs.View(width, height, empty)
	if s.previous != nil {
		return lines, text.Line(s.previous.refs[0].Name + " " + s.previous.container), theme.Warn.Render("previous run")
	}
	r := s.level().row()
	if s.panes.Zoomed && r.container != "" { // the trail that names its pod is out of sight
		return lines, s.level().title + " " + r.name, logs.Status()
	}
	return lines, r.name, logs.Status()
}
