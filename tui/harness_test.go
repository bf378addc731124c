package tui

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/exp/teatest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/tui/internal/screentest"
)

func TestMain(m *testing.M) {
	if task := os.Getenv(probeVariable); task != "" {
		os.Exit(runProbe(task))
	}
	if kubeconfig := os.Getenv(signInVariable); kubeconfig != "" {
		os.Exit(runMonitor(kubeconfig))
	}
	sandboxtest.Main(m)
}

// terminal is the app under teatest. It keeps whole frames, since the renderer writes only the lines that changed.
type terminal struct {
	t     *testing.T
	model *teatest.TestModel
	// kill ends the app's context, as a signal would.
	kill context.CancelFunc
	// pressed counts the keys so far, and browsed gets each URL that would have gone to the browser.
	pressed int
	browsed chan string

	mu     sync.Mutex
	frames []string
	exit   func() Exit
}

type recorder struct {
	*app
	terminal *terminal
}

func (r recorder) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	_, cmd := r.app.Update(msg)
	return r, cmd
}

func (r recorder) View() string {
	view := r.app.View()
	lines := strings.Split(view, "\n")
	for _, line := range lines {
		if r.width > 0 {
			assert.LessOrEqual(r.terminal.t, ansi.StringWidth(line), r.width, line)
			assert.Len(r.terminal.t, lines, r.height)
		}
	}
	r.terminal.mu.Lock()
	defer r.terminal.mu.Unlock()
	r.terminal.frames = append(r.terminal.frames, view)
	return view
}

func open(t *testing.T, session *ops.Session, start Start) *terminal {
	t.Helper()
	ctx, kill := context.WithCancel(context.WithoutCancel(t.Context()))
	term := &terminal{t: t, kill: kill, browsed: make(chan string, 1)}
	a, err := newApp(ctx, session, start, func(url string) { term.browsed <- url })
	require.NoError(t, err)
	term.model = teatest.NewTestModel(t, recorder{a, term}, teatest.WithInitialTermSize(80, 24))
	term.exit = sync.OnceValue(func() Exit {
		term.model.WaitFinished(t, teatest.WithFinalTimeout(time.Minute))
		return a.close()
	})
	t.Cleanup(func() {
		kill()
		term.exit()
	})
	return term
}

// press sends keys by name, and any other word letter by letter. It returns once they are drawn.
func (term *terminal) press(words ...string) {
	for _, word := range words {
		for _, key := range screentest.Keys(word) {
			term.model.Send(key)
			term.pressed++
		}
	}
	term.model.Send(struct{}{})
}

// within fails the test if a task takes more than so many keys.
func (term *terminal) within(keys int, task string, do func()) {
	term.t.Helper()
	before := term.pressed
	do()
	term.t.Logf("%s: %d keys", task, term.pressed-before)
	assert.LessOrEqual(term.t, term.pressed-before, keys, task)
}

func (term *terminal) screen() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	if len(term.frames) == 0 {
		return ""
	}
	return ansi.Strip(term.frames[len(term.frames)-1])
}

// styles matches the only escape sequences that a frame may hold.
var styles = regexp.MustCompile(`\x1b\[[0-9;]*m`)

func (term *terminal) everShown() string { return ansi.Strip(term.everDrawn()) }

func (term *terminal) everDrawn() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return strings.Join(term.frames, "\n")
}

// see waits for a frame that has all the texts.
func (term *terminal) see(texts ...string) {
	term.t.Helper()
	require.EventuallyWithT(term.t, func(c *assert.CollectT) {
		screen := term.screen()
		for _, text := range texts {
			assert.True(c, strings.Contains(screen, text), "no %q in\n%s", text, screen)
		}
	}, time.Minute, 20*time.Millisecond)
}

// enterUntil accepts the wizard's answers until a text shows.
func (term *terminal) enterUntil(text string) {
	term.t.Helper()
	for range 40 {
		if term.press(); strings.Contains(term.screen(), text) {
			return
		}
		term.press("enter")
	}
	require.Fail(term.t, "never reached "+text, term.screen())
}

// resize draws the screen at sizes from absurd to roomy. The recorder checks that each fits.
func (term *terminal) resize() {
	for _, size := range [][2]int{{1, 1}, {7, 3}, {20, 8}, {45, 12}, {200, 50}, {80, 24}} {
		term.model.Send(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
		term.press("?", "esc", ":", "esc")
	}
}

func (term *terminal) firstFrame() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return ansi.Strip(term.frames[0])
}
