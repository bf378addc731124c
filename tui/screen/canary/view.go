package canary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	view := s.env.Live.View
	p := view.Picture
	if p == nil {
		return view.Waiting(width)
	}
	page := frame.Page{Cluster: view.Cluster, Corner: view.Freshness(), Status: theme.Title.Render("Canary"), Keys: s.keys(), Message: view.Notice()}
	if s.planning != "" {
		page.Message = theme.Spinner() + " Planning `" + s.planning + "`…"
	}
	title := theme.Bold.Render("Next")
	if s.refusal != nil {
		title = theme.Bad.Bold(true).Render("Refused; nothing was changed")
	}
	s.text.Refresh(s.advice(p))
	if p.Mesh == spec.Istio {
		headline := page.Status + " " + theme.Bold.Render(journey(p)) + "    "
		page.Status = headline + layout.Steps(stepNames, int(s.step), width-layout.Width(headline))
		page.Body = append(view.ControlPlanes(width), "")
		room := height - len(page.Body)
		page.Body = append(page.Body, s.list(p, width, max(room-s.text.Height(width)-2, room/2, 2))...)
		page.Body = append(page.Body, "")
	}
	s.listBottom = len(page.Body)
	body := s.text.View(width, height-len(page.Body)-1)
	page.Body = slices.Concat(page.Body, []string{layout.Rule(title, s.text.Position(), width)}, body)
	return page
}

// journey is the versions that the upgrade goes from and to.
func journey(p *monitor.Picture) string {
	switch roles := p.Roles; {
	case roles.OldStable.Revision != "":
		return roles.OldStable.Version + " → " + roles.Stable.Version
	case roles.Canary.Revision != "":
		return roles.Stable.Version + " → " + roles.Canary.Version
	}
	return "from " + cmp.Or(p.Roles.Stable.Version, "no stable revision")
}

// advice is the refusal if there is one, else what to do next and anything that is wrong.
func (s *Screen) advice(p *monitor.Picture) []textview.Line {
	if s.refusal != nil {
		return textview.Problems(s.refusal.Map(shortcuts(p).Reword))
	}
	var next string
	switch roles := p.Roles; {
	case p.Mesh == "":
		next = "No mesh runs here. m opens the monitor, and i there the wizard."
	case p.Mesh != spec.Istio:
		next = p.MeshTitle + " has no revisions.\nChange its version in the file, then run `meshup apply` and `meshup restart`."
	case p.Step != nil:
		next = shortcuts(p).Reword("The step \"" + p.Step.Command + "\" is under way.\nIf it was cut short, run `meshup " + p.Step.Resume() + "` to finish it; b rolls back.")
	case s.step == start && len(s.versions) == 0:
		next = "No version newer than " + roles.Stable.Version + " is on offer."
	case s.step == start:
		next = "Pick a version to install beside " + roles.Stable.Version + ". No workload is touched."
	case s.step == shift:
		next = "Select namespaces to try " + roles.Canary.Version + " on, and press s.\nThey restart in batches, each healthy before the next."
	case s.step == promote:
		next = "Shift more, or press p to make " + roles.Canary.Version + " stable.\nThat restarts the rest, gateways last. b puts everything back."
	default:
		next = "Press x to remove " + roles.OldStable.Revision + ". Until then, b goes back to it."
	}
	lines := textview.Lines(textview.Plain, next)
	if len(p.Findings) > 0 {
		lines = slices.Concat(lines, []textview.Line{{}}, textview.Problems(p.Findings.Map(shortcuts(p).Reword)))
	}
	return lines
}

func (s *Screen) list(p *monitor.Picture, width, height int) []string {
	if s.step == start {
		return s.table.Headed([]string{"VERSION", ""}, []table.Column{{}, {Fill: true}}, len(s.versions), func(i int) []string {
			return []string{s.emphasised(i), theme.Dim.Render(s.versions[i].Note)}
		}, width, height)
	}
	if len(s.namespaces) == 0 {
		return []string{theme.Dim.Render("  No namespace is in the mesh.")}
	}
	headings, columns := []string{"    NAMESPACE", "FOLLOWS"}, []table.Column{{Max: max(width/3, 1)}, {Max: max(width/5, 1)}}
	for _, plane := range p.ControlPlanes {
		headings, columns = append(headings, plane.Name), append(columns, table.Column{Right: true})
	}
	return s.table.Headed(append(headings, ""), append(columns, table.Column{Fill: true}), len(s.namespaces), func(i int) []string {
		namespace, box, follows := s.namespaces[i], "[ ] ", theme.Plain
		if !s.selectable(i) {
			box = "    "
		} else if s.selected[namespace.Name] {
			box = theme.Title.Render("[x] ")
		}
		if followsCanary(p, namespace) {
			follows = theme.Value
		}
		cells := []string{box + s.emphasised(i), follows.Render(cmp.Or(text.Line(namespace.Follows), "-"))}
		for _, plane := range p.ControlPlanes {
			if n := plane.Count(namespace.Proxies); n > 0 {
				cells = append(cells, fmt.Sprint(n))
			} else {
				cells = append(cells, theme.Dim.Render("0"))
			}
		}
		return append(cells, activity(p, namespace))
	}, width, height)
}

func (s *Screen) emphasised(row int) string {
	if row == s.table.Cursor {
		return theme.Bold.Render(text.Line(s.name(row)))
	}
	return text.Line(s.name(row))
}

// activity is what is happening in a namespace, whoever began it. Trouble comes first.
func activity(p *monitor.Picture, namespace census.Namespace) (line string) {
	for _, rollout := range p.Rollouts {
		if rollout.Namespace != namespace.Name {
			continue
		}
		name := text.Line(strings.TrimPrefix(restart.Workload{Ref: rollout.Ref}.Row(), namespace.Name+"/"))
		if rollout.Troubled {
			return theme.Bad.Render("✗ " + name + ": " + rollout.Message)
		}
		line = cmp.Or(line, theme.Accent.Render("› "+name+": "+rollout.Message))
	}
	if line == "" && namespace.Stale > 0 {
		return theme.Warn.Render("! " + text.Count(namespace.Stale, "pod") + " to restart")
	}
	return line
}
