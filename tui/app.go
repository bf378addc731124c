package tui

import (
	"context"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/theme"
)

// app is the Bubble Tea model. It routes keys to the top screen, keeps the beat, and draws the frame.
type app struct {
	env   nav.Env
	stack []nav.Screen
	moves []nav.Move
	start tea.Cmd

	width, height           int
	helping, ticking, ended bool
	// refused is why a screen could not be opened. It shows until the next key.
	refused error
}

func newApp(ctx context.Context, session *ops.Session, start Start) (*app, error) {
	a := &app{}
	a.env = nav.Env{
		Context: ctx, Session: session, Exit: &Exit{}, Live: live.New(ctx, session),
		Go:      func(move nav.Move) { a.moves = append(a.moves, move) },
		Returns: func() bool { return len(a.stack) > 1 },
	}
	a.start = a.move(start.first())
	return a, a.refused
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
		return nav.Then(a.interrupt)
	})
}

func (a *app) interrupt() tea.Cmd {
	a.env.Exit.Interrupted = true
	return a.move(nav.Quit{})
}

var wheelLines = map[tea.MouseButton]int{tea.MouseButtonWheelUp: -3, tea.MouseButtonWheelDown: 3}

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
	case nav.Tick:
		a.ticking = false
		cmds = append(cmds, a.top().Update(msg))
	case tea.MouseMsg:
		if lines := wheelLines[msg.Button]; lines != 0 && !a.helping {
			cmds = append(cmds, a.top().Update(nav.Wheel{X: msg.X - frame.Margin, Y: msg.Y - frame.HeaderHeight, Lines: lines}))
		}
	case tea.KeyMsg:
		for _, key := range split(msg, a.top().State().Typing) {
			cmds = append(cmds, a.key(key), a.settle())
		}
	}
	return a, tea.Batch(append(cmds, a.settle())...)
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
	state, helping := a.top().State(), a.helping
	a.helping, a.refused = false, nil
	switch {
	case a.ended:
	case key.Type == tea.KeyCtrlC && !state.Stoppable:
		return a.interrupt()
	case helping && key.Type != tea.KeyCtrlC:
	case key.String() == "?" && !state.Typing, key.Type == tea.KeyF1:
		a.helping = true
	default:
		return a.top().Update(key)
	}
	return nil
}

// settle makes the moves that screens have asked for, and keeps the beat going while the top one is busy.
func (a *app) settle() tea.Cmd {
	var cmds []tea.Cmd
	for len(a.moves) > 0 && !a.ended {
		next := a.moves[0]
		a.moves = a.moves[1:]
		cmds = append(cmds, a.move(next))
	}
	if !a.ticking && a.top().State().Busy {
		a.ticking = true
		cmds = append(cmds, tea.Tick(theme.Frame, func(time.Time) tea.Msg { return nav.Tick{} }))
	}
	return tea.Batch(cmds...)
}

func (a *app) page(width, height int) frame.Page {
	page := a.top().View(width, height)
	page.Typing = a.top().State().Typing
	if a.refused != nil {
		page.Message = frame.Refusal(a.refused)
	}
	return page
}

func (a *app) View() string {
	width, height := a.width, a.height
	if width <= 0 || height <= 0 { // not told yet, or a terminal that does not know
		width, height = 80, 24
	}
	inner, room := frame.BodySize(width, height)
	page := a.page(inner, room)
	if overflow := page.Overflow(inner); overflow > 0 {
		page = a.page(inner, max(room-overflow, 1))
	}
	if a.helping {
		page = frame.Help(page, inner, room)
	}
	return frame.Render(page, a.env.Session.Simulated, width, height)
}
