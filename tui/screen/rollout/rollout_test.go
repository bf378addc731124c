package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"meshup/engine/event"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/presets/spec"
	"meshup/tui/internal/screentest"
	"meshup/tui/widget/nav"
	"meshup/tui/widget/panel"
)

func idle(t testing.TB) (*Screen, *[]nav.Move) {
	env, moves := screentest.Env(t)
	return New(env, nav.OpenRollout{Change: &ops.Change{Cluster: screentest.Cluster, Plan: &plan.Plan{}}}), moves
}

func (s *Screen) draw() string {
	s.Update(nav.Tick{})
	return screentest.Draw(s, 80, 24)
}

func progress(name string, state event.State) event.Event {
	return event.Event{Time: time.Now(), Type: event.Progress, Component: name, State: state, Done: 3, Total: 8, Message: "Deployment web: 1 of 2 ready"}
}

// end finishes the run with a result.
func (s *Screen) end(result ops.Result) {
	s.result = &result
	s.finish()
}

func TestFrames(t *testing.T) {
	screentest.Golden(t, func(t *testing.T, frames screentest.Frames) {
		s, _ := idle(t)
		s.emit(progress("istio-base", event.Running))
		time.Sleep(2 * time.Second)
		s.emit(event.Event{Time: time.Now(), Type: event.Progress, Component: "istio-base", State: event.Done, Done: 17, Total: 17, Message: "installed"})
		s.emit(progress("istiod", event.Running))
		s.emit(event.Event{Type: event.Progress, Component: "gateway", State: event.Waiting, Message: "waiting for istiod"})
		s.emit(event.Event{Type: event.Log, Component: "istiod", Source: "istiod-7f9c6d-x2k4q discovery", Message: "info  starting the webhook server"})
		time.Sleep(3 * time.Second)
		s.Update(nav.Tick{})
		frames.Take(t, "running", s)

		failure := progress("istiod", event.Failed)
		failure.Message = "cannot pull its image"
		failure.Problems = problem.List{{Object: "Pod istio-system/istiod", Cause: "cannot pull its image", Next: "check the tag"}}
		s.emit(failure)
		s.end(ops.Result{
			Command: spec.Apply, Cluster: screentest.Cluster, Took: 5 * time.Second, LogFile: "logs/run.log",
			Outcomes: []event.Outcome{{State: event.Done}, {State: event.Failed}},
		})
		frames.Take(t, "failed", s)
	})
}

func TestThePaneFollowsTheRunUntilTheUserMoves(t *testing.T) {
	s, _ := idle(t)
	assert.Contains(t, s.draw(), "Applying")
	for _, name := range []string{"first", "second"} {
		s.emit(progress(name, event.Running))
		s.emit(event.Event{Type: event.Log, Component: name, Source: "pod", Message: "from " + name})
	}
	assert.Contains(t, s.draw(), "from first")
	s.emit(progress("first", event.Done))
	assert.Contains(t, s.draw(), "from second")

	screentest.Press(s, "up")
	s.emit(progress("third", event.Running))
	assert.Regexp(t, `(?s)1 of 3.*from first`, s.draw())
	screentest.Press(s, "f")
	assert.Contains(t, s.draw(), "from second")
}

func TestAFailureDoesNotTurnAFilterIntoCommands(t *testing.T) {
	s, moves := idle(t)
	s.draw()
	screentest.Press(s, "tab", "/er")
	s.end(ops.Result{Problems: problem.List{{Cause: "the lock was lost"}}})
	screentest.Press(s, "ror")
	assert.Equal(t, "error", s.logs.Filter().Text())
	assert.Equal(t, []nav.Move{nav.RunEnded{}}, *moves)
}

func TestAComponentThatOnlyLogsIsNoRow(t *testing.T) {
	s, _ := idle(t)
	s.emit(progress("tag", event.Done))
	s.emit(event.Event{Type: event.Log, Component: "istiod", Message: "out of memory"})
	assert.Contains(t, s.draw(), "1 of 1")
	s.emit(progress("istiod", event.Failed))
	assert.Contains(t, s.draw(), "out of memory", "it has kept its lines")
}

func TestLongNamesLeaveTheStateInSight(t *testing.T) {
	s, _ := idle(t)
	waiting := progress("shop/deploy/checkout-frontend", event.Running)
	waiting.Message = "Deployment checkout-frontend: 1 of 2 ready"
	s.emit(waiting)
	assert.Contains(t, s.draw(), "Deployment: 1 of 2 ready")
	s.end(ops.Result{
		Command: "apply", Cluster: ops.Cluster{Context: "arn:aws:eks:eu-central-1:123456789012:cluster/production-eu"},
		Outcomes: []event.Outcome{{State: event.Done}, {State: event.Failed}},
	})
	assert.Contains(t, s.draw(), "1 changed, 1 failed")
}

func TestTheMouseMovesWhatItPointsAt(t *testing.T) {
	s, _ := flooded(t, 3)
	s.draw()
	s.Update(panel.Mouse{X: 5, Y: 10, Lines: -3})
	assert.Regexp(t, `(?s)>. shop/deploy/web-0.*paused`, s.draw())
	s.Update(panel.Mouse{X: 5, Y: 0, Lines: 3})
	assert.Regexp(t, `>. shop/deploy/web-1`, s.draw())
	s.Update(panel.Mouse{X: 5, Y: 4})
	assert.Regexp(t, `>. shop/deploy/web-2`, s.draw())
}

func flooded(t testing.TB, rows int) (*Screen, event.Event) {
	s, _ := idle(t)
	for i := range rows {
		s.emit(progress(fmt.Sprintf("shop/deploy/web-%d", i), event.Running))
	}
	line := event.Event{Type: event.Log, Component: "shop/deploy/web-0", Source: "7f9c-x2k discovery", Message: strings.Repeat("info ads push ", 12)}
	for range 50_000 {
		s.emit(line)
	}
	return s, line
}

func BenchmarkSink(b *testing.B) {
	s, line := flooded(b, 20)
	b.ReportAllocs()
	for b.Loop() {
		s.emit(line)
	}
}

// BenchmarkFrame draws at 200x50 while 50,000 lines a second arrive.
func BenchmarkFrame(b *testing.B) {
	for _, rows := range []int{20, 5000} {
		for _, filter := range []string{"", "/nowhere"} {
			b.Run(fmt.Sprintf("rows=%d,filter=%s", rows, strings.TrimPrefix(filter, "/")), func(b *testing.B) {
				s, line := flooded(b, rows)
				s.draw()
				screentest.Press(s, "tab", filter)
				go func() {
					for beat := time.Tick(10 * time.Millisecond); b.Context().Err() == nil; <-beat {
						for range 500 {
							s.emit(line)
						}
					}
				}()
				for b.Loop() {
					s.Update(nav.Tick{})
					screentest.Draw(s, 200, 50)
				}
			})
		}
	}
}
