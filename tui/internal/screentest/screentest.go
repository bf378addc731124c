// Package screentest shows one screen plain values, with no app and no cluster, and compares its frames with golden files.
// `go test ./tui/screen/... -update` writes those again.
package screentest

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/exp/golden"
	"github.com/stretchr/testify/assert"

	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/run"
)

// Cluster is the one that the golden frames show.
var Cluster = ops.Cluster{Context: "prod-eu", Kubernetes: "1.34", Nodes: 6}

// Env returns one that collects the moves that a screen asks for.
func Env(t testing.TB) (nav.Env, *[]nav.Move) {
	moves := &[]nav.Move{}
	return nav.Env{
		Context: t.Context(), Session: ops.New(ops.Options{}), Exit: &nav.Exit{}, Live: &live.Feed{View: live.View{Cluster: Cluster}}, Run: &run.Run{},
		Go: func(move nav.Move) { *moves = append(*moves, move) }, Returns: func() bool { return true },
	}, moves
}

var namedKeys = map[string]tea.KeyType{
	"enter": tea.KeyEnter, "esc": tea.KeyEsc, "tab": tea.KeyTab, "shift+tab": tea.KeyShiftTab, "space": tea.KeySpace,
	"up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight,
	"ctrl+c": tea.KeyCtrlC, "ctrl+s": tea.KeyCtrlS, "ctrl+u": tea.KeyCtrlU,
}

// Keys returns the key of that name or, for any other word, its letters.
func Keys(word string) (pressed []tea.KeyMsg) {
	if named, isNamed := namedKeys[word]; isNamed && named == tea.KeySpace {
		return []tea.KeyMsg{{Type: named, Runes: []rune(" ")}}
	} else if isNamed {
		return []tea.KeyMsg{{Type: named}}
	}
	for _, r := range word {
		pressed = append(pressed, tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
	}
	return pressed
}

// Press gives a screen keys, and returns the work that the last of them began.
func Press(screen nav.Screen, words ...string) (cmd tea.Cmd) {
	for _, word := range words {
		for _, pressed := range Keys(word) {
			cmd = nav.Press(screen, screen.Actions(), pressed)
		}
	}
	return cmd
}

// Finish does a screen's background work, and hands it the results.
func Finish(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	switch msg := cmd().(type) {
	case tea.BatchMsg:
		for _, each := range msg {
			Finish(each)
		}
	case nav.Then:
		Finish(msg())
	}
}

// Draw returns a screen's frame, without styles.
func Draw(screen nav.Screen, width, height int) string {
	footer := func(width int) string { return frame.Footer(screen.Actions(), screen.State().Typing, width) }
	return ansi.Strip(strings.Join(frame.Render(screen.View(width, height), footer, false, width, height), "\n"))
}

// Frames holds what a test has drawn, by name. Tests draw under synctest's clock, where they cannot have subtests.
type Frames map[string]string

// Take draws a screen at the two sizes that have golden files, and makes sure that it fits absurd ones too.
func (f Frames) Take(t *testing.T, name string, screen nav.Screen) {
	t.Helper()
	for _, size := range [][2]int{{120, 36}, {80, 24}} {
		f[fmt.Sprintf("%s-%dx%d", name, size[0], size[1])] = Draw(screen, size[0], size[1]) + "\n"
	}
	for _, size := range [][2]int{{1, 1}, {7, 3}, {20, 8}, {45, 12}, {200, 50}, {80, 24}} {
		lines := strings.Split(Draw(screen, size[0], size[1]), "\n")
		assert.Len(t, lines, size[1])
		for _, line := range lines {
			assert.LessOrEqual(t, ansi.StringWidth(line), size[0], line)
		}
	}
}

// Golden has draw take frames at a fixed time, and compares them with the files in testdata.
func Golden(t *testing.T, draw func(*testing.T, Frames)) {
	frames := Frames{}
	synctest.Test(t, func(t *testing.T) {
		draw(t, frames)
		time.Sleep(time.Minute) // of that clock: the highlighter's timer has to run out
	})
	for name, drawn := range frames {
		t.Run(name, func(t *testing.T) { golden.RequireEqual(t, []byte(drawn)) })
	}
}
