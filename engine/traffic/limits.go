package traffic

import (
	"time"
)

// Limits say how much worse a workload may get.
type Limits struct {
	// Window is how long a workload is watched, at most, unless it looks worse.
	Window time.Duration
	// ErrorPoints is the rise allowed in the share of errors, in percentage points.
	ErrorPoints float64
	// LatencyPercent is the rise allowed in the time within which nine requests in ten end.
	LatencyPercent float64
}

// DefaultLimits are those of a config that names none.
var DefaultLimits = Limits{Window: 30 * time.Second, ErrorPoints: 1, LatencyPercent: 50}

// Interval is the time between two polls.
func (l Limits) Interval() time.Duration { return min(time.Second, l.Window/10) }

// fewest is how many requests a window must hold for a side to be judged at all.
const fewest = 30

func (l Limits) enough(perSecond float64) bool { return perSecond*l.Window.Seconds() >= fewest }

// leastSlowdown keeps a rise from 1 to 2 ms, which no caller would notice, from failing an upgrade.
const leastSlowdown = 10

// slowFrom is the latency, in milliseconds, beyond which a request is too slow beside an earlier 90th percentile.
func (l Limits) slowFrom(percentile90 float64) float64 {
	return max(percentile90*(1+l.LatencyPercent/100), percentile90+leastSlowdown)
}
