package monitor

import (
	"cmp"
	"fmt"
	"strings"

	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/live"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/theme"
)

const (
	// From tallFrom lines on, groups are unfolded, and the mesh and a row's pods have panels of their own.
	tallFrom = 34
	// From wideFrom columns on, a log has room beside the namespaces.
	wideFrom = 160
)

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	view := s.env.Live.View
	if view.Picture == nil {
		page := view.Waiting()
		page.Message = s.message
		return page
	}
	filtered := s.levels[0].table.Filter().Text() != ""
	if tall := height >= tallFrom; tall != s.tall || filtered != s.filtered { // either changes what is folded
		s.tall, s.filtered = tall, filtered
		s.relist()
		s.pods.table.Set(podRows(view, s.row().refs))
	}
	s.upperPanel.Title = s.trail()
	s.tail.ShowIn(&s.logs, s.tab == eventsTab)
	return frame.Page{
		Cluster: view.Cluster, Corner: view.Freshness(), Status: verdict(view), Message: cmp.Or(s.message, view.Notice(), s.traffic.Notice()),
		Board: &s.board, Panels: s.arrange(width),
	}
}

func (s *Screen) arrange(width int) panel.Box {
	p := s.env.Live.Picture
	if s.tab != overviewTab && width < wideFrom {
		if s.chosen == s.namespaces {
			return panel.Column(&s.namespacesPanel, &s.detailPanel)
		}
		return panel.Column(&s.upperPanel, &s.detailPanel)
	}

	s.meshPanel.Title = p.MeshTitle
	s.mesh.Refresh(s.meshFacts())
	left := panel.If(p.Mesh != "", panel.Column(&s.namespacesPanel, panel.If(s.tall, &s.meshPanel)))
	showsPods := s.tall && s.tab == overviewTab && len(s.levels) == 1 && len(s.pods.table.Rows()) > 0
	leftWidth := max(width*2/5, 32)
	if s.showsTraffic {
		leftWidth = max(leftWidth, min(width*11/20, 52))
	}
	return panel.Column(&s.upperPanel, panel.Beside(left, min(leftWidth, width*3/5), panel.Column(&s.detailPanel, panel.If(showsPods, &s.podsPanel))))
}

// trail names the way down.
func (s *Screen) trail() string {
	var titles []string
	for _, l := range s.levels {
		titles = append(titles, l.title)
	}
	return strings.Join(titles, " › ")
}

func verdict(view live.View) string {
	p := view.Picture
	word := theme.Good.Bold(true).Render("✓ Healthy")
	switch errors := len(p.Findings.Errors()); {
	case view.Loading:
		return theme.Dotted(theme.Spinner()+" Reading the pods…", text.Count(len(p.Components), "component"))
	case p.Partial:
		word = theme.Dim.Render("? Still reading")
	case errors > 0:
		word = theme.Bad.Bold(true).Render("✗ " + text.Count(errors, "problem"))
	case len(p.Forbidden) > 0:
		word = theme.Warn.Bold(true).Render("? No fault in sight")
	case len(p.Components) == 0:
		return theme.Bold.Render("Nothing is installed")
	}

	var warnings, rolling string
	if count := len(p.Findings.Warnings()); count > 0 {
		warnings = theme.Warn.Render(text.Count(count, "warning"))
	}
	if len(p.Rollouts) > 0 {
		rolling = theme.Accent.Render(fmt.Sprintf("%d rolling", len(p.Rollouts)))
	}
	if p.Mesh == "" {
		return theme.Dotted(word, warnings, rolling, text.Count(len(p.Components), "component"))
	}

	var versions []string
	proxies := 0
	for _, plane := range p.ControlPlanes {
		versions, proxies = append(versions, plane.Version), proxies+plane.Proxies
	}
	mesh := p.MeshTitle + " " + strings.Join(versions, " and ")
	for _, newer := range p.Newer {
		if newer.Name == p.Mesh && len(versions) == 1 {
			mesh += theme.Value.Render(" (" + newer.Target + " is available)")
		}
	}
	return theme.Dotted(word, warnings, rolling, mesh, text.Count(proxies, "proxy"))
}
