package monitor

import (
	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/theme"
)

// pickDashboard opens the one of the row under the cursor. If that has none or several, it asks which.
func (s *Screen) pickDashboard() tea.Cmd {
	names := dashboardsOf(s.row().components)
	if len(names) == 0 {
		names = dashboardsOf(s.env.Live.Picture.Components)
	}
	if len(names) == 1 {
		return s.openDashboard(names[0])
	}
	var items []dialog.Item
	for _, name := range names {
		items = append(items, dialog.Item{Title: name, Note: s.dashboards[name].URL, Pick: func() tea.Cmd { return s.openDashboard(name) }})
	}
	s.env.Go(nav.Ask{Dialog: dialog.NewPicker("Open a dashboard", items)})
	return nil
}

// openDashboard forwards a dashboard to loopback for as long as the monitor lives, and shows it in the browser.
func (s *Screen) openDashboard(name string) tea.Cmd {
	if forwarding, begun := s.dashboards[name]; begun {
		return s.browse(name, forwarding.URL)
	}
	s.dashboards[name] = ops.Forwarding{}
	s.message = theme.Dim.Render("Opening " + name + "…")

	ctx, news := s.env.Context, make(chan nav.Then)
	tell := func(then nav.Then) {
		select {
		case news <- then:
		case <-ctx.Done():
		}
	}
	go func() {
		defer close(news)
		err := s.env.Session.Open(ctx, name, 0, func(now ops.Forwarding) { tell(func() tea.Cmd { return s.forwarded(name, now) }) })
		if err != nil {
			tell(func() tea.Cmd {
				delete(s.dashboards, name)
				s.message = frame.Refusal(err)
				return nil
			})
		}
	}()
	return listen(news)
}

func listen(news <-chan nav.Then) tea.Cmd {
	return func() tea.Msg {
		then, open := <-news
		if !open {
			return nil
		}
		return nav.Then(func() tea.Cmd { return tea.Batch(then(), listen(news)) })
	}
}

func (s *Screen) forwarded(name string, now ops.Forwarding) tea.Cmd {
	isFirst := s.dashboards[name].URL == ""
	s.dashboards[name] = now
	if isFirst {
		return s.browse(name, now.URL)
	}
	return nil
}

func (s *Screen) browse(name, url string) tea.Cmd {
	if url == "" {
		return nil
	}
	s.message = theme.Mark("✓") + " " + name + " is at " + theme.Title.Render(url) + " until you quit."
	return func() tea.Msg {
		s.env.Browse(url)
		return nil
	}
}
