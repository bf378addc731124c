// Package keys gives each key its one meaning. A screen's list of actions is all that there is:
// it matches the keys, and it fills the footer, the help and the list that ":" opens.
package keys

import (
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
)

func bind(shown, word string, keys ...string) key.Binding {
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(shown, word))
}

func letter(name, word string) key.Binding { return bind(name, word, name) }

// Getting around.
var (
	Line    = bind("↑↓", "move", "up", "down", "k", "j")
	Page    = bind("pgup pgdn", "page", "pgup", "pgdown", "ctrl+b", "ctrl+f", "ctrl+u", "ctrl+d")
	Ends    = bind("g G", "top, bottom", "g", "G", "home", "end")
	Tab     = bind("←→", "view", "left", "right", "[", "]")
	Focus   = bind("tab", "panel", "tab", "shift+tab")
	Enter   = letter("enter", "open")
	Back    = letter("esc", "back")
	Tick    = bind("space", "tick", " ")
	Filter  = letter("/", "filter")
	Match   = bind("n N", "next match", "n", "N")
	Zoom    = letter("z", "zoom")
	Follow  = letter("f", "follow")
	Wrap    = letter("w", "wrap")
	Actions = letter(":", "actions")
	Help    = bind("?", "help", "?", "f1")
	Quit    = letter("q", "quit")
	Stop    = letter("ctrl+c", "stop")
	Again   = bind("r", "try again", "r", "ctrl+r")
)

// Other screens and views.
var (
	Wizard      = letter("i", "wizard")
	Monitor     = letter("m", "monitor")
	Canary      = letter("c", "canary")
	History     = letter("H", "history")
	Newer       = letter("V", "versions")
	Context     = letter("C", "context")
	Dashboard   = letter("o", "dashboard")
	Logs        = letter("l", "logs")
	PreviousLog = letter("L", "previous log")
	YAML        = letter("v", "YAML")
	Traffic     = letter("t", "traffic")
	Details     = letter("d", "details")
)

// Changes. Only Apply writes to the cluster: the others lead to a plan.
var (
	Apply        = bind("a", "apply", "a", "y")
	Confirm      = bind("y", "confirm", "y", "a")
	Review       = letter("ctrl+s", "review now")
	Save         = letter("S", "save")
	Edit         = letter("e", "edit values")
	Repair       = letter("R", "repair")
	Restart      = letter("P", "restart proxies")
	Uninstall    = letter("u", "uninstall")
	UninstallAll = letter("U", "uninstall all")
	Upgrade      = letter("A", "run it all")
	Start        = letter("I", "install it")
	Shift        = letter("s", "shift")
	Promote      = letter("p", "promote")
	RollBack     = letter("b", "roll back")
	Retire       = letter("x", "retire")
)

// Number picks what the screen shows under that number, from 1 to 9.
func Number(n int, word string) key.Binding { return letter(strconv.Itoa(n), word) }

// Letters begin an answer that is typed.
var Letters = bind("a-z", "type", append(strings.Split("abcdefghijklmnopqrstuvwxyz ", ""), "backspace")...)

// None is for an action that only the list of actions offers.
var None = key.NewBinding(key.WithKeys([]string{}...))

// Action is something that the user can do now.
type Action struct {
	key.Binding
	// Title says what it does, in the help and the list of actions.
	Title string
	Run   func(pressed tea.KeyMsg) tea.Cmd
	// Quiet actions stay out of the footer. Those that Steer depend on which of their keys is pressed, so ":" does not list them.
	Quiet, Steers bool
}

// Do makes an action that is over at once.
func Do(binding key.Binding, title string, do func()) Action {
	return Begin(binding, title, func() tea.Cmd {
		do()
		return nil
	})
}

// Begin makes an action that has work to do in the background.
func Begin(binding key.Binding, title string, begin func() tea.Cmd) Action {
	return Action{Binding: binding, Title: title, Run: func(tea.KeyMsg) tea.Cmd { return begin() }}
}

// Steer makes an action that goes forward, for 1, or back, for -1.
func Steer(binding key.Binding, title string, steer func(direction int)) Action {
	return Action{Binding: binding, Title: title, Steers: true, Run: func(pressed tea.KeyMsg) tea.Cmd {
		if slices.Contains(backward, pressed.String()) {
			steer(-1)
		} else {
			steer(1)
		}
		return nil
	}}
}

var backward = []string{"up", "k", "pgup", "ctrl+b", "ctrl+u", "g", "home", "left", "[", "shift+tab", "N"}

// Scrolling is the actions of anything that moves by lines, and shows height of them.
func Scrolling(height int, scroll func(lines int)) []Action {
	const all = 1 << 30
	return []Action{
		Steer(Line, "Up, down; also k j", scroll).Quietly(),
		Steer(Page, "A page up, down", func(direction int) { scroll(direction * max(height-1, 1)) }).Quietly(),
		Steer(Ends, "To the top, the bottom", func(direction int) { scroll(direction * all) }).Quietly(),
	}
}

// As gives the action another word in the footer.
func (a Action) As(word string) Action {
	a.SetHelp(a.Help().Key, word)
	return a
}

// When turns the action off unless it has something to act on.
func (a Action) When(works bool) Action {
	a.SetEnabled(works && a.Enabled())
	return a
}

// Quietly keeps the action out of the footer.
func (a Action) Quietly() Action { return a.QuietUnless(false) }

// QuietUnless has the action in the footer only while it is a likely one.
func (a Action) QuietUnless(likely bool) Action {
	a.Quiet = !likely
	return a
}

// Working returns the actions that are on, without those whose key an earlier one has taken.
func Working(actions []Action) (working []Action) {
	for _, action := range actions {
		sameKey := func(earlier Action) bool {
			return len(action.Keys()) > 0 && slices.Contains(earlier.Keys(), action.Keys()[0])
		}
		if action.Enabled() && !slices.ContainsFunc(working, sameKey) {
			working = append(working, action)
		}
	}
	return working
}

// Find returns the first action that a key stands for.
func Find(actions []Action, pressed tea.KeyMsg) (Action, bool) {
	for _, action := range actions {
		if key.Matches(pressed, action.Binding) {
			return action, true
		}
	}
	return Action{}, false
}

// Types reports whether a key, by its name, belongs to a line of text while one is being typed.
func Types(name string) bool {
	return !slices.Contains([]string{"enter", "esc", "tab", "shift+tab", "up", "down", "pgup", "pgdown", "ctrl+c", "ctrl+s", "ctrl+r", "f1"}, name)
}
