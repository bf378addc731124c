// Package nav is the contract between the app and its screens, which never import each other.
package nav

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/live"
	"meshup/tui/widget/run"
	"meshup/tui/widget/shortcut"
)

// Screen is one level of the app's stack. Its methods are called from one goroutine, and must not wait.
type Screen interface {
	// Actions are all that the user can do now, the likeliest first.
	Actions() []keys.Action
	// Update gets this package's events, a panel.Mouse, and each key that is text or has no action.
	Update(msg tea.Msg) tea.Cmd
	// View lays out a page for a terminal of this size.
	View(width, height int) frame.Page
	State() State
	// Close ends the screen's work, when it leaves the stack or the app ends.
	Close()
}

// State is what the app needs to know of a screen.
type State struct {
	// Beat is how often the screen gets a Tick and is drawn. It is 0 for one that is at rest.
	Beat time.Duration
	// Typing screens get letters and pasted text as they are.
	Typing bool
	// Unsaved is true when the screen holds edits that would be lost.
	Unsaved bool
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
	// Run is the latest run.
	Run *run.Run
	// Go asks for a move. It is made as soon as the caller returns, and so before
	// the next key, which a tea.Cmd could not promise.
	Go func(Move)
	// Returns reports whether the top screen has another to go back to.
	Returns func() bool
	// Browse shows a URL. It may take its time.
	Browse func(url string)
}

// Going returns a function that asks for a move.
func (e Env) Going(move Move) func() { return func() { e.Go(move) } }

// Picking is Going for a dialog's answer.
func (e Env) Picking(move Move) func() tea.Cmd {
	return func() tea.Cmd {
		e.Go(move)
		return nil
	}
}

// Discarding makes a move that would lose unsaved edits, once the user has agreed to that. With none it makes it at once.
func (e Env) Discarding(unsaved bool, move Move) {
	if !unsaved {
		e.Go(move)
		return
	}
	e.Go(Ask{&dialog.Confirm{
		Title: "Discard your changes?", Word: "discard them",
		Text: "They are not saved yet. To keep them, cancel and press S, which saves the config file and applies nothing.",
		Yes:  e.Picking(move),
	}})
}

// Then is a message that the app calls, on the screens' goroutine. A tea.Cmd
// returns one to hand its result to the screen that began it, wherever that is in the stack.
type Then func() tea.Cmd

// Fetch does work in the background, and hands its result to take on the screens' goroutine, unless ctx has ended by then.
func Fetch[T any](ctx context.Context, work func(context.Context) (T, error), take func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := work(ctx)
		return Then(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			return take(result, err)
		})
	}
}

// Events.
type (
	// Shown says that the screen has come to the top. Edited is a config that the screen above it changed, or nil.
	Shown struct{ Edited *config.Config }
	// Hidden says that another screen has come over it.
	Hidden struct{}
	// Tick is the beat of a busy screen.
	Tick struct{}
	// Pressed comes before each key is acted on, and Acted after it.
	Pressed struct{}
	Acted   struct{}
)

// Move is a change to the stack.
type Move interface{ move() }

// Moves.
type (
	// Back returns to the screen beneath, if there is one, and hands it Edited.
	Back struct{ Edited *config.Config }
	// Leave is Back, but ends the app from the last screen.
	Leave struct{ Edited *config.Config }
	// Quit ends the app.
	Quit struct{ Interrupted bool }
	// Ask opens a dialog.
	Ask struct{ dialog.Dialog }
	// OpenWizard asks the questions. With SaveOnly it saves the file and ends the app. As Home it gives
	// way to the monitor if the cluster turns out to have a mesh before the user has pressed a key.
	OpenWizard struct {
		SaveOnly, Home bool
		// Question is the key of the one to open at, or "".
		Question string
	}
	// OpenMonitor shows the cluster.
	OpenMonitor struct{}
	// OpenHistory lists the last runs.
	OpenHistory struct{}
	// OpenCanary shows where an upgrade stands. Version is the one to offer, and Intro what to say before the first step. Both may be "".
	OpenCanary struct{ Version, Intro string }
	// SwitchContext starts afresh, with the monitor of another kubeconfig context.
	SwitchContext struct{ Name string }
	// OpenPreview plans an intent and asks before it is run.
	OpenPreview struct {
		Intent ops.Intent
		// Resolve works the intent out, where that takes the cluster.
		Resolve func(context.Context) (ops.Intent, error)
		// Planned is the intent's plan, if it has been made already.
		Planned *ops.Change
		// Edit names a component whose values are to be edited as soon as there is a plan.
		Edit string
		// FromWizard says that the wizard is beneath, and takes back any edits.
		FromWizard bool
		// Unsaved says that the intent's config has edits that are in no file yet.
		Unsaved bool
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
	// A change that began on the canary screen is watched there.
	OpenRollout struct {
		Change *ops.Change
		From   OpenPreview
	}
	// Watch goes from the rollout to the canary screen that began it, while it runs.
	Watch struct{}
	// RunEnded takes the rollout from under the canary screen, if that is watching it.
	RunEnded struct{}
)

func (Back) move()          {}
func (Leave) move()         {}
func (Quit) move()          {}
func (Ask) move()           {}
func (OpenWizard) move()    {}
func (OpenMonitor) move()   {}
func (OpenHistory) move()   {}
func (OpenCanary) move()    {}
func (SwitchContext) move() {}
func (OpenPreview) move()   {}
func (Revise) move()        {}
func (OpenRollout) move()   {}
func (Watch) move()         {}
func (RunEnded) move()      {}
