// Package traffic has simulated pods answer port forwards, and their proxies count simulated requests.
package traffic

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/sandbox/internal/cluster"
)

// Load is the traffic of some pods. Package sandbox documents its fields.
type Load struct {
	Match          func(*corev1.Pod) bool
	PerSecond      float64
	ErrorShare     float64
	Latency        time.Duration
	RejectedConfig string
}

// usualLatency is that of a load which names none.
const usualLatency = 8 * time.Millisecond

// Simulation holds the loads in force, and what each pod has counted.
type Simulation struct {
	cluster *cluster.Cluster

	mu     sync.Mutex
	loads  []*activeLoad
	counts map[types.UID]*counts
}

type activeLoad struct {
	Load
	since time.Time
}

// counts are fractions, so that any rate adds up. Pages show them rounded down.
type counts struct {
	at         time.Time
	ok, failed float64
	// byLatency holds the requests by how many milliseconds they took.
	byLatency map[float64]float64
}

// New returns a simulation in which no pod has traffic.
func New(c *cluster.Cluster) *Simulation {
	return &Simulation{cluster: c, counts: map[types.UID]*counts{}}
}

// Add puts a load in force, over the earlier ones, until stop is called.
func (s *Simulation) Add(load Load) (stop func()) {
	active := &activeLoad{Load: load, since: time.Now()}
	s.change(func() { s.loads = append(s.loads, active) })
	return func() {
		s.change(func() { s.loads = slices.DeleteFunc(s.loads, func(other *activeLoad) bool { return other == active }) })
	}
}

// change first has every pod count its traffic under the loads that were in force so far.
func (s *Simulation) change(edit func()) {
	for _, pod := range s.cluster.Pods.List() {
		s.countsOf(pod)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *Simulation) loadOf(pod *corev1.Pod) activeLoad {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, load := range slices.Backward(s.loads) {
		if load.Match == nil || load.Match(pod) {
			return *load
		}
	}
	return activeLoad{}
}

// countsOf brings a pod's counts up to now, and returns a copy.
func (s *Simulation) countsOf(pod *corev1.Pod) counts {
	load := s.loadOf(pod)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.counts[pod.UID]
	if c == nil {
		c = &counts{at: pod.CreationTimestamp.Time, byLatency: map[float64]float64{}}
		s.counts[pod.UID] = c
	}

	now := time.Now()
	requests := load.PerSecond * min(now.Sub(c.at), now.Sub(load.since)).Seconds()
	c.at = now
	c.ok = c.ok + requests*(1-load.ErrorShare)
	c.failed = c.failed + requests*load.ErrorShare
	c.byLatency[float64(cmp.Or(load.Latency, usualLatency).Milliseconds())] += requests
	return counts{ok: math.Floor(c.ok), failed: math.Floor(c.failed), byLatency: maps.Clone(c.byLatency)}
}

// within counts the requests that took no longer than a bound.
func (c counts) within(bound float64) (requests float64) {
	for latency, n := range c.byLatency {
		if latency <= bound {
			requests += n
		}
	}
	return math.Floor(requests)
}
