package monitor

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/theme"
)

// Actions implements nav.Screen.
func (s *Screen) Actions() []keys.Action {
	switchContext := keys.Do(keys.Context, "Switch to another context", s.pickContext)
	if s.env.Live.Picture == nil {
		return []keys.Action{keys.Begin(keys.Again, "Connect again", s.env.Live.Start).When(s.env.Live.Err != nil), switchContext}
	}
	return s.board.Actions(slices.Concat(s.mending(), s.looking(), s.leading(), []keys.Action{switchContext.Quietly()})...)
}

// mending is the actions that put something right. Each shows its plan first.
func (s *Screen) mending() []keys.Action {
	p, r := s.env.Live.Picture, s.row()
	advises := func(command string) bool {
		return slices.ContainsFunc(r.findings, func(f problem.Problem) bool { return strings.Contains(f.Next, "`meshup "+command+"`") })
	}
	var namespaces []string
	if r.namespace != "" {
		namespaces = []string{r.namespace}
	}
	return []keys.Action{
		keys.Do(keys.Repair, "Repair: put back what was last applied", s.env.Going(nav.OpenPreview{Resolve: s.env.Session.Repair})).
			When(s.managesAny()).QuietUnless(advises("apply")),
		keys.Do(keys.Restart, "Restart pods that have an old proxy", s.env.Going(nav.OpenPreview{Intent: ops.Restart(namespaces, ops.Flags{})})).
			When(p.Mesh != "").QuietUnless(advises("restart") || r.namespace != "" && r.health == attention),
	}
}

func (s *Screen) managesAny() bool {
	return slices.ContainsFunc(s.env.Live.Picture.Components, func(c monitor.Component) bool { return c.Managed })
}

// looking is the actions that only change what is shown.
func (s *Screen) looking() []keys.Action {
	r := s.row()
	open := keys.Do(keys.Enter, "Open: objects, pods, containers, the log", s.descend).When(len(r.refs) > 0)
	fold := func() {
		s.folded[r.group] = !s.isFolded(r.group)
		s.relist()
	}
	if r.group != "" && s.board.Focus == &s.upperPanel {
		open = keys.Do(keys.Enter, "Show or hide its parts", fold).As("parts")
	}
	canGoUp := len(s.levels) > 1 || s.previous != nil || s.tab != overviewTab || s.env.Returns()
	return []keys.Action{
		open,
		keys.Do(keys.Back, "Go back up", s.ascend).When(canGoUp),
		keys.Do(keys.Tick, "Fold or unfold this group", fold).When(r.group != "").Quietly(),
		keys.Begin(keys.Dashboard, "Open a dashboard", s.pickDashboard).
			When(len(dashboardsOf(s.env.Live.Picture.Components)) > 0).QuietUnless(len(dashboardsOf(r.components)) > 0),
		keys.Steer(keys.Tab, "Overview, logs, events, YAML; also [ ]", func(direction int) { s.turnTo(panel.Turn(tabs, s.tab, direction)) }),
		keys.Do(keys.Logs, "Show the logs", func() { s.turnTo(logsTab) }).Quietly(),
		keys.Do(keys.PreviousLog, "Show the log from before a crash", s.togglePrevious).QuietUnless(s.tab == logsTab && r.health == monitor.Unhealthy),
		keys.Do(keys.YAML, "Show the YAML", func() { s.turnTo(yamlTab) }).Quietly(),
		keys.Do(keys.Traffic, "Read the traffic, or stop", s.toggleTraffic).When(len(s.env.Live.Picture.Namespaces) > 0),
	}
}

// leading is the actions that lead to another screen.
func (s *Screen) leading() []keys.Action {
	p, r := s.env.Live.Picture, s.row()
	isOurs := len(r.components) > 0 && r.components[0].Managed
	uninstall := func() {
		name := r.name
		if r.group != "" {
			name = strings.TrimPrefix(r.group, "addons.")
		}
		s.env.Go(nav.OpenPreview{Intent: ops.Uninstall([]string{name}, ops.Flags{})})
	}
	actions := []keys.Action{
		keys.Do(keys.Wizard, "Open the wizard, to add or change things", s.env.Going(nav.OpenWizard{})),
		keys.Do(keys.Canary, "Upgrade the mesh: the canary screen", s.env.Going(nav.OpenCanary{})).When(p.Mesh != ""),
		keys.Do(keys.Edit, "Edit this component's values", s.editValues).As("edit").When(isOurs && r.group == ""),
		keys.Do(keys.History, "Show the history, and undo a run", s.env.Going(nav.OpenHistory{})).When(s.managesAny()),
		keys.Do(keys.Newer, "List newer versions", s.pickNewer).When(len(p.Newer) > 0),
		keys.Do(keys.Uninstall, "Uninstall "+r.name, uninstall).When(isOurs).Quietly(),
		keys.Do(keys.UninstallAll, "Uninstall everything", s.env.Going(nav.OpenPreview{Intent: ops.Uninstall(nil, ops.Flags{})})).When(s.managesAny()).Quietly(),
	}
	for _, name := range dashboardsOf(p.Components) {
		actions = append(actions, keys.Begin(keys.None, "Open the dashboard "+name, func() tea.Cmd { return s.openDashboard(name) }))
	}
	return actions
}

func (s *Screen) turnTo(t tab) {
	s.tab, s.previous, s.yaml = t, nil, yamlPage{}
	s.text.Set(nil)
}

func (s *Screen) togglePrevious() {
	if s.previous != nil {
		s.previous = nil
		return
	}
	s.previous = crashed(s.env.Live.View, s.row())
	if s.previous == nil {
		s.message = theme.Dim.Render("No container here has restarted, so there is no previous log.")
		return
	}
	s.tab = logsTab
}

func (s *Screen) toggleTraffic() {
	s.showsTraffic = !s.showsTraffic
	for i := range 3 {
		s.namespaces.table.Columns[trafficColumn+i].Hidden = !s.showsTraffic
	}
}

func (s *Screen) descend() {
	r := s.row()
	if r.inside == nil || s.board.Focus == &s.detailPanel {
		if s.tab == overviewTab {
			s.tab = logsTab
		}
		s.board.Focus, s.board.Zoomed = &s.detailPanel, true
		return
	}
	if s.chosen == s.namespaces {
		s.levels = s.levels[:1]
	}
	s.levels = append(s.levels, r.inside())
	s.showLevel()
}

func (s *Screen) ascend() {
	switch {
	case s.previous != nil:
		s.previous = nil
	case len(s.levels) > 1:
		s.levels = s.levels[:len(s.levels)-1]
		s.showLevel()
	case s.tab != overviewTab:
		s.turnTo(overviewTab)
		s.showLevel()
	default:
		s.env.Go(nav.Back{})
	}
}

func (s *Screen) showLevel() {
	s.upperPanel.Content, s.board.Focus = &s.level().table, &s.upperPanel
	s.relist()
}

// editValues opens the preview on the user's file, and the editor on top of that.
func (s *Screen) editValues() {
	session, open := s.env.Session, nav.OpenPreview{Edit: s.row().name, FromFile: true}
	file, err := session.LoadIfPresent()
	switch {
	case err != nil:
		s.message = frame.Refusal(err)
	case file != nil:
		open.Intent = ops.Apply(file, ops.Flags{})
		s.env.Go(open)
	default:
		open.Resolve = func(ctx context.Context) (ops.Intent, error) {
			imported, err := session.ImportAndSave(ctx, "")
			if err != nil {
				return ops.Intent{}, err
			}
			return ops.Apply(imported.Config, ops.Flags{}), nil
		}
		s.env.Go(nav.Ask{Dialog: &dialog.Confirm{
			Title: "Write " + text.Line(filepath.Base(session.File)) + "?", Word: "write it, and edit", Yes: s.env.Picking(open),
			Text: "Your values go into the config file, and there is none here. meshup can write it from what the cluster runs.",
		}})
	}
}

func (s *Screen) pickContext() {
	var items []dialog.Item
	for _, name := range s.env.Session.OtherContexts() {
		items = append(items, dialog.Item{Title: text.Line(name), Pick: s.env.Picking(nav.SwitchContext{Name: name})})
	}
	if len(items) == 0 {
		s.message = theme.Dim.Render("Your kubeconfig has no other context.")
		return
	}
	s.env.Go(nav.Ask{Dialog: dialog.NewPicker("Switch to", items)})
}

func (s *Screen) pickNewer() {
	var items []dialog.Item
	p := s.env.Live.Picture
	for _, newer := range p.Newer {
		item := dialog.Item{Title: newer.Name + " " + newer.Installed + " → " + newer.Hops[0], Note: "in the wizard"}
		item.Pick = s.env.Picking(nav.OpenWizard{Question: newer.VersionKey()})
		if newer.Name == p.Mesh {
			item.Note, item.Pick = "on the canary screen", s.env.Picking(nav.OpenCanary{Version: newer.Hops[0]})
		}
		if !newer.Fits {
			item.Note = "needs Kubernetes " + newer.Kubernetes
		}
		items = append(items, item)
	}
	s.env.Go(nav.Ask{Dialog: dialog.NewPicker("Newer versions that meshup was tested with", items)})
}
