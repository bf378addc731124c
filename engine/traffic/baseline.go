package traffic

import (
	"math"
	"slices"
	"time"
)

// Baseline is how a workload did before its restart. It is stored until the workload has passed, so that a second run judges by the same.
type Baseline struct {
	// Sides holds only those with enough traffic to judge.
	Sides map[Side]Before `json:"sides,omitempty"`
	// Unreadable says why the counters could not be read, if they could not.
	Unreadable string `json:"unreadable,omitempty"`
	// RejectedConfig is true when the old proxies rejected their configuration too.
	RejectedConfig bool `json:"rejectedConfig,omitempty"`
}

// Before is one side of a baseline.
type Before struct {
	PerSecond float64 `json:"perSecond"`
	Errors    share   `json:"errors"`
	// Percentile90 is in milliseconds, or 0. Slow are the requests that the limits would call too slow beside it.
	Percentile90 float64 `json:"percentile90,omitempty"`
	Slow         share   `json:"slow,omitzero"`
	// Steady is true when traffic never paused, so that its absence would mean something.
	Steady bool `json:"steady,omitempty"`
}

const (
	// enoughForBaseline is how many requests are enough for a baseline.
	enoughForBaseline = 300
	// historyWeight is how many requests the pods' earlier life may count for, when it agrees with the present.
	historyWeight = 2000
	// The two agree unless they are apart by disagreement standard deviations. From doubt on, a baseline takes a whole window to find out.
	disagreement = 3
	doubt        = 1.5
	// neverByChance is how many requests a poll must be expected to find for finding none to be a pause.
	neverByChance = 8
)

// BaselineBuilder gathers a baseline from polls of the old pods.
type BaselineBuilder struct {
	Limits
	differences
	// history is what the pods had counted when they were first read, and historyRate that by the second.
	history, historyRate, recent Reading
	began, elapsed               time.Duration
	intervals                    int
	paused                       map[Side]bool
	// uneven is true for a side on which some pod had never had traffic.
	uneven map[Side]bool
}

// NewBaselineBuilder returns one that has seen nothing yet.
func NewBaselineBuilder(limits Limits) *BaselineBuilder {
	return &BaselineBuilder{Limits: limits, history: Reading{}, historyRate: Reading{}, recent: Reading{}, paused: map[Side]bool{}, uneven: map[Side]bool{}}
}

// Add takes in a poll, made at a time on any one clock.
func (b *BaselineBuilder) Add(at time.Duration, poll Poll) {
	first := len(b.last) == 0
	counted, fresh := b.next(poll)
	for _, sample := range fresh {
		b.history.add(sample.Reading, 1)
		b.historyRate.add(sample.Reading, 1/max(1, sample.Age.Seconds()))
		for _, side := range sides {
			b.uneven[side] = b.uneven[side] || sample.Reading[side].Total == 0
		}
	}
	if first {
		b.began = at
		return
	}

	b.elapsed, b.intervals = at-b.began, b.intervals+1
	b.recent.add(counted, 1)
	for _, side := range sides {
		silent := counted[side].Total == 0 && b.perSecond(side)*b.Interval().Seconds() > neverByChance
		b.paused[side] = b.paused[side] || silent
	}
}

func (b *BaselineBuilder) perSecond(side Side) float64 {
	if b.elapsed == 0 {
		return 0
	}
	return b.recent[side].Total / b.elapsed.Seconds()
}

// Idle reports whether the pods have never had any traffic.
func (b *BaselineBuilder) Idle() bool {
	return !slices.ContainsFunc(sides, func(side Side) bool { return b.history[side].Total+b.recent[side].Total > 0 })
}

// Busy reports whether the pods have had enough traffic to be judged, lately or over their life.
func (b *BaselineBuilder) Busy() bool {
	return slices.ContainsFunc(sides, func(side Side) bool { return b.enough(max(b.perSecond(side), b.historyRate[side].Total)) })
}

// Enough reports whether more polls would not be worth waiting for.
func (b *BaselineBuilder) Enough() bool {
	plenty := slices.ContainsFunc(sides, func(side Side) bool { return b.recent[side].Total >= enoughForBaseline })
	inDoubt := slices.ContainsFunc(sides, func(side Side) bool {
		apart := math.Abs(b.recent[side].errors().excess(b.history[side].errors(), 0))
		return apart > doubt && b.recent[side].Total < historyWeight
	})
	switch {
	case b.Idle():
		return true
	case b.intervals < 2:
		return false
	case !b.Busy():
		return true
	case inDoubt:
		return b.elapsed >= b.Window
	}
	return plenty || b.elapsed >= b.Window/2
}

// Baseline sums up what was seen. sampled says that the workload has more pods than were read.
func (b *BaselineBuilder) Baseline(sampled bool) Baseline {
	baseline := Baseline{Sides: map[Side]Before{}}
	for _, side := range sides {
		if !b.enough(b.perSecond(side)) {
			continue
		}
		recent, history := b.recent[side], b.history[side]
		before := Before{PerSecond: b.perSecond(side), Errors: withHistory(recent.errors(), history.errors()), Percentile90: recent.percentile90()}
		if before.Percentile90 > 0 {
			before.Slow = recent.slowerThan(b.slowFrom(before.Percentile90))
		}
		// Where only some pods get traffic, as with a leader, the sample of new pods may miss them.
		reachesSample := !sampled || !b.uneven[side]
		before.Steady = !b.paused[side] && reachesSample && b.enough(b.historyRate[side].Total)
		baseline.Sides[side] = before
	}
	return baseline
}

// withHistory sharpens a few seconds' share with that of the pods' whole life, unless the two disagree.
func withHistory(recent, history share) share {
	if history.Of == 0 || math.Abs(recent.excess(history, 0)) > disagreement {
		return recent
	}
	weight := min(history.Of, historyWeight)
	return share{recent.Some + history.value()*weight, recent.Of + weight}
}
