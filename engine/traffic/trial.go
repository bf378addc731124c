package traffic

import (
	"fmt"
	"time"
)

const (
	// sure is how many standard deviations fail a workload. It is high since one false alarm undoes a whole
	// upgrade, and since the same counts are looked at again every second.
	sure = 3.7
	// suspect is how many keep a workload under watch past its window, for up to longest windows.
	suspect = 1.5
	longest = 4
	// A workload passes early once a rise of clearRise beyond the limit is ruled out, by ruledOut deviations.
	clearRise = 0.04
	ruledOut  = 3
	// lasting is in how many polls errors must be up for an early failure, so that one blip is watched and not judged.
	lasting = 3
	// slowShare more of the requests must be too slow for the 90th percentile to be so.
	slowShare = 0.1
)

// Trial judges polls of the new pods against a baseline.
type Trial struct {
	Limits
	differences
	baseline Baseline
	// total is all that counts. watched was counted between polls, and late in the second half of the window.
	total, watched, late Reading
	worsePolls           map[Side]int
	elapsed              time.Duration
	polled               bool
	// fromNow leaves out what a pod had counted before it was first read.
	fromNow bool
}

// NewTrial returns one that has seen nothing yet.
func NewTrial(limits Limits, baseline Baseline) *Trial {
	return &Trial{Limits: limits, baseline: baseline, total: Reading{}, watched: Reading{}, late: Reading{}, worsePolls: map[Side]int{}}
}

// NewRetrial returns one for pods that an earlier run has left. They may be days old and mended since, so only their present counts.
func NewRetrial(limits Limits, baseline Baseline) *Trial {
	trial := NewTrial(limits, baseline)
	trial.fromNow = true
	return trial
}

// Next returns the trial that follows this one in a soak. It counts from this one's last poll:
// over the pods' whole life, new errors would be lost among the earlier successes.
func (t *Trial) Next() *Trial {
	next := NewTrial(t.Limits, t.baseline)
	next.differences, next.fromNow = t.differences, t.fromNow
	return next
}

// Baseline is what the trial compares with.
func (t *Trial) Baseline() Baseline { return t.baseline }

// Add takes in a poll, made so long after the trial began.
func (t *Trial) Add(elapsed time.Duration, poll Poll) {
	counted, fresh := t.next(poll)
	t.elapsed = elapsed
	t.total.add(counted, 1)
	if !t.fromNow {
		// A pod receives requests only once it is ready, so all of those count. What it sent while it started does not.
		for _, sample := range fresh {
			t.total.Count(Received, sample.Reading[Received].Total, sample.Reading[Received].Failed)
		}
	}
	if !t.polled {
		t.polled = true
		return // whatever the first poll found was counted before the watching began
	}

	t.watched.add(counted, 1)
	if elapsed > t.Window/2 {
		t.late.add(counted, 1)
	}
	for side, before := range t.baseline.Sides {
		if counted[side].errors().value() > before.Errors.value()+t.margin() {
			t.worsePolls[side]++
		}
	}
}

func (t *Trial) margin() float64 { return t.ErrorPoints / 100 }

// Verdict is Judging until the polls so far decide it.
func (t *Trial) Verdict() Verdict {
	switch {
	case t.baseline.Unreadable != "":
		return Verdict{Outcome: NotJudged, Reason: "its counters could not be read: " + t.baseline.Unreadable}
	case len(t.baseline.Sides) == 0:
		return Verdict{Outcome: NotJudged, Reason: "it has too little traffic"}
	}

	verdict := Verdict{Outcome: Passed}
	for _, side := range sides {
		before, judged := t.baseline.Sides[side]
		if !judged {
			continue
		}
		verdict.Figures = append(verdict.Figures, t.figures(side, before))
		outcome, reason := t.judge(side, before)
		counts := outcome == Failed || t.decides(side)
		if counts && outcome.outweighs(verdict.Outcome) {
			verdict.Outcome, verdict.Reason = outcome, reason
		}
	}
	return verdict
}

// decides is false of connections where there are requests to go by: new pods open too few to pass on.
func (t *Trial) decides(side Side) bool {
	_, receives := t.baseline.Sides[Received]
	_, sends := t.baseline.Sides[Sent]
	return side.countsRequests() || !receives && !sends
}

func (t *Trial) judge(side Side, before Before) (Outcome, string) {
	errors := t.total[side].errors()
	excess := errors.excess(before.Errors, t.margin())
	slowExcess := t.late[side].slowerThan(t.slowFrom(before.Percentile90)).excess(before.Slow, slowShare)
	looksWorse := excess >= suspect || slowExcess >= suspect
	windowOver := t.elapsed >= t.Window
	timeIsUp := t.elapsed >= longest*t.Window

	switch {
	case excess >= sure && (t.worsePolls[side] >= lasting || timeIsUp):
		return Failed, fmt.Sprintf("errors among %s rose from %s to %s", side, percent(before.Errors), percent(errors))
	case windowOver && t.stopped(side, before):
		return Failed, fmt.Sprintf("it had %.0f %s a second, and now has none", before.PerSecond, side)
	case windowOver && slowExcess >= sure:
		return Failed, t.slowdown(side, before)
	case t.isClearlyWell(side, before):
		return Passed, ""
	case !windowOver, looksWorse && !timeIsUp:
		return Judging, ""
	case excess >= suspect:
		return NotJudged, fmt.Sprintf("errors among %s went from %s to %s, which may be chance", side, percent(before.Errors), percent(errors))
	case slowExcess >= suspect:
		return NotJudged, t.slowdown(side, before) + ", which may be chance"
	case errors.Of < fewest/2:
		return NotJudged, fmt.Sprintf("it had too few %s after its restart", side)
	}
	return Passed, ""
}

func (t *Trial) slowdown(side Side, before Before) string {
	return fmt.Sprintf("nine in ten %s took up to %g ms, and now %s", side, before.Percentile90, upTo(t.late[side].percentile90()))
}

func (t *Trial) stopped(side Side, before Before) bool {
	return side == t.mainSide() && before.Steady && t.watched[side].Total == 0
}

// mainSide is what a workload receives or, for a gateway or a pure client, what it sends. With no requests, as for ztunnel, it is its connections.
func (t *Trial) mainSide() Side {
	for _, side := range sides {
		if _, judged := t.baseline.Sides[side]; judged {
			return side
		}
	}
	return ""
}

// isClearlyWell allows a pass before the window is over. Latency alone never fails early: a new pod may only be warming up.
func (t *Trial) isClearlyWell(side Side, before Before) bool {
	errors := t.total[side].errors()
	withinLimit := errors.value() <= before.Errors.value()+t.margin()
	noClearRise := errors.excess(before.Errors, t.margin()+clearRise) <= -ruledOut
	slow := t.watched[side].slowerThan(t.slowFrom(before.Percentile90))
	quick := before.Percentile90 == 0 || slow.value() <= before.Slow.value()+slowShare
	return t.elapsed >= t.Window/6 && t.watched[side].Total >= fewest && withinLimit && noClearRise && quick
}

func (t *Trial) figures(side Side, before Before) Figures {
	after := Measure{Count: int64(t.total[side].Total), ErrorPercent: 100 * t.total[side].errors().value(), Percentile90: t.watched[side].percentile90()}
	if t.elapsed > 0 {
		after.PerSecond = t.watched[side].Total / t.elapsed.Seconds()
	}
	return Figures{
		Side: side, After: after,
		Before: Measure{
			Count:        int64(before.Errors.Of),
			PerSecond:    before.PerSecond,
			ErrorPercent: 100 * before.Errors.value(),
			Percentile90: before.Percentile90,
		},
	}
}

func percent(s share) string { return fmt.Sprintf("%.1f%%", 100*s.value()) }

func upTo(percentile90 float64) string {
	if percentile90 == 0 {
		return "longer than the proxy measures"
	}
	return fmt.Sprintf("up to %g ms", percentile90)
}
