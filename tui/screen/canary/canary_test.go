package canary

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/event"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/traffic"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
	"meshup/tui/internal/screentest"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
)

func showing(t *testing.T, picture *monitor.Picture) (*Screen, *[]nav.Move) {
	env, moves := screentest.Env(t)
	env.Live.Picture = picture
	s := New(env)
	s.Update(live.Update{})
	screentest.Draw(s, 80, 24)
	return s, moves
}

// onTrial has 1.30.3 installed, and shop shifted to it.
func onTrial() *monitor.Picture {
	p := screentest.Picture()
	p.Roles.Canary = monitor.Revision{Revision: "1-30-3", Version: "1.30.3"}
	p.ControlPlanes[0].Proxies = 4
	p.ControlPlanes = append(p.ControlPlanes, monitor.ControlPlane{
		ControlPlane: spec.ControlPlane{Name: "1-30-3", Version: "1.30.3", Role: "canary", Tags: []string{"prod-canary"}}, Proxies: 7,
	})
	p.Namespaces[1].Follows, p.Namespaces[1].Proxies = "prod-canary", proxy.Counts{screentest.NewProxy: 7}
	p.Workloads[1], p.Workloads[2] = screentest.Workload("shop", "cart", 4, screentest.NewProxy), screentest.Workload("shop", "web", 3, screentest.NewProxy)
	return p
}

func judged(row string, state event.State, outcome traffic.Outcome, errorsAfter float64) event.Event {
	return event.Event{Time: time.Now(), Type: event.Progress, Component: row, State: state, Traffic: &traffic.Verdict{
		Outcome: outcome, Figures: []traffic.Figures{{
			Side: traffic.Received, Before: traffic.Measure{PerSecond: 96, ErrorPercent: 0.1, Percentile90: 25},
			After: traffic.Measure{PerSecond: 95, ErrorPercent: errorsAfter, Percentile90: 25},
		}},
	}}
}

func TestFrames(t *testing.T) {
	screentest.Golden(t, func(t *testing.T, frames screentest.Frames) {
		s, _ := showing(t, screentest.Picture())
		frames.Take(t, "start", s)

		s, _ = showing(t, onTrial())
		emit := s.env.Run.Begin(&ops.Change{Intent: ops.Upgrade("1.30.3", ops.Flags{}), Title: "Upgrade Istio to 1.30.3", Plan: &plan.Plan{}}, func() {})
		emit(judged("shop/deploy/web", event.Done, traffic.Passed, 0.1))
		emit(judged("shop/deploy/cart", event.Running, traffic.Judging, 24))
		s.Update(nav.Tick{})
		assert.Regexp(t, `shop .* 0.1 → 24% .*cart: judging`, screentest.Draw(s, 120, 36), "the figures are live")

		failure := judged("shop/deploy/cart", event.Failed, traffic.Failed, 31)
		failure.Traffic.Reason = "118 of 380 requests failed"
		failure.Problems = problem.List{{Object: "Deployment shop/cart", Cause: "is ready, but 118 of 380 requests failed"}}
		emit(failure)
		for _, rate := range []float64{400, 412, 380, 420} {
			s.traffic.Record(t.Context(), map[string]monitor.Flow{"shop": {Measure: traffic.Measure{PerSecond: rate}}}, nil)
		}
		s.Update(nav.Tick{})
		frames.Take(t, "caught", s)
	})
}

func TestTheStageFollowsTheCluster(t *testing.T) {
	promoted := onTrial()
	promoted.Roles = monitor.Roles{Stable: promoted.Roles.Canary, OldStable: promoted.Roles.Stable}
	allShifted := onTrial()
	allShifted.Namespaces = allShifted.Namespaces[1:]
	cutShort := onTrial()
	cutShort.Step = &monitor.Step{Command: spec.CanaryPromote}

	stages := map[stage][]*monitor.Picture{check: {screentest.Picture()}, shift: {onTrial()}, promote: {allShifted, cutShort}, retire: {promoted}}
	for want, pictures := range stages {
		for _, picture := range pictures {
			s, _ := showing(t, picture)
			from, to := s.journey()
			assert.Equal(t, want, s.stage())
			assert.Equal(t, "1.29.6 1.30.3", from+" "+to)
		}
	}
}

func TestThePaceTheGateAndWhatIsLeftOutGoIntoTheFlags(t *testing.T) {
	s, moves := showing(t, onTrial())
	screentest.Press(s, "space", "enter")
	screentest.Draw(s, 80, 24)
	screentest.Press(s, "space", "left")
	assert.Contains(t, screentest.Draw(s, 80, 24), "[Pace]")

	screentest.Press(s, "enter")
	require.Len(t, *moves, 1)
	prompt := (*moves)[0].(nav.Ask)
	answer := func(words ...string) (over bool) {
		for _, word := range words {
			over, _ = prompt.Key(screentest.Keys(word)[0])
		}
		return over
	}
	assert.False(t, answer("0", "enter"))
	assert.True(t, answer("ctrl+u", "5", "enter"))
	screentest.Press(s, "down", "down", "enter")

	assert.Equal(t, ops.Flags{BatchSize: 5, Gate: spec.ByReadiness, LeaveOut: []string{"payments/deploy/ledger"}}, s.flags)
	assert.Equal(t, []string{"payments"}, s.toShift())
}

func TestAStepThatWasCutShortIsFinishedWithItsOwnFlags(t *testing.T) {
	recorded := ops.Flags{Retire: true, AllowDowntime: true, BatchSize: 7, Gate: spec.ByReadiness, LeaveOut: []string{"shop/deploy/cart"}}
	s, _ := showing(t, onTrial())
	s.flags.BatchSize = 2

	picture := s.env.Live.Picture
	picture.Step = &monitor.Step{Command: spec.Upgrade, Args: []string{"1.30.3"}, Flags: recorded, Resume: "upgrade 1.30.3 --retire"}
	s.Update(live.Update{})
	assert.Equal(t, recorded, s.flagsFor(spec.Upgrade))
	assert.False(t, s.flagsFor(spec.CanaryRollback).Retire)
	assert.Regexp(t, `(?s)press A to finish.*7 at a time`, screentest.Draw(s, 120, 36))

	s.switchGate()
	s.Update(live.Update{})
	assert.Equal(t, spec.ByTraffic, s.flagsFor(spec.Upgrade).Gate, "the user can still change them")

	picture.Step = nil
	s.Update(live.Update{})
	assert.Equal(t, ops.Flags{BatchSize: 2}, s.flagsFor(spec.Upgrade))
}

func TestAStartThatWasCutShortKeepsItsVersion(t *testing.T) {
	p := screentest.Picture()
	p.Step = &monitor.Step{Command: spec.CanaryStart, Args: []string{"1.30.1"}}
	s, _ := showing(t, p)
	screentest.Press(s, "I")
	assert.Equal(t, "canary start 1.30.1", s.planning)
}

func TestLinkerdIsUpgradedInOneGo(t *testing.T) {
	p := screentest.Picture()
	p.Mesh, p.MeshTitle, p.Newer = spec.Linkerd, "Linkerd", nil
	p.Roles.Stable = monitor.Revision{Revision: "edge-26.6.3", Version: "2026.6.3"}
	p.ControlPlanes[0].Name, p.ControlPlanes[0].Version = "edge-26.6.3", "2026.6.3"
	p.Namespaces[1].Proxies = proxy.Counts{{Kind: proxy.Sidecar, Version: "edge-26.6.3"}: 3, {Kind: proxy.Sidecar, Version: "edge-25.10.7"}: 4}
	p.Step = &monitor.Step{Command: spec.Upgrade, Resume: "upgrade 2026.6.3", From: "2025.10.7", To: "2026.6.3"}

	s, _ := showing(t, p)
	drawn := screentest.Draw(s, 120, 36)
	assert.Regexp(t, `(?s)Linkerd 2025.10.7 → 2026.6.3.*press A to finish.*shop +3/7`, drawn)
	assert.NotRegexp(t, `promote|install it`, drawn)
}

func TestAVerdictThatNoLongerHoldsIsNotShown(t *testing.T) {
	s, _ := showing(t, onTrial())
	emit := s.env.Run.Begin(&ops.Change{Intent: ops.CanaryShift([]string{"shop"}, ops.Flags{}), Plan: &plan.Plan{}}, func() {})
	emit(judged("shop/deploy/cart", event.Stopped, traffic.Passed, 0.1))
	emit(judged("shop/deploy/web", event.Done, traffic.Passed, 0.1))
	s.Update(nav.Tick{})
	assert.Equal(t, "stopped before its verdict", s.standingOf(s.env.Live.Picture.Workloads[1]).says)

	// A run that takes up another only judges what that one restarted, so the row has no start.
	row := s.verdicts["shop/deploy/web"]
	row.Began = time.Time{}
	s.verdicts["shop/deploy/web"] = row
	assert.Equal(t, rolledBack, s.standingOf(screentest.Picture().Workloads[2]).says)
}

func TestProxiesThatAnUpgradeLeftBehindAreCounted(t *testing.T) {
	p := screentest.Picture()
	p.Mesh, p.Newer = spec.Linkerd, nil
	p.Namespaces[1].Stale = 3
	p.Namespaces[1].Proxies = proxy.Counts{{Kind: proxy.Sidecar, Version: "1.29.6"}: 4, {Kind: proxy.Sidecar, Version: "1.28.10"}: 3}

	s, _ := showing(t, p)
	assert.Regexp(t, `(?s)3 pods .*ON 1.29.6.*shop +4/7`, screentest.Draw(s, 120, 36))
}

func TestAWorkloadThatAnEarlierRunLeftUnprovenIsMarked(t *testing.T) {
	p := onTrial()
	p.Workloads[1].AwaitsVerdict = true
	s, _ := showing(t, p)
	s.flags.LeaveOut = []string{"shop/deploy/cart"}
	assert.Regexp(t, `shop .*! cart: its batch has not passed`, screentest.Draw(s, 120, 36))
}

func TestAFilterThatHidesEveryNamespaceLeavesNothingToShift(t *testing.T) {
	s, _ := showing(t, onTrial())
	screentest.Press(s, "/", "z", "z", "enter")
	drawn := screentest.Draw(s, 80, 24)
	assert.Contains(t, drawn, "No namespace is under the cursor.")
	assert.NotContains(t, drawn, "s shift")
	assert.Empty(t, s.toShift())
}
