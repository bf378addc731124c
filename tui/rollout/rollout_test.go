package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/assert"

	"meshup/engine/event"
	"meshup/engine/plan"
	"meshup/presets/ops"
	"meshup/tui/frame"
	"meshup/tui/nav"
)

func idle() *Screen {
	return New(nav.Env{Exit: &nav.Exit{}}, nav.OpenRollout{Change: &ops.Change{Plan: &plan.Plan{}}})
}

func (s *Screen) draw(width, height int) string {
	s.Update(nav.Tick{})
	return frame.Render(s.View(frame.BodySize(width, height)), false, width, height)
}

func progress(name string, state event.State) event.Event {
	return event.Event{Time: time.Now(), Type: event.Progress, Component: name, State: state, Done: 3, Total: 8, Message: "Deployment web: 1 of 2 ready"}
}

func TestThePaneFollowsTheRunUntilTheUserMoves(t *testing.T) {
	s := idle()
	assert.Contains(t, s.draw(80, 24), "Applying")
	for _, name := range []string{"first", "second"} {
		s.feed.emit(progress(name, event.Running))
		s.feed.emit(event.Event{Type: event.Log, Component: name, Source: "pod", Message: "from " + name})
	}
	assert.Contains(t, s.draw(80, 24), "from first")
	s.feed.emit(progress("first", event.Done))
	assert.Contains(t, s.draw(80, 24), "from second")

	s.Update(tea.KeyMsg{Type: tea.KeyUp})
	s.feed.emit(progress("third", event.Running))
	assert.Contains(t, s.draw(80, 24), "from first")
	assert.Contains(t, s.draw(80, 24), "1 of 3")
	s.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("f")})
	assert.Contains(t, s.draw(80, 24), "from second")
}

func flooded(rows int) (*Screen, event.Event) {
	s := idle()
	for i := range rows {
		s.feed.emit(progress(fmt.Sprintf("shop/deploy/web-%d", i), event.Running))
	}
	line := event.Event{Type: event.Log, Component: "shop/deploy/web-0", Source: "7f9c-x2k discovery", Message: strings.Repeat("info ads push ", 12)}
	for range 50_000 {
		s.feed.emit(line)
	}
	return s, line
}

func BenchmarkSink(b *testing.B) {
	s, line := flooded(20)
	b.ReportAllocs()
	for b.Loop() {
		s.feed.emit(line)
	}
}

// BenchmarkFrame draws at 200x50 while 50,000 lines a second arrive.
func BenchmarkFrame(b *testing.B) {
	for _, rows := range []int{20, 5000} {
		for _, filter := range []string{"", "nowhere"} {
			b.Run(fmt.Sprintf("rows=%d,filter=%s", rows, filter), func(b *testing.B) {
				s, line := flooded(rows)
				s.logs.Filter.Text = filter
				go func() {
					for beat := time.Tick(10 * time.Millisecond); b.Context().Err() == nil; <-beat {
						for range 500 {
							s.feed.emit(line)
						}
					}
				}()
				for b.Loop() {
					s.draw(200, 50)
				}
			})
		}
	}
}
