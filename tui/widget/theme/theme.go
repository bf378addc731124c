// Package theme is how the screens look. It uses only the terminal's own palette and
// default foreground, so it suits light and dark backgrounds without knowing which it has.
package theme

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"meshup/engine/event"
)

// The styles. Each only adds to a word or a symbol that says the same.
var (
	Plain  = lipgloss.NewStyle()
	Bold   = Plain.Bold(true)
	Dim    = Plain.Faint(true)
	Bad    = Plain.Foreground(lipgloss.Color("1"))
	Good   = Plain.Foreground(lipgloss.Color("2"))
	Warn   = Plain.Foreground(lipgloss.Color("3"))
	Value  = Plain.Foreground(lipgloss.Color("5"))
	Accent = Plain.Foreground(lipgloss.Color("6"))
	Title  = Accent.Bold(true)
	Match  = Plain.Reverse(true)
)

// Frame is the time between two pictures of a screen that is busy.
const Frame = 80 * time.Millisecond

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// Spinner is the picture of waiting, for this moment.
func Spinner() string {
	return Accent.Render(string(spinner[time.Now().UnixMilli()/Frame.Milliseconds()%int64(len(spinner))]))
}

// State is the style of a component's state.
func State(state event.State) lipgloss.Style {
	switch state {
	case event.Done:
		return Good
	case event.Running:
		return Accent
	case event.Failed:
		return Bad
	case event.Blocked, event.Stopped:
		return Warn
	}
	return Dim
}

// Symbol is a component's state in one cell.
func Symbol(state event.State) string {
	if state == event.Running {
		return Spinner()
	}
	return State(state).Render(state.Symbol())
}

// Bar shows done out of total. It is full only when all are done.
func Bar(done, total, width int, style lipgloss.Style) string {
	filled := 0
	if total > 0 {
		filled = min(max(done, 0), total) * width / total
	}
	return style.Render(strings.Repeat("━", filled)) + Dim.Render(strings.Repeat("┄", width-filled))
}

// Elapsed writes a duration as 0.4s, 12s or 3m05s.
func Elapsed(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case seconds < 10:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	default:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	}
}
