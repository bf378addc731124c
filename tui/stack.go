package tui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/screen/canary"
	"meshup/tui/screen/history"
	"meshup/tui/screen/monitor"
	"meshup/tui/screen/preview"
	"meshup/tui/screen/rollout"
	"meshup/tui/screen/wizard"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
)

// move changes the stack. It is the only code that knows every screen.
func (a *app) move(move nav.Move) (tea.Cmd, error) {
	switch move := move.(type) {
	case nav.Ask:
		a.dialog = move.Dialog
	case nav.OpenWizard:
		screen, err := wizard.New(a.env, move)
		if err != nil {
			return nil, err
		}
		return a.push(screen), nil
	case nav.OpenPreview:
		if move.Stale > 0 { // in place of the rollout that never began
			a.stopWatching()
			a.pop()
		}
		return a.push(preview.New(a.env, move)), nil
	case nav.OpenRollout:
		a.popChange()
		return tea.Batch(a.push(rollout.New(a.env, move)), a.watch()), nil
	case nav.Watch:
		return a.watch(), nil
	case nav.RunEnded:
		if a.stopWatching() {
			return a.move(nav.Back{})
		}
	case nav.OpenMonitor:
		return visit(a, monitor.New(a.env)), nil
	case nav.OpenHistory:
		return visit(a, history.New(a.env)), nil
	case nav.OpenCanary:
		return tea.Batch(visit(a, canary.New(a.env)), a.top().Update(move)), nil
	case nav.SwitchContext:
		return a.switchContext(move.Name), nil
	case nav.Revise:
		return a.top().Update(move), nil
	case nav.Leave:
		if len(a.stack) == 1 {
			return a.move(nav.Quit{})
		}
		return a.move(nav.Back(move))
	case nav.Back:
		if len(a.stack) > 1 {
			a.pop()
			a.env.Exit.Err = nil
			return a.top().Update(nav.Shown(move)), nil
		}
	case nav.Quit:
		a.ended, a.env.Exit.Interrupted = true, a.env.Exit.Interrupted || move.Interrupted
		return tea.Quit, nil
	}
	return nil, nil
}

// watch brings the canary screen that is under a rollout over it too. It is then in the stack twice.
func (a *app) watch() tea.Cmd {
	if len(a.stack) < 2 {
		return nil
	}
	if beneath, isCanary := a.stack[len(a.stack)-2].(*canary.Screen); isCanary {
		return a.push(beneath)
	}
	return nil
}

// stopWatching undoes watch, and reports whether there was anything to undo.
func (a *app) stopWatching() bool {
	_, watching := a.top().(*canary.Screen)
	if watching {
		a.pop()
	}
	return watching
}

func (a *app) switchContext(name string) tea.Cmd {
	for len(a.stack) > 0 {
		a.pop()
	}
	a.env.Live.Stop()
	a.env.Session = a.first.On(name)
	a.env.Live = live.New(a.env.Context, a.env.Session)
	return a.push(monitor.New(a.env))
}

// popChange drops the screens of one change, which are out of date once the user has moved on.
func (a *app) popChange() {
	for len(a.stack) > 0 {
		switch a.top().(type) {
		case *wizard.Screen, *preview.Screen, *rollout.Screen:
			a.pop()
		default:
			return
		}
	}
}

// visit goes back to the screen of that kind if there is one, so that going to and fro piles nothing up.
func visit[S nav.Screen](a *app, fresh S) tea.Cmd {
	a.popChange()
	at := slices.IndexFunc(a.stack, func(screen nav.Screen) bool { _, same := screen.(S); return same })
	if at < 0 {
		return a.push(fresh)
	}
	for len(a.stack) > at+1 {
		a.pop()
	}
	return a.top().Update(nav.Shown{})
}

func (a *app) push(screen nav.Screen) tea.Cmd {
	if len(a.stack) > 0 {
		a.top().Update(nav.Hidden{})
	}
	a.stack = append(a.stack, screen)
	return screen.Update(nav.Shown{})
}

func (a *app) pop() {
	a.top().Close()
	a.stack = slices.Delete(a.stack, len(a.stack)-1, len(a.stack))
}
