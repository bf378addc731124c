package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/live"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

func (s *Screen) componentsLevel() *level {
	columns := []table.Column{
		{Title: "  NAME", Max: 26}, {Title: "NAMESPACE", Max: 16, Spare: 3}, {Title: "VERSION"}, {Title: "READY"},
		{Title: "RESTARTS", Spare: 1}, {Title: "AGE", Spare: 2}, {Title: "STATUS", Fill: true, Min: 16},
	}
	return newLevel("Components", "Nothing that meshup knows is installed. Press i to open the wizard.", columns, s.componentRows)
}

// componentRows puts the problems first. What is well follows, with the parts of each mesh or add-on under one row.
func (s *Screen) componentRows(view live.View) []row {
	var faults, warnings, rest []row
	for _, r := range findingRows(view) {
		if r.health == monitor.Unhealthy {
			faults = append(faults, r)
		} else {
			warnings = append(warnings, r)
		}
	}

	var owners []string
	parts := map[string][]monitor.Component{}
	for _, c := range view.Picture.Components {
		owner := c.Owner
		if c.Owner == "" || c.Owner == "releases" || c.Address != "" { // a gateway's address is worth a row
			owner = "only " + c.Namespace + "/" + c.Name
		}
		switch r := s.componentRow(view, c, ""); {
		case r.health == monitor.Unhealthy:
			faults = append(faults, r)
		case r.health == attention:
			warnings = append(warnings, r)
		case parts[owner] == nil:
			owners = append(owners, owner)
			fallthrough
		default:
			parts[owner] = append(parts[owner], c)
		}
	}
	for _, owner := range owners {
		rest = append(rest, s.groupRows(view, parts[owner])...)
	}

	// A component's own fault explains those that follow from it.
	slices.SortStableFunc(faults, func(a, b row) int { return min(len(b.findings), 1) - min(len(a.findings), 1) })
	return slices.Concat(faults, warnings, rest)
}

// findingRows has a row for each finding that is about no component.
func findingRows(view live.View) (rows []row) {
	if view.Loading {
		return nil
	}
	told := map[string]bool{}
	for _, c := range view.Picture.Components {
		for _, finding := range c.Findings {
			told[finding.Headline()] = true
		}
	}
	for _, finding := range view.Picture.Findings {
		if told[finding.Headline()] {
			continue
		}
		r := row{id: finding.Headline(), name: text.Line(finding.Object), words: finding.Cause, health: monitor.Unhealthy, findings: problem.List{finding}}
		if finding.Warning {
			r.health = attention
		}
		r.cells = func() []string { return []string{marked(r.health, coloured(r.health, text.Line(finding.Headline())))} }
		rows = append(rows, r)
	}
	return rows
}

func (s *Screen) isFolded(group string) bool {
	if s.levels[0].table.Filter().Text() != "" {
		return false
	}
	if folded, chosen := s.folded[group]; chosen {
		return folded
	}
	return !s.tall
}

func (s *Screen) groupRows(view live.View, parts []monitor.Component) []row {
	if len(parts) == 1 {
		return []row{s.componentRow(view, parts[0], "")}
	}
	whole := sum(parts)
	head := s.componentRow(view, whole, "")
	head.id = "group " + whole.Owner
	head.group = whole.Owner
	head.components = parts
	head.inside = nil
	head.facts = func() textview.Text { return s.groupFacts(whole, parts) }

	arrow := "▾"
	if s.isFolded(head.group) {
		arrow = "▸"
	}
	head.cells = func() []string {
		cells := componentCells(view, whole, head.health, "")
		if cells[0] = marked(head.health, theme.Bold.Render(whole.Name)); head.health == monitor.Healthy {
			cells[0] = theme.Good.Render(arrow) + " " + theme.Bold.Render(whole.Name)
		}
		return cells
	}
	rows := []row{head}
	for i, part := range parts {
		branch := "├ "
		if i == len(parts)-1 {
			branch = "└ "
		}
		if !s.isFolded(head.group) {
			rows = append(rows, s.componentRow(view, part, branch))
		}
	}
	return rows
}

// sum makes one component of a group's. Its version and namespace are those of the first part that has pods.
func sum(parts []monitor.Component) monitor.Component {
	main := parts[max(slices.IndexFunc(parts, func(c monitor.Component) bool { return c.Pods.Wanted > 0 }), 0)]
	whole := monitor.Component{
		Name: main.OwnerTitle, Owner: main.Owner, Version: main.Version, Namespace: main.Namespace, Created: main.Created,
		Managed: true, Health: monitor.Healthy, Message: text.Count(len(parts), "part") + ", all well",
	}
	for _, part := range parts {
		whole.Objects = append(whole.Objects, part.Objects...)
		whole.Pods.Ready += part.Pods.Ready
		whole.Pods.Wanted += part.Pods.Wanted
		whole.Pods.Restarts += part.Pods.Restarts
		if part.Health != monitor.Healthy && whole.Health != monitor.Rolling {
			whole.Health, whole.Message = part.Health, part.Name+": "+briefly(part)
		}
	}
	return whole
}

func (s *Screen) componentRow(view live.View, c monitor.Component, branch string) row {
	r := row{
		id: c.Namespace + "/" + c.Name, name: c.Name, health: c.Health, findings: c.Findings, refs: c.Refs(), components: []monitor.Component{c},
		words:  strings.Join([]string{c.OwnerTitle, c.Namespace, c.Version, c.Message}, " "),
		inside: func() *level { return objectsLevel(c.Name) },
		facts:  func() textview.Text { return s.componentFacts(c) },
	}
	switch {
	case view.Loading:
		r.health, r.findings = monitor.Unknown, nil
	case c.Health == monitor.Healthy && len(c.Findings) > 0:
		r.health = attention
	}
	r.cells = func() []string { return componentCells(view, c, r.health, branch) }
	return r
}

func componentCells(view live.View, c monitor.Component, health monitor.Health, branch string) []string {
	version := c.Version
	if newerOf(view.Picture, c) != "" && branch == "" {
		version += " " + theme.Mark("↑")
	}
	name := theme.Dim.Render(branch) + c.Name
	if view.Loading {
		return []string{theme.Spinner() + " " + name, c.Namespace, version, "", "", theme.Age(c.Created), ""}
	}
	ready, restarts := theme.Dim.Render("-"), theme.Dim.Render("-")
	if c.Pods.Wanted > 0 {
		ready, restarts = fmt.Sprintf("%d/%d", c.Pods.Ready, c.Pods.Wanted), restartsCell(c.Pods.Restarts)
	}
	return []string{marked(health, name), c.Namespace, version, ready, restarts, theme.Age(c.Created), statusOf(c, health)}
}

// briefly is a component's message without the object that it is about.
func briefly(c monitor.Component) string {
	if at := slices.IndexFunc(c.Objects, func(o monitor.Object) bool { return o.Health == c.Health }); at >= 0 && c.Health != monitor.Healthy {
		return c.Objects[at].Message
	}
	return c.Message
}

// statusOf leaves out which object it is about, so that the cause is not what gets cut. The overview has the rest.
func statusOf(c monitor.Component, shown monitor.Health) string {
	status := briefly(c)
	switch {
	case len(c.Findings) > 0 && c.Findings[0].Cause == health.Missing:
		kind, _, _ := strings.Cut(c.Findings[0].Object, " ")
		status = text.Line(theme.Kind(kind)) + " is missing"
	case len(c.Findings) > 0:
		status = text.Line(strings.TrimPrefix(c.Findings[0].Cause, "is "))
	case shown == monitor.Healthy && c.Address != "":
		return "at " + c.Address
	}
	if !c.Managed {
		status += " (not installed by meshup)"
	}
	return coloured(shown, status)
}

// newerOf is the version that the catalogue has for a component, or for the mesh that it is part of. It is "" if that is no newer.
func newerOf(p *monitor.Picture, c monitor.Component) string {
	for _, newer := range p.Newer {
		isMesh := newer.Name == c.Owner && newer.Installed == c.Version
		if isMesh || newer.Entry == c.Name {
			return newer.Target
		}
	}
	return ""
}

// trafficColumn is where the columns begin that show only while the traffic is on.
const trafficColumn = 2

func (s *Screen) namespacesLevel() *level {
	columns := []table.Column{
		{Title: "  NAME", Max: 18}, {Title: "PROXIES", Right: true},
		{Title: "REQ/S", Right: true, Hidden: true}, {Title: "ERRORS", Right: true, Hidden: true}, {Title: "P90", Right: true, Hidden: true, Spare: 1},
		{Title: "STATUS", Fill: true, Min: 10, Spare: 2},
	}
	return newLevel("", "No namespace is in the mesh yet. Press i to add some.", columns, func(view live.View) (rows []row) {
		if view.Loading {
			return nil
		}
		rollouts := map[string][]monitor.Rollout{}
		for _, rollout := range view.Picture.Rollouts {
			rollouts[rollout.Namespace] = append(rollouts[rollout.Namespace], rollout)
		}
		for _, namespace := range view.Picture.Namespaces {
			rows = append(rows, s.namespaceRow(namespace, rollouts[namespace.Name]))
		}
		urgency := []monitor.Health{monitor.Unhealthy, attention}
		rank := func(r row) int { return cmp.Or(slices.Index(urgency, r.health)+1, len(urgency)+1) }
		slices.SortStableFunc(rows, func(a, b row) int { return rank(a) - rank(b) })
		return rows
	})
}

func (s *Screen) namespaceRow(namespace census.Namespace, rollouts []monitor.Rollout) row {
	r := row{name: text.Line(namespace.Name), namespace: namespace.Name, health: monitor.Healthy, refs: []object.Ref{object.Namespace(namespace.Name)}}
	r.inside = func() *level { return podsLevel(r.name, r.refs) }
	r.facts = func() textview.Text { return s.namespaceFacts(namespace, rollouts) }

	byName, proxies := namespace.Proxies.ByName(), 0
	for _, count := range byName {
		proxies += count
	}
	switch {
	case slices.ContainsFunc(rollouts, func(rollout monitor.Rollout) bool { return rollout.Troubled }):
		r.health, r.words = monitor.Unhealthy, "a rollout is failing"
	case len(rollouts) > 0:
		r.health, r.words = monitor.Rolling, fmt.Sprint(len(rollouts), " rolling")
	case namespace.Stale > 0:
		r.health, r.words = attention, text.Count(namespace.Stale, "pod")+" to restart"
	case proxies > 0:
		r.words = "on " + strings.Join(slices.Sorted(maps.Keys(byName)), ", ")
	}
	r.cells = func() []string {
		series, rate := s.traffic.Of(namespace.Name), ""
		if proxies > 0 {
			rate = series.Rate()
		}
		return []string{marked(r.health, r.name), fmt.Sprint(proxies), rate, theme.Errors(series.Measure), theme.Latency(series.Measure), coloured(r.health, r.words)}
	}
	return r
}
