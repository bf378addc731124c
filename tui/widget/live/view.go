package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// Waiting is the page of a view that has nothing to show yet.
func (v View) Waiting() frame.Page {
	status, said := theme.Spinner()+" Reading the cluster…", textview.Lines(textview.Dim, "Waiting for its first answer.")
	if v.Err != nil {
		status, said = theme.Bad.Bold(true).Render("✗ No connection"), textview.Problems(problem.From(v.Err))
	}
	var view textview.View
	view.Set(said)
	only := &panel.Panel{Title: "Cluster", Content: &view, Passive: true, Alarmed: v.Err != nil}
	return frame.Page{Cluster: v.Cluster, Status: status, Board: &panel.Board{}, Panels: only}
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
		return theme.Bad.Render("✗ No answer since " + p.StaleSince.Format(time.TimeOnly) + ". This is the last picture, and meshup keeps trying.")
	case p.Lock != nil:
		return theme.Warn.Render(fmt.Sprintf("» `meshup %s` is being run by %s", p.Lock.Doing, p.Lock.Who))
	case p.Step != nil:
		return theme.Warn.Render("! `meshup " + p.Step.Title + "` is not finished")
	case len(p.Forbidden) > 0:
		return theme.Warn.Render("! Incomplete: you may not watch " + text.Line(strings.Join(p.Forbidden, ", ")))
	}
	return ""
}

// Versions has a line for each version of the mesh that runs: its role, and its share of the proxies.
func (v View) Versions() (lines textview.Text) {
	roles := map[string]string{"stable": "stable", "canary": "on trial", "old-stable": "the way back"}
	for _, plane := range v.Picture.ControlPlanes {
		var tags string
		if len(plane.Tags) > 0 {
			tags = "tagged " + strings.Join(plane.Tags, " and ")
		}
		lines.Field(plane.Version, Sentence(roles[plane.Role], text.Count(plane.Proxies, "proxy"), tags))
	}
	return lines
}

// Sentence joins the parts that are not empty with commas.
func Sentence(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
