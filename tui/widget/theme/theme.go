// Package theme is how the screens look. It uses only the terminal's own palette and
// default foreground, so it suits light and dark backgrounds without knowing which it has.
package theme

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/help"
	"github.com/charmbracelet/bubbles/progress"
	"github.com/charmbracelet/bubbles/spinner"
	"github.com/charmbracelet/bubbles/textinput"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
	"k8s.io/apimachinery/pkg/util/duration"

	"meshup/engine/event"
)

const (
	black  = lipgloss.Color("0")
	red    = lipgloss.Color("1")
	green  = lipgloss.Color("2")
	yellow = lipgloss.Color("3")
	purple = lipgloss.Color("5")
	cyan   = lipgloss.Color("6")
	grey   = lipgloss.Color("8")
	white  = lipgloss.Color("15")
)

// The styles. Each only adds to a word or a symbol that says the same.
var (
	Plain  = lipgloss.NewStyle()
	Bold   = Plain.Bold(true)
	Dim    = Plain.Faint(true)
	Bad    = Plain.Foreground(red)
	Good   = Plain.Foreground(green)
	Warn   = Plain.Foreground(yellow)
	Value  = Plain.Foreground(purple)
	Accent = Plain.Foreground(cyan)
	Title  = Accent.Bold(true)
	Match  = Plain.Reverse(true)
	// Selected is the bar under the cursor, and SelectedBad that bar on a row with a fault.
	Selected    = Plain.Background(cyan).Foreground(black)
	SelectedBad = Plain.Background(red).Foreground(white)
)

// Colourless reports whether styles are lost, as under NO_COLOR. The cursor and the focus then need shapes of their own.
func Colourless() bool { return lipgloss.ColorProfile() == termenv.Ascii }

// Frame is the time between two pictures of a screen that is busy.
var Frame = spinner.MiniDot.FPS

// Spinner is the picture of waiting, for this moment. The app has one beat for all of them, so none needs a model of its own.
func Spinner() string {
	frames := spinner.MiniDot.Frames
	return Accent.Render(frames[time.Now().UnixMilli()/Frame.Milliseconds()%int64(len(frames))])
}

var marks = map[string]lipgloss.Style{
	"✓": Good, "+": Good, "✗": Bad, "-": Bad, "!": Warn, "~": Warn, "■": Warn, "⊘": Warn, "›": Accent, "●": Accent, "→": Accent, "↑": Value,
}

// Of is the style of a symbol, such as ✓.
func Of(symbol string) lipgloss.Style {
	if style, known := marks[symbol]; known {
		return style
	}
	return Dim
}

// Mark is a symbol in its style.
func Mark(symbol string) string { return Of(symbol).Render(symbol) }

// Symbol is a component's state in one cell.
func Symbol(state event.State) string {
	if state == event.Running {
		return Spinner()
	}
	return Mark(state.Symbol())
}

// Checkbox is ticked or not.
func Checkbox(ticked bool) string {
	if ticked {
		return Good.Render("[x]")
	}
	return Dim.Render("[ ]")
}

// Dotted joins the parts that are not empty.
func Dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), Dim.Render(" · "))
}

var bar = sync.OnceValue(func() progress.Model {
	model := progress.New(
		progress.WithSolidFill(string(cyan)), progress.WithFillCharacters('━', '┄'), progress.WithoutPercentage(),
		progress.WithColorProfile(lipgloss.ColorProfile()),
	)
	model.EmptyColor = string(grey)
	return model
})

// Bar shows done out of total. It is full only when all are done.
func Bar(done, total, width int) string {
	if width <= 0 {
		return ""
	}
	model := bar()
	model.Width = width
	return model.ViewAs(float64(done*width/max(total, 1)) / float64(width))
}

// Spark draws the last of some figures as bars, from zero to the highest.
func Spark(figures []float64, width int) string {
	figures = figures[max(len(figures)-width, 0):]
	if len(figures) == 0 || slices.Max(figures) == 0 {
		return ""
	}
	var drawn []rune
	heights := []rune("▁▂▃▄")
	for _, figure := range figures {
		drawn = append(drawn, heights[int(max(figure, 0)/slices.Max(figures)*float64(len(heights)-1)+0.5)])
	}
	return Accent.Faint(true).Render(string(drawn))
}

// Input is a line of text that has the keyboard. Its cursor does not blink, which would keep an idle screen drawing.
func Input(prompt string) textinput.Model {
	input := textinput.New()
	input.Prompt, input.PromptStyle, input.PlaceholderStyle = prompt, Title, Dim
	input.Cursor.SetMode(cursor.CursorStatic)
	input.Focus()
	return input
}

// Help draws keys. The styles that bubbles brings would ask the terminal for its background.
func Help() help.Model {
	return help.Model{
		ShortSeparator: " · ", FullSeparator: "    ",
		Styles: help.Styles{ShortKey: Title, ShortDesc: Plain, ShortSeparator: Dim, FullKey: Title, FullDesc: Plain},
	}
}

// Age writes how long ago something was, as kubectl does. It is "" for the zero time.
func Age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.ShortHumanDuration(max(time.Since(since), 0))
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
