package traffic

import (
	"time"
)

// Flow turns polls of a workload's pods into its present traffic. It is ready when zero.
type Flow struct {
	differences
	at time.Time
}

// Next returns what a number of pods counted in each second since the last poll, going by those that were read both times.
// It is false while there are none of those.
func (f *Flow) Next(at time.Time, poll Poll, pods int) (perSecond Reading, known bool) {
	counted, fresh := f.next(poll)
	elapsed, read := at.Sub(f.at), len(poll)-len(fresh)
	f.at, f.last = at, poll
	if read == 0 {
		return nil, false
	}
	perSecond = Reading{}
	perSecond.add(counted, float64(max(pods, read))/float64(read)/elapsed.Seconds())
	return perSecond, true
}

// Incoming sums up the requests that some workloads receive, from their readings by the second.
// One that receives none, as a gateway seems to, counts by those that it sends.
func Incoming(perSecond ...Reading) Measure {
	sum := Reading{}
	for _, reading := range perSecond {
		tally := reading[Received]
		if tally.Total == 0 {
			tally = reading[Sent]
		}
		sum.add(Reading{Received: tally}, 1)
	}
	all := sum[Received]
	measure := Measure{PerSecond: all.Total, Percentile90: all.percentile90()}
	if all.Total > 0 {
		measure.ErrorPercent = 100 * all.Failed / all.Total
	}
	return measure
}
