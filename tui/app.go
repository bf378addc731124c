package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/tui/widget/dialog"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/keys"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/run"
	"meshup/tui/widget/theme"
)

// app is the Bubble Tea model. It routes keys to the top screen or the dialog over it, keeps the beat, and draws the frame.
type app struct {
	env    nav.Env
	stack  []nav.Screen
	moves  []nav.Move
	dialog dialog.Dialog
	start  tea.Cmd
	// first is the session of the command line, whose config file every other context starts from.
	first *ops.Session

	width, height int
	ended         bool
	// awaited is the tick that is on its way, if any.
	awaited *tick
	// interrupted is true when the last key was ctrl+c.
	interrupted bool
	// message shows until the next key, in place of the screen's own.
	message string
}

type tick struct{ after time.Duration }

func newApp(ctx context.Context, session *ops.Session, start Start, browse func(url string)) (a *app, err error) {
	a = &app{first: session}
	a.env = nav.Env{
		Context: ctx, Session: session, Exit: &Exit{}, Live: live.New(ctx, session), Run: &run.Run{}, Browse: browse,
		Go:      func(move nav.Move) { a.moves = append(a.moves, move) },
		Returns: func() bool { return len(a.stack) > 1 },
	}
	a.start, err = a.move(start.first())
	return a, err
}

func (a *app) top() nav.Screen { return a.stack[len(a.stack)-1] }

func (a *app) close() Exit {
	for _, screen := range slices.Backward(a.stack) {
		screen.Close()
	}
	return *a.env.Exit
}

func (a *app) Init() tea.Cmd {
	return tea.Batch(a.start, a.settle(), func() tea.Msg {
		<-a.env.Context.Done()
		return nav.Then(func() tea.Cmd {
			a.env.Go(nav.Quit{Interrupted: true})
			return nil
		})
	})
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if a.ended {
		return a, nil
	}
	var cmds []tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		a.width, a.height = msg.Width, msg.Height
	case nav.Then:
		cmds = append(cmds, msg())
	case live.Update:
		cmds = append(cmds, a.env.Live.Take(msg), a.top().Update(msg))
	case *tick:
		if msg == a.awaited {
			a.awaited = nil
			cmds = append(cmds, a.top().Update(nav.Tick{}))
		}
	case tea.MouseMsg:
		cmds = append(cmds, a.mouse(msg))
	case tea.KeyMsg:
		for _, key := range split(msg, a.dialog != nil || a.top().State().Typing) {
			cmds = append(cmds, a.key(key), a.settle())
		}
	}
	return a, tea.Batch(append(cmds, a.settle())...)
}

var wheelLines = map[tea.MouseButton]int{tea.MouseButtonWheelUp: -3, tea.MouseButtonWheelDown: 3}

func (a *app) mouse(msg tea.MouseMsg) tea.Cmd {
	clicked := msg.Button == tea.MouseButtonLeft && msg.Action == tea.MouseActionPress
	if a.dialog != nil || !clicked && wheelLines[msg.Button] == 0 {
		return nil
	}
	mouse := panel.Mouse{X: msg.X, Y: msg.Y - frame.HeaderHeight, Lines: wheelLines[msg.Button]}
	return nav.Act(a.top(), keys.Begin(keys.None, "", func() tea.Cmd { return a.top().Update(mouse) }), tea.KeyMsg{})
}

// split undoes what a terminal does to fast typing: letters arrive together, and esc joins the next key as alt.
// Pasted text is never taken for commands.
func split(msg tea.KeyMsg, typing bool) (keys []tea.KeyMsg) {
	switch {
	case msg.Paste && !typing:
		return nil
	case msg.Paste, msg.Alt && typing && msg.Type != tea.KeyEsc:
		return []tea.KeyMsg{msg}
	case msg.Alt:
		keys, msg.Alt = append(keys, tea.KeyMsg{Type: tea.KeyEsc}), false
	}
	if msg.Type == tea.KeyCtrlJ { // an Enter typed before the terminal was in raw mode
		msg.Type = tea.KeyEnter
	}
	if msg.Type != tea.KeyRunes {
		return append(keys, msg)
	}
	for _, r := range msg.Runes {
		keys = append(keys, tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
	}
	return keys
}

func (a *app) key(key tea.KeyMsg) tea.Cmd {
	defer func() { a.interrupted = key.Type == tea.KeyCtrlC }()
	a.message = ""
	switch {
	case a.ended:
		return nil
	case a.dialog == nil || key.Type == tea.KeyCtrlC:
		a.dialog = nil
		return nav.Press(a.top(), a.actions(), key)
	case key.Type == tea.KeyEsc:
		a.dialog = nil
		return nil
	}
	over, cmd := a.dialog.Key(key)
	if over {
		a.dialog = nil
		return tea.Batch(cmd, a.top().Update(nav.Acted{}))
	}
	return cmd
}

// actions are the top screen's, and those that work everywhere.
func (a *app) actions() []keys.Action {
	unsaved := slices.ContainsFunc(a.stack, func(screen nav.Screen) bool { return screen.State().Unsaved })
	var running []keys.Action
	if r := a.env.Run; r.Active() {
		stop := keys.Do(keys.Stop, "Stop the run cleanly", r.Interrupt)
		if r.Stopping {
			stop = keys.Do(keys.Stop, "Quit without waiting", r.Interrupt).As("quit now")
		}
		running = []keys.Action{
			stop, keys.Do(keys.Quit, "Quit, once the run is over", func() { a.message = theme.Warn.Render("! The run is under way. ctrl+c stops it.") }).Quietly(),
		}
	}
	return slices.Concat(running, a.top().Actions(), []keys.Action{
		keys.Do(keys.Quit, "Quit", func() { a.env.Discarding(unsaved, nav.Quit{}) }),
		keys.Do(keys.Stop, "Interrupt meshup", func() { a.env.Discarding(unsaved && !a.interrupted, nav.Quit{Interrupted: true}) }).Quietly(),
		keys.Do(keys.Actions, "List every action", func() { a.dialog = dialog.Actions(a.actions(), a.pick) }).Quietly(),
		keys.Do(keys.Help, "Show the keys", func() { a.dialog = dialog.NewHelp(a.actions()) }).Quietly(),
	})
}

// pick runs an action of the list as it is now, since the cluster or the run may have moved on while the list was open.
func (a *app) pick(picked keys.Action) tea.Cmd {
	for _, action := range keys.Working(a.actions()) {
		if action.Title == picked.Title {
			return nav.Act(a.top(), action, tea.KeyMsg{})
		}
	}
	a.message = theme.Warn.Render("! That action no longer applies.")
	return nil
}

// settle makes the moves that screens have asked for, and keeps the beat going while the top one is busy.
func (a *app) settle() tea.Cmd {
	var cmds []tea.Cmd
	for len(a.moves) > 0 && !a.ended {
		next := a.moves[0]
		a.moves = a.moves[1:]
		cmd, err := a.move(next)
		if err != nil {
			a.message = frame.Refusal(err)
		}
		cmds = append(cmds, cmd)
	}
	if beat := a.top().State().Beat; beat > 0 && (a.awaited == nil || beat < a.awaited.after) {
		next := &tick{beat}
		a.awaited = next
		cmds = append(cmds, tea.Tick(beat, func(time.Time) tea.Msg { return next }))
	}
	return tea.Batch(cmds...)
}

func (a *app) View() string {
	width, height := a.width, a.height
	if width <= 0 || height <= 0 { // not told yet, or a terminal that does not know
		width, height = 80, 24
	}
	page := a.top().View(width, height)
	if a.message != "" {
		page.Message = a.message
	}
	lines := frame.Render(page, a.footer, a.env.Session.Simulated, width, height)
	if a.dialog != nil {
		lines = frame.Overlay(lines, a.dialog.View(width, max(height-2, 0)), width)
	}
	return strings.Join(lines, "\n")
}

func (a *app) footer(width int) string {
	if a.dialog != nil {
		return theme.Help().ShortHelpView(a.dialog.Keys())
	}
	return frame.Footer(a.actions(), a.top().State().Typing, width)
}
