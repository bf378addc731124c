package nav

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"meshup/tui/widget/keys"
	"meshup/tui/widget/theme"
)

// Press gives a key to the first of a screen's actions that it stands for, or else to the screen as text.
func Press(screen Screen, actions []keys.Action, pressed tea.KeyMsg) tea.Cmd {
	isText := screen.State().Typing && (pressed.Paste || keys.Types(pressed.String()))
	action, found := keys.Find(actions, pressed)
	if isText || !found {
		action.Run = func(tea.KeyMsg) tea.Cmd { return screen.Update(pressed) }
	}
	return Act(screen, action, pressed)
}

// Act runs an action, and tells its screen.
func Act(screen Screen, action keys.Action, pressed tea.KeyMsg) tea.Cmd {
	return tea.Batch(screen.Update(Pressed{}), action.Run(pressed), screen.Update(Acted{}))
}

// BeatWhile is the Beat of a screen that has something moving on it, or else none.
func BeatWhile(moving bool) time.Duration {
	if moving {
		return theme.Frame
	}
	return 0
}
