package live

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Waiting is the page of a view that has no picture.
func (v View) Waiting(width int) frame.Page {
	page := frame.Page{Cluster: v.Cluster, Status: theme.Spinner() + " Reading the cluster…", Keys: []frame.Key{{Name: "q", Does: "quit"}}}
	if v.Err != nil {
		page.Status, page.Body = theme.Bad.Render("✗ No connection"), textview.Render(textview.Problems(problem.From(v.Err)), width)
		page.Keys = append([]frame.Key{{Name: "ctrl+r", Does: "try again"}}, page.Keys...)
	}
	return page
}

// Freshness is for the header's corner.
func (v View) Freshness() string {
	if v.Stale() {
		return theme.Bad.Bold(true).Render("■ stale")
	}
	return theme.Good.Render("●") + theme.Dim.Render(" live")
}

// Notice is the one thing that the user must know before trusting the picture or acting on it, or "".
func (v View) Notice() string {
	switch p := v.Picture; {
	case v.Stale():
		return theme.Bad.Render("✗ No answer since " + p.StaleSince.Format(time.TimeOnly) + ". This is the last picture; trying again.")
	case p.Lock != nil:
		return theme.Warn.Render(fmt.Sprintf("» `meshup %s` is being run by %s", p.Lock.Doing, p.Lock.Who))
	case p.Step != nil:
		return theme.Warn.Render("! `meshup " + p.Step.Command + "` is not finished")
	case len(p.Forbidden) > 0:
		return theme.Warn.Render("! Incomplete: you may not watch " + text.Line(strings.Join(p.Forbidden, ", ")))
	}
	return ""
}

// ControlPlanes draws a line for each revision or version: its role, its tags and its share of the proxies.
func (v View) ControlPlanes(width int) (lines []string) {
	var names, versions, roles, tags, total int
	for _, plane := range v.Picture.ControlPlanes {
		names, roles = max(names, layout.Width(plane.Name)), max(roles, layout.Width(plane.Role))
		tags, total = max(tags, layout.Width(strings.Join(plane.Tags, ", "))), total+plane.Proxies
		if plane.Version != plane.Name {
			versions = max(versions, layout.Width(plane.Version))
		}
	}
	const gaps, leastBar = 12, 6
	count := len(fmt.Sprint(total)) + len(" proxies")
	room := width - names - versions - roles - count - gaps
	tags = max(min(tags, room-leastBar), 0)
	bar := max(min(room-tags, 20), 0)
	for _, plane := range v.Picture.ControlPlanes {
		style := theme.Dim
		switch plane.Role {
		case "stable", "":
			style = theme.Good
		case "canary":
			style = theme.Value
		}
		number := text.Count(plane.Proxies, "proxy")
		lines = append(lines, strings.Join([]string{
			"", theme.Bold.Render(layout.Fit(plane.Name, names)), layout.Fit(plane.Version, versions), style.Render(layout.Fit(plane.Role, roles)),
			theme.Dim.Render(layout.Fit(cmp.Or(text.Line(strings.Join(plane.Tags, ", ")), "no tag"), tags)),
			theme.Bar(plane.Proxies, total, bar, style), layout.Spaces(len(fmt.Sprint(total))-len(fmt.Sprint(plane.Proxies))) + number,
		}, "  "))
	}
	return lines
}
