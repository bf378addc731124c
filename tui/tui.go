// Package tui is meshup's full-screen app: a stack of screens, each in a package of its own.
package tui

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/tui/internal/noquery"
	"meshup/tui/screen/wizard"
	"meshup/tui/widget/nav"
)

func init() { noquery.Restore() }

// Screen is where the app opens.
type Screen int

// The screens. Home is the one that suits the cluster.
const (
	Home Screen = iota
	Wizard
	Preview
	Monitor
	Canary
)

// Start says how the app opens.
type Start struct {
	Screen Screen
	// Intent is what Preview shows.
	Intent ops.Intent
	// SaveOnly has the wizard save the file and stop.
	SaveOnly bool
	// Confirmed goes from a clean plan straight to the rollout, and exits when that ends or the plan is refused.
	Confirmed bool
	// Accessible asks the wizard's questions line by line, for screen readers, and saves the file.
	Accessible bool
	// Intro is what Canary says before the first step.
	Intro string
}

// Exit is how things stood when the app ended.
type Exit = nav.Exit

// first is the one place that decides which screen the app opens on.
func (s Start) first() nav.Move {
	switch s.Screen {
	case Preview:
		return nav.OpenPreview{Intent: s.Intent, Confirmed: s.Confirmed, FromFile: true}
	case Monitor:
		return nav.OpenMonitor{}
	case Canary:
		return nav.OpenCanary{Intro: s.Intro}
	}
	return nav.OpenWizard{SaveOnly: s.SaveOnly, Home: s.Screen == Home}
}

// Run shows the app until the user leaves it or ctx ends. A run that is under way is stopped cleanly first.
func Run(ctx context.Context, session *ops.Session, start Start) (Exit, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if start.Accessible {
		return wizard.AskPlainly(ctx, session, os.Stdin, os.Stdout)
	}
	a, err := newApp(ctx, session, start, ops.Browse)
	if err != nil {
		return Exit{}, err
	}
	measured := make(sizeSignal, 1)
	program := tea.NewProgram(a, tea.WithAltScreen(), tea.WithMouseCellMotion(), tea.WithoutSignalHandler(), tea.WithFilter(measured.note))
	stopLending := lendTerminal(program, measured)
	_, err = program.Run()
	stopLending()
	return a.close(), err
}
