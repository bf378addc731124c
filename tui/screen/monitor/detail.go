package monitor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/shortcut"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

type tab = string

const (
	overviewTab tab = "Overview"
	logsTab     tab = "Logs"
	eventsTab   tab = "Events"
	yamlTab     tab = "YAML"
)

var tabs = []tab{overviewTab, logsTab, eventsTab, yamlTab}

// shortcuts are the keys that do what advice names a command for.
var shortcuts = shortcut.Keys{"restart": "P", "apply": "R"}

// showDetail puts the open tab of a row in its panel.
func (s *Screen) showDetail(r row) tea.Cmd {
	view, p := s.env.Live.View, &s.detailPanel
	p.Tab, p.Note, p.Alarmed = slices.Index(tabs, s.tab), "", r.health == monitor.Unhealthy
	if s.tab == logsTab || s.tab == eventsTab {
		subject := live.Subject{From: view.Monitor, Refs: r.refs, Container: r.container}
		if s.previous != nil {
			subject, p.Note = *s.previous, theme.Warn.Render("previous run of "+text.Line(s.previous.Container))
		}
		p.Content = &s.logs
		s.tail.Keep(s.env.Context, subject)
		return nil
	}

	p.Content = &s.text
	s.tail.Stop()
	if s.tab == yamlTab {
		return s.readYAML(r)
	}
	s.yaml = yamlPage{}
	s.text.Refresh(s.overview(r))
	if s.tall {
		s.pods.table.Set(podRows(view, r.refs))
	}
	return nil
}

func (s *Screen) overview(r row) textview.Text {
	findings := r.findings
	if len(findings) == 0 && r.health == monitor.Unhealthy && len(r.components) > 0 { // it only follows from another's fault
		findings = s.env.Live.Picture.Findings.Errors()
	}
	page := textview.Problems(findings.Map(shortcuts.Reword))
	if r.facts != nil {
		page.Paragraph(r.facts())
	}
	var rights textview.Text
	for _, kind := range s.env.Live.Picture.Forbidden {
		rights.Say(textview.Marked, "! %s", kind)
	}
	page.Section("Ask for the rights to list and watch", rights)
	return page
}

func (s *Screen) headFacts(c monitor.Component, parts []monitor.Component) (lines textview.Text) {
	if s.env.Live.Loading {
		lines.Field("Status", "its pods are still being read")
	} else if len(c.Findings) == 0 {
		lines.Field("Status", c.Message)
	}
	version := c.Version
	if newer := newerOf(s.env.Live.Picture, c); newer != "" {
		version += " (" + newer + " is available; press V)"
	}
	lines.Field("Version", version)
	lines.Field("Namespace", c.Namespace)
	lines.Field("Address", c.Address)
	for _, name := range dashboardsOf(parts) {
		lines.Field("Dashboard", name+": "+cmp.Or(s.dashboards[name].URL, "press o to open it"))
	}
	if !c.Managed {
		lines.Field("Installed", "by something other than meshup; `meshup import` takes it over")
	}
	return lines
}

func dashboardsOf(components []monitor.Component) (names []string) {
	for _, c := range components {
		names = append(names, ops.DashboardsOf(c.Name, c.Owner)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s *Screen) componentFacts(c monitor.Component) textview.Text {
	lines := s.headFacts(c, []monitor.Component{c})
	if !c.Managed && !s.tall {
		lines.Paragraph(s.meshFacts())
	}
	var objects textview.Text
	crds := 0
	for _, o := range c.Objects {
		if o.Kind == object.KindCRD && o.Health == monitor.Healthy {
			crds++
		} else {
			objects.Noted(textview.Marked, symbol(o.Health)+" "+shortName(o.Ref), o.Message)
		}
	}
	if crds > 0 {
		objects.Say(textview.Marked, "✓ %s", text.Count(crds, "CRD"))
	}
	lines.Section("Objects", objects)
	return lines
}

func (s *Screen) groupFacts(whole monitor.Component, parts []monitor.Component) textview.Text {
	lines := s.headFacts(whole, parts)
	if whole.Owner == s.env.Live.Picture.Mesh && !s.tall {
		lines.Paragraph(s.meshFacts())
	}
	var names textview.Text
	for _, part := range parts {
		names.Noted(textview.Marked, symbol(part.Health)+" "+part.Name, part.Message)
	}
	lines.Section("Parts", names)
	return lines
}

// meshFacts is what no row says: the versions that run, the ways in, and the certificates.
func (s *Screen) meshFacts() (lines textview.Text) {
	view := s.env.Live.View
	if view.Loading {
		return nil
	}
	var gateways, certificates textview.Text
	for _, c := range view.Picture.Components {
		if c.Address != "" {
			gateways.Noted(textview.Plain, c.Name, c.Address)
		}
	}
	for _, c := range view.Picture.Certificates {
		note := fmt.Sprintf("until %s, %s", c.NotAfter.Format(time.DateOnly), c.Left(time.Now()))
		if c.RenewedBy != "" {
			note += ", renewed by " + c.RenewedBy
		}
		certificates.Noted(textview.Plain, c.Name, note)
	}
	lines.Section("Versions that run", view.Versions())
	lines.Section("Gateways", gateways)
	lines.Section("Certificates", certificates)
	return lines
}

func (s *Screen) namespaceFacts(namespace census.Namespace, rollouts []monitor.Rollout) (lines textview.Text) {
	lines.Field("Follows", namespace.Follows)
	proxies := namespace.Proxies.ByName()
	for _, name := range slices.Sorted(maps.Keys(proxies)) {
		lines.Field("Runs", text.Count(proxies[name], "proxy")+" of "+name)
	}
	if namespace.Stale > 0 {
		lines.Field("To restart", text.Count(namespace.Stale, "pod")+" with an old proxy or none; press P")
	}
	if !s.showsTraffic {
		lines.Field("Traffic", "press t to read it")
	}

	var workloads textview.Text
	for _, w := range s.env.Live.Picture.Workloads {
		if w.Namespace != namespace.Name {
			continue
		}
		health, note := monitor.Healthy, text.Count(w.Pods, "pod")
		if at := slices.IndexFunc(rollouts, func(r monitor.Rollout) bool { return r.Ref == w.Ref }); at >= 0 {
			health, note = monitor.Rolling, rollouts[at].Message
			if rollouts[at].Troubled {
				health = monitor.Unhealthy
			}
		} else if w.Stale {
			health, note = attention, w.Move()
		} else if series := s.traffic.Of(w.Row()); series.Rates != nil {
			note += ", " + series.String()
		}
		workloads.Noted(textview.Marked, symbol(health)+" "+strings.TrimPrefix(w.Row(), w.Namespace+"/"), note)
	}
	lines.Section("Workloads", workloads)
	return lines
}

// yamlPage is the objects that the YAML tab shows.
type yamlPage struct {
	refs  []object.Ref
	lines textview.Text
}

// mostYAML bounds the objects that are read for one row.
const mostYAML = 10

func (s *Screen) readYAML(r row) tea.Cmd {
	refs := r.refs
	if len(refs) > 1 { // a CRD is thousands of lines, so it is read only from its own row
		refs = slices.DeleteFunc(slices.Clone(refs), func(ref object.Ref) bool { return ref.Kind == object.KindCRD })
		refs = refs[:min(len(refs), mostYAML)]
	}
	if s.yaml.lines != nil && slices.Equal(refs, s.yaml.refs) {
		s.text.Refresh(s.yaml.lines)
		return nil
	}
	s.yaml = yamlPage{refs, textview.Lines(textview.Dim, "Reading…")}
	s.text.Set(s.yaml.lines)

	from := s.env.Live.Monitor
	read := func(ctx context.Context) (string, error) { return from.YAML(ctx, refs) }
	return nav.Fetch(s.env.Context, read, func(yaml string, err error) tea.Cmd {
		if s.tab == yamlTab && slices.Equal(refs, s.yaml.refs) {
			s.yaml.lines = append(textview.Problems(problem.From(err)), textview.Lines(textview.YAML, yaml)...).Or("This row has no object to show.")
			s.text.Set(s.yaml.lines)
		}
		return nil
	})
}

// crashed finds, among a row's containers, the one that has restarted most, or nil.
func crashed(view live.View, r row) (worst *live.Subject) {
	most := -1
	for _, pod := range view.Pods(r.refs...) {
		for _, c := range pod.Containers {
			if c.Crashed && (r.container == "" || r.container == c.Name) && c.Restarts > most {
				worst, most = &live.Subject{From: view.Monitor, Refs: []object.Ref{pod.Ref}, Container: c.Name, Previous: true}, c.Restarts
			}
		}
	}
	return worst
}
