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
	// surveyed is how many requests are enough for a baseline.
	surveyed = 300
	// historyWeight is how many requests the pods' earlier life may count for, when it agrees with the present.
	historyWeight = 2000
	// The two agree unless they are apart by disagreement standard deviations. From doubt on, a survey takes a whole window to find out.
	disagreement = 3
	doubt        = 1.5
	// neverByChance is how many requests a poll must be expected to find for finding none to be a pause.
	neverByChance = 8
)

// Survey gathers a baseline from polls of the old pods.
type Survey struct {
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

// NewSurvey returns one that has seen nothing yet.
func NewSurvey(limits Limits) *Survey {
	return &Survey{Limits: limits, history: Reading{}, historyRate: Reading{}, recent: Reading{}, paused: map[Side]bool{}, uneven: map[Side]bool{}}
}

// Add takes in a poll, made at a time on any one clock.
func (s *Survey) Add(at time.Duration, poll Poll) {
	first := len(s.last) == 0
	counted, fresh := s.next(poll)
	for _, sample := range fresh {
		s.history.add(sample.Reading, 1)
		s.historyRate.add(sample.Reading, 1/max(1, sample.Age.Seconds()))
		for _, side := range sides {
			s.uneven[side] = s.uneven[side] || sample.Reading[side].Total == 0
		}
	}
	if first {
		s.began = at
		return
	}

	s.elapsed, s.intervals = at-s.began, s.intervals+1
	s.recent.add(counted, 1)
	for _, side := range sides {
		silent := counted[side].Total == 0 && s.perSecond(side)*s.Interval().Seconds() > neverByChance
		s.paused[side] = s.paused[side] || silent
	}
}

func (s *Survey) perSecond(side Side) float64 {
	if s.elapsed == 0 {
		return 0
	}
	return s.recent[side].Total / s.elapsed.Seconds()
}

// Idle reports whether the pods have never had any traffic.
func (s *Survey) Idle() bool {
	return !slices.ContainsFunc(sides, func(side Side) bool { return s.history[side].Total+s.recent[side].Total > 0 })
}

// Busy reports whether the pods have had enough traffic to be judged, lately or over their life.
func (s *Survey) Busy() bool {
	return slices.ContainsFunc(sides, func(side Side) bool { return s.enough(max(s.perSecond(side), s.historyRate[side].Total)) })
}

// Enough reports whether more polls would not be worth waiting for.
func (s *Survey) Enough() bool {
	plenty := slices.ContainsFunc(sides, func(side Side) bool { return s.recent[side].Total >= surveyed })
	inDoubt := slices.ContainsFunc(sides, func(side Side) bool {
		apart := math.Abs(s.recent[side].errors().excess(s.history[side].errors(), 0))
		return apart > doubt && s.recent[side].Total < historyWeight
	})
	switch {
	case s.Idle():
		return true
	case s.intervals < 2:
		return false
	case !s.Busy():
		return true
	case inDoubt:
		return s.elapsed >= s.Window
	}
	return plenty || s.elapsed >= s.Window/2
}

// Baseline sums the survey up. sampled says that the workload has more pods than were read.
func (s *Survey) Baseline(sampled bool) Baseline {
	baseline := Baseline{Sides: map[Side]Before{}}
	for _, side := range sides {
		if !s.enough(s.perSecond(side)) {
			continue
		}
		recent, history := s.recent[side], s.history[side]
		before := Before{PerSecond: s.perSecond(side), Errors: withHistory(recent.errors(), history.errors()), Percentile90: recent.percentile90()}
		if before.Percentile90 > 0 {
			before.Slow = recent.slowerThan(s.slowFrom(before.Percentile90))
		}
		// Where only some pods get traffic, as with a leader, the sample of new pods may miss them.
		reachesSample := !sampled || !s.uneven[side]
		before.Steady = !s.paused[side] && reachesSample && s.enough(s.historyRate[side].Total)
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
