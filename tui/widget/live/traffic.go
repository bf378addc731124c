package live

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"meshup/engine/restart"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/theme"
)

const (
	// meterPace is the time between two readings of the traffic.
	meterPace = time.Second
	// keptRates is how many of them a sparkline can show.
	keptRates = 30
	// mostMissed is how many readings a figure outlasts.
	mostMissed = 2
)

// Series is the traffic of a namespace or a workload, with its recent requests a second.
type Series struct {
	monitor.Flow
	Rates []float64
	// missed counts the readings since its last. There are always some while a workload's pods are replaced.
	missed int
}

// Rate writes the requests a second. A plus says that not every workload was read.
func (s Series) Rate() string {
	switch {
	case s.Rates == nil:
		return theme.Dim.Render("…")
	case s.Incomplete:
		return theme.Rate(s.PerSecond) + "+"
	}
	return theme.Rate(s.PerSecond)
}

// Traffic reads the proxies' counters while a screen wants them. It is ready when zero.
type Traffic struct {
	stop   context.CancelFunc
	from   *monitor.Monitor
	wanted atomic.Pointer[[]restart.Workload]

	mu     sync.Mutex
	series map[string]Series
	err    error
}

// Want reads the workloads of some namespaces from now on, the first of them first.
func (t *Traffic) Want(ctx context.Context, view View, namespaces []string) {
	byNamespace := map[string][]restart.Workload{}
	for _, w := range view.Picture.Workloads {
		if w.Pods > 0 && w.Rollable() && slices.Contains(namespaces, w.Namespace) {
			byNamespace[w.Namespace] = append(byNamespace[w.Namespace], w)
		}
	}
	var workloads []restart.Workload
	for _, namespace := range namespaces {
		workloads = append(workloads, byNamespace[namespace]...)
		delete(byNamespace, namespace)
	}
	t.wanted.Store(&workloads)

	if t.from != view.Monitor {
		t.Stop()
		ctx, t.stop = context.WithCancel(ctx)
		t.from = view.Monitor
		go t.read(ctx, view.Monitor)
	}
}

// Stop ends the port forwards, and forgets the figures.
func (t *Traffic) Stop() {
	if t.from == nil {
		return
	}
	t.stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.from, t.series, t.err = nil, nil, nil
}

// Of returns the traffic of a namespace, or of a workload by its Row.
func (t *Traffic) Of(name string) Series {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.series[name]
}

// Notice says why nothing could be read, or is "".
func (t *Traffic) Notice() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil || len(t.series) > 0 {
		return ""
	}
	return theme.Warn.Render("! The traffic cannot be read: " + t.err.Error())
}

func (t *Traffic) read(ctx context.Context, from *monitor.Monitor) {
	meter, err := from.Meter(ctx)
	if err != nil {
		t.Record(ctx, nil, err)
		return
	}
	for ctx.Err() == nil {
		flows, err := meter.Read(ctx, *t.wanted.Load())
		t.Record(ctx, flows, err)
		select {
		case <-ctx.Done():
		case <-time.After(meterPace):
		}
	}
}

// Record takes in one reading, unless ctx has ended.
func (t *Traffic) Record(ctx context.Context, flows map[string]monitor.Flow, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	series := map[string]Series{}
	for name, last := range t.series {
		last.missed++
		if last.missed <= mostMissed {
			series[name] = last
		}
	}
	for name, flow := range flows {
		rates := t.series[name].Rates
		series[name] = Series{Flow: flow, Rates: append(slices.Clone(rates[max(len(rates)-keptRates, 0):]), flow.PerSecond)}
	}
	t.series, t.err = series, err
}
