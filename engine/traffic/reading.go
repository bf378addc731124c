// Package traffic judges a restart by the counters of the workload's own proxies, before and after.
// It does no I/O: package gate feeds it.
package traffic

import (
	"maps"
	"math"
	"slices"
	"time"
)

// Side is one way in which a workload takes part in traffic. Each is judged on its own, since two proxies count every request.
type Side string

// The sides.
const (
	Received Side = "requests received"
	Sent     Side = "requests sent"
	Accepted Side = "connections accepted"
	Opened   Side = "connections opened"
)

var sides = []Side{Received, Sent, Accepted, Opened}

func (s Side) countsRequests() bool { return s == Received || s == Sent }

// Tally is what was counted on one side.
type Tally struct {
	Total, Failed float64
	// Within holds, by a bound in milliseconds, how many requests took no longer. The last bound is infinite.
	Within map[float64]float64
}

// Reading is a proxy's counters, or the sum of several.
type Reading map[Side]Tally

// Count adds requests or connections, some of which failed.
func (r Reading) Count(side Side, total, failed float64) {
	tally := r[side]
	tally.Total, tally.Failed = tally.Total+total, tally.Failed+failed
	r[side] = tally
}

// Time adds one bucket of a histogram of latencies.
func (r Reading) Time(side Side, bound, requests float64) {
	tally := r[side]
	if tally.Within == nil {
		tally.Within = map[float64]float64{}
	}
	tally.Within[bound] += requests
	r[side] = tally
}

func (r Reading) add(more Reading, factor float64) {
	for side, tally := range more {
		r.Count(side, factor*tally.Total, factor*tally.Failed)
		for bound, requests := range tally.Within {
			r.Time(side, bound, factor*requests)
		}
	}
}

// since returns what was counted after an earlier reading. It is false if a counter went back:
// the proxy restarted or dropped an idle series, and what happened in between cannot be known.
func (r Reading) since(earlier Reading) (Reading, bool) {
	difference := Reading{}
	difference.add(r, 1)
	difference.add(earlier, -1)
	for _, tally := range difference {
		if tally.Total < 0 || tally.Failed < 0 || tally.timed() < 0 {
			return nil, false
		}
	}
	return difference, true
}

func (t Tally) errors() share { return share{min(t.Failed, t.Total), t.Total} }

func (t Tally) timed() float64 { return t.Within[math.Inf(1)] }

// percentile90 is the bound within which nine requests in ten ended. It is 0 when there is none that is finite.
func (t Tally) percentile90() float64 {
	for _, bound := range slices.Sorted(maps.Keys(t.Within)) {
		if t.timed() > 0 && t.Within[bound] >= 0.9*t.timed() && !math.IsInf(bound, 1) {
			return bound
		}
	}
	return 0
}

// slowerThan is the share of requests that are known to have taken longer. Nothing is guessed about the inside of a bucket.
func (t Tally) slowerThan(milliseconds float64) share {
	for _, bound := range slices.Sorted(maps.Keys(t.Within)) {
		if bound >= milliseconds {
			return share{max(0, t.timed()-t.Within[bound]), t.timed()}
		}
	}
	return share{}
}

// Sample is one pod's counters at one moment.
type Sample struct {
	Reading
	Age time.Duration
}

// Poll is the samples of a workload's pods at one moment, by each pod's identity. A pod that could not be read is left out.
type Poll map[string]Sample

// differences turns polls into what was counted between them, as pods come and go.
type differences struct{ last Poll }

// next returns what the pods counted since each was last read, and the samples of those that were never read before.
func (d *differences) next(poll Poll) (counted Reading, fresh []Sample) {
	if d.last == nil {
		d.last = Poll{}
	}
	counted = Reading{}
	for pod, sample := range poll {
		earlier, known := d.last[pod]
		if !known {
			fresh = append(fresh, sample)
		} else if difference, valid := sample.since(earlier.Reading); valid {
			counted.add(difference, 1)
		}
		d.last[pod] = sample
	}
	return counted, fresh
}
