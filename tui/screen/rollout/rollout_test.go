package rollout

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/assert"

	"meshup/engine/event"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/tui/widget/frame"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/shortcut"
)

func idle() *Screen {
	env := nav.Env{Exit: &nav.Exit{}, Returns: func() bool { return true }}
	return New(env, nav.OpenRollout{Change: &ops.Change{Plan: &plan.Plan{}}})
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

// end finishes the run with a result.
func (s *Screen) end(result ops.Result) {
	s.outcome.result = &result
	s.finish()
}

func (s *Screen) press(keys string) {
	for _, r := range keys {
		s.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
	}
}

func TestAFailureDoesNotTurnAFilterIntoCommands(t *testing.T) {
	s := idle()
	s.env.Go = func(move nav.Move) { t.Errorf("moved to %T", move) }
	s.press("/er")
	s.end(ops.Result{Problems: problem.List{{Cause: "the lock was lost"}}})
	s.press("ror")
	assert.Contains(t, s.draw(80, 24), "/error█")
}

func TestNotesNameTheKeysOfTheScreenBeneath(t *testing.T) {
	s := idle()
	s.end(ops.Result{Notes: []string{"When it has proved itself, run `meshup canary promote`."}})
	assert.Contains(t, s.draw(80, 24), "run `meshup canary promote`")
	s.from.Shortcuts = shortcut.Keys{"canary promote": "p"}
	assert.Contains(t, s.draw(80, 24), "proved itself, press p.")
	assert.Contains(t, s.result.Summary(), "`meshup canary promote`", "the scrollback has no keys")
}

func TestANoteIsShownWholeOrNotAtAll(t *testing.T) {
	s := idle()
	s.end(ops.Result{Notes: slices.Repeat([]string{"Prometheus: kubectl -n monitoring port-forward service/kube-prometheus-stack-prometheus 9090"}, 9)})
	for height := range 30 {
		drawn := s.draw(80, height)
		assert.Equal(t, strings.Count(drawn, "kubectl"), strings.Count(drawn, "9090"), drawn)
	}
	assert.Contains(t, s.draw(80, 24), "the rest is printed when you quit")
}

func TestAComponentThatOnlyLogsIsNoRow(t *testing.T) {
	s := idle()
	s.feed.emit(progress("tag", event.Done))
	s.feed.emit(event.Event{Type: event.Log, Component: "istiod", Message: "out of memory"})
	assert.Contains(t, s.draw(80, 24), "1 of 1")
	s.feed.emit(progress("istiod", event.Failed))
	assert.Contains(t, s.draw(80, 24), "out of memory", "it has kept its lines")
}

func TestLongNamesLeaveTheStateInSight(t *testing.T) {
	s := idle()
	waiting := progress("shop/deploy/checkout-frontend", event.Running)
	waiting.Message = "Deployment checkout-frontend: 1 of 2 ready"
	s.feed.emit(waiting)
	assert.Contains(t, s.draw(80, 24), "Deployment: 1 of 2 ready")
	s.end(ops.Result{
		Command: "apply", Cluster: ops.Cluster{Context: "arn:aws:eks:eu-central-1:123456789012:cluster/production-eu"},
		Outcomes: []event.Outcome{{State: event.Done}, {State: event.Failed}},
	})
	assert.Contains(t, s.draw(80, 24), "1 changed, 1 failed")
}

func TestTheWheelMovesWhatItPointsAt(t *testing.T) {
	s, _ := flooded(3)
	s.draw(80, 24)
	s.Update(nav.Wheel{Y: 10, Lines: -3})
	assert.Regexp(t, `(?s)> . shop/deploy/web-0.*paused`, s.draw(80, 24))
	s.Update(nav.Wheel{Y: 0, Lines: 3})
	assert.Regexp(t, `> . shop/deploy/web-1`, s.draw(80, 24))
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
				s.panes.Logs.Filter.Text = filter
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
