package canary

import (
	"cmp"
	"fmt"
	"slices"

	"meshup/engine/text"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/layout"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

type tab = string

const (
	workloadsTab tab = "Workloads"
	logsTab      tab = "Logs"
	checksTab    tab = "Checks"
	paceTab      tab = "Pace"
)

const (
	wideFrom, tallFrom = 110, 32
	sideWidth          = 34
)

func (s *Screen) makePanels() {
	s.namespaces, s.workloads = s.namespacesTable(), s.workloadsTable()
	s.settings = table.Table[setting]{
		Columns: []table.Column{{}, {Fill: true}},
		Name:    func(row setting) string { return row.name },
		Cells:   func(row setting) []string { return []string{theme.Dim.Render(row.name), row.value} },
	}
	s.advicePanel = panel.Panel{Content: &s.advice, Least: 4}
	s.namespacesPanel = panel.Panel{Title: "Namespaces", Content: &s.namespaces}
	s.detailPanel = panel.Panel{Content: &s.workloads}
	s.settingsPanel = panel.Panel{Title: "Pace and gate", Content: &s.settings}
	s.versionsPanel = panel.Panel{Title: "The gate and the versions", Content: &s.versions, Passive: true}
	s.logsPanel = panel.Panel{Content: &s.logs, Modest: true, Least: 5}
	s.board.Focus = &s.namespacesPanel
}

func (s *Screen) tabs() []tab {
	all := []tab{workloadsTab}
	if !s.tall {
		all = append(all, logsTab)
	}
	all = append(all, checksTab)
	if !s.wide {
		all = append(all, paceTab)
	}
	return all
}

// View implements nav.Screen.
func (s *Screen) View(width, height int) frame.Page {
	view := s.env.Live.View
	if !s.ready() {
		return view.Waiting()
	}
	s.wide, s.tall = width >= wideFrom, height >= tallFrom
	s.fillPanels()
	s.fillDetail()
	s.detailPanel.Least = 7 // so that the panels stay put as the cursor goes from one namespace to the next
	if s.advicePanel.Alarmed {
		s.detailPanel.Least = 0 // the cause needs the room
	}

	below := panel.Column(&s.detailPanel, panel.If(s.tall, &s.logsPanel))
	side := panel.If(s.wide, panel.Column(&s.settingsPanel, &s.versionsPanel))
	page := frame.Page{
		Cluster: view.Cluster, Corner: view.Freshness(), Status: s.status(width - 1), Message: cmp.Or(view.Notice(), s.traffic.Notice()),
		Board: &s.board, Panels: panel.Column(&s.advicePanel, &s.namespacesPanel, panel.Beside(below, width-max(sideWidth, width/4), side)),
	}
	switch {
	case s.env.Run.Active() && s.env.Run.Stopping:
		page.Message = theme.Warn.Render("! Stopping cleanly. A second ctrl+c quits at once.")
	case s.env.Run.Active():
		page.Corner, page.Message = s.env.Run.Clock(), layout.Cut(s.env.Run.Status(width), width-2)
	case s.planning != "":
		page.Message = theme.Spinner() + " Planning `" + text.Line(s.planning) + "`, and checking what it would break…"
	case s.result != nil && !view.Stale():
		page.Message = layout.Cut(s.env.Run.Status(width), width-2)
	}
	return page
}

func (s *Screen) status(width int) string {
	from, to := s.journey()
	headline := theme.Bold.Render(cmp.Or(s.env.Live.Picture.MeshTitle, "No mesh") + " " + from)
	if to == "" {
		return headline
	}
	headline += " → " + theme.Value.Bold(true).Render(to) + "    "
	if !s.inSteps() {
		return headline
	}
	return headline + layout.Steps(stageNames, int(s.stage()), width-layout.Width(headline))
}

func (s *Screen) fillPanels() {
	title, advice, alarming := s.guidance()
	s.advicePanel.Title, s.advicePanel.Alarmed, s.advicePanel.Passive = title, alarming, !alarming
	s.advice.Refresh(advice)

	s.namespaces.Columns[1].Title = "PROXIES"
	from, to := s.journey()
	s.target, s.hasNewer = cmp.Or(to, from), to != ""
	if s.target != "" {
		s.namespaces.Columns[1].Title = "ON " + s.target
	}
	s.namespacesPanel.Note = ""
	if !s.wide {
		s.namespacesPanel.Note = theme.Dim.Render(fmt.Sprintf("%d at a time · soak %s · gate: %s", s.batchSize(), s.soak(), s.gate()))
	}

	s.settings.Set(s.settingRows())
	s.settings.NoCursor = s.board.Focus.Content != &s.settings
	facts := textview.Lines(textview.Plain, s.limits())
	facts.Paragraph(s.env.Live.Versions())
	s.versions.Refresh(facts)

	s.logsPanel.Title = "Logs"
	if w, found := s.workloads.Row(); found {
		s.logsPanel.Title = "Logs of " + text.Line(w.Row())
	}
	s.tail.ShowIn(&s.logs, false)
}

func (s *Screen) fillDetail() {
	if !slices.Contains(s.tabs(), s.tab) {
		s.tab = workloadsTab
	}
	p := &s.detailPanel
	p.Title, p.Tabs, p.Tab = text.Line(s.namespaces.Current().Name), s.tabs(), slices.Index(s.tabs(), s.tab)
	switch s.tab {
	case workloadsTab:
		p.Content = &s.workloads
		s.workloads.Empty = "No workload here has a proxy."
		if _, found := s.namespaces.Row(); !found {
			s.workloads.Empty = "No namespace is under the cursor."
		}
	case logsTab:
		p.Title, p.Content = text.Line(s.workloads.Current().Name), &s.logs
	case paceTab:
		p.Title, p.Content = "", &s.settings
	case checksTab:
		p.Title, p.Content = "", &s.checks
		s.checks.Refresh(s.checksPage())
	}
}

// checksPage is what is wrong in the cluster now, and what the last step's plan found.
func (s *Screen) checksPage() (page textview.Text) {
	reword := s.shortcuts().Reword
	page.Section("In the cluster now", textview.Problems(s.env.Live.Picture.Findings.Map(reword)).Or("Nothing needs attention."))
	if s.planned == nil {
		page.Paragraph(textview.Lines(textview.Dim, "Each step is checked when you ask for it, before anything is written."))
		return page
	}
	page.Section("Checked before `"+s.planned.Intent.String()+"`", textview.Checks(s.planned.Checks))
	page.Paragraph(textview.Problems(s.planned.Plan.AllProblems().Map(reword)))
	return page
}
