// Package nav is the contract between the app and its screens, which never import each other.
package nav

import (
	"cmp"
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/live"
	"meshup/tui/widget/shortcut"
)

// Screen is one level of the app's stack. Its methods are called from one goroutine, and must not wait.
type Screen interface {
	// Update gets tea.KeyMsg, one key at a time, and this package's events.
	Update(msg tea.Msg) tea.Cmd
	// View draws a page whose body has this size.
	View(width, height int) frame.Page
	State() State
	// Close ends the screen's work, when it leaves the stack or the app ends.
	Close()
}

// State is what the app needs to know of a screen.
type State struct {
	// Busy screens get a Tick, and are drawn, every theme.Frame.
	Busy bool
	// Typing screens get "?" and pasted text as they are.
	Typing bool
	// Stoppable screens get ctrl+c, which otherwise ends the app as interrupted.
	Stoppable bool
}

// Exit is how things stood when the app ended.
type Exit struct {
	// Results are in order. A failure may be followed by the retry that mended it.
	Results []*ops.Result
	// Saved is the path of a config that was saved without applying.
	Saved       string
	Interrupted bool
	// Err is a plan that was refused, or could not be made, when the user left.
	Err error
}

// Env is what every screen is given.
type Env struct {
	// Context ends with the app.
	Context context.Context
	Session *ops.Session
	Exit    *Exit
	// Live is the cluster as it is now. The top screen gets each live.Update.
	Live *live.Feed
	// Go asks for a move. It is made as soon as the caller returns, and so before
	// the next key, which a tea.Cmd could not promise.
	Go func(Move)
	// Returns reports whether the top screen has another to go back to.
	Returns func() bool
}

// Then is a message that the app calls, on the screens' goroutine. A tea.Cmd
// returns one to hand its result to the screen that began it, wherever that is in the stack.
type Then func() tea.Cmd

// Events.
type (
	// Shown says that the screen has come to the top. Edited is a config that the screen above it changed, or nil.
	Shown struct{ Edited *config.Config }
	// Tick is the beat of a busy screen.
	Tick struct{}
	// Wheel scrolls by Lines, down when positive, at a cell of the body.
	Wheel struct{ X, Y, Lines int }
)

// Rows is how far the wheel moves a cursor: one row for a notch.
func (w Wheel) Rows() int { return cmp.Compare(w.Lines, 0) }

// Move is a change to the stack.
type Move interface{ move() }

// Moves.
type (
	// Back returns to the screen beneath, if there is one, and hands it Edited.
	Back struct{ Edited *config.Config }
	// Leave is Back, but ends the app from the last screen.
	Leave struct{ Edited *config.Config }
	// Quit ends the app.
	Quit struct{}
	// OpenWizard asks the questions. With SaveOnly it saves the file and ends the app. As Home it gives
	// way to the monitor if the cluster turns out to have a mesh before the user has pressed a key.
	OpenWizard struct{ SaveOnly, Home bool }
	// OpenMonitor shows the cluster or, given one, only a Namespace's pods and logs.
	OpenMonitor struct{ Namespace string }
	// OpenCanary shows the revisions, and offers the canary's steps.
	OpenCanary struct{}
	// OpenPreview plans an intent and asks before it is run.
	OpenPreview struct {
		Intent ops.Intent
		// Planned is the intent's plan, if it has been made already.
		Planned *ops.Change
		// WizardStep is its number as the wizard's last step, or 0.
		WizardStep int
		// Confirmed runs a clean plan unasked, and ends the app after it.
		Confirmed bool
		// FromFile says that the config is as its file has it, so that planning again reads the file again.
		FromFile bool
		// Retry says that the intent has been run before. The first plan, too, reads the file again.
		Retry bool
		// Stale counts the plans of this intent that the cluster has outrun.
		Stale int
		// Shortcuts are the keys of the screen that asked, to which the user comes back after the run.
		Shortcuts shortcut.Keys
	}
	// Revise tells the preview on top that the wizard has learnt something that changes its intent.
	Revise struct{ Intent ops.Intent }
	// OpenRollout runs a change, in place of the screens that led to it. From is the preview that it came from.
	OpenRollout struct {
		Change *ops.Change
		From   OpenPreview
	}
)

func (Back) move()        {}
func (Leave) move()       {}
func (Quit) move()        {}
func (OpenWizard) move()  {}
func (OpenMonitor) move() {}
func (OpenCanary) move()  {}
func (OpenPreview) move() {}
func (Revise) move()      {}
func (OpenRollout) move() {}
