package tui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/screen/canary"
	"meshup/tui/screen/monitor"
	"meshup/tui/screen/preview"
	"meshup/tui/screen/rollout"
	"meshup/tui/screen/wizard"
	"meshup/tui/widget/nav"
)

// move changes the stack. It is the only code that knows every screen.
func (a *app) move(move nav.Move) tea.Cmd {
	switch move := move.(type) {
	case nav.OpenWizard:
		screen, err := wizard.New(a.env, move)
		if a.refused = err; err != nil {
			return nil
		}
		return a.push(screen)
	case nav.OpenPreview:
		if move.Stale > 0 { // in place of the rollout that never began
			a.pop()
		}
		return a.push(preview.New(a.env, move))
	case nav.OpenRollout:
		a.popChange()
		return a.push(rollout.New(a.env, move))
	case nav.OpenMonitor:
		if move.Namespace != "" {
			return a.push(monitor.New(a.env, move))
		}
		return visit(a, monitor.New(a.env, move))
	case nav.OpenCanary:
		return visit(a, canary.New(a.env))
	case nav.Revise:
		return a.top().Update(move)
	case nav.Leave:
		if len(a.stack) == 1 {
			return a.move(nav.Quit{})
		}
		return a.move(nav.Back(move))
	case nav.Back:
		if len(a.stack) > 1 {
			a.pop()
			a.env.Exit.Err = nil
			return a.top().Update(nav.Shown(move))
		}
	case nav.Quit:
		a.ended = true
		return tea.Quit
	}
	return nil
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
	a.stack = append(a.stack, screen)
	return screen.Update(nav.Shown{})
}

func (a *app) pop() {
	a.top().Close()
	a.stack = slices.Delete(a.stack, len(a.stack)-1, len(a.stack))
}
