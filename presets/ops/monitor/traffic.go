package monitor

import (
	"cmp"
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/gate"
	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/traffic"
)

// MostMetered bounds the workloads that one reading covers, and with them the port forwards.
const MostMetered = 40

// Flow is the traffic of a workload or a namespace.
type Flow struct {
	traffic.Measure
	// Incomplete is true when some of a namespace's workloads were not read.
	Incomplete bool
}

// Meter reads workloads' traffic from their proxies' own counters. It is for one goroutine.
type Meter struct {
	monitor *Monitor
	gate    *gate.Gate
	gauges  map[object.Ref]*gate.Gauge
}

// Meter returns one whose port forwards end with ctx.
func (m *Monitor) Meter(ctx context.Context) (*Meter, error) {
	proxies := m.proxies()
	if proxies == nil {
		return nil, errors.New("no mesh runs here")
	}
	return &Meter{monitor: m, gate: gate.New(ctx, m.cluster, proxies.Meter(), traffic.DefaultLimits)}, nil
}

// Read returns the traffic since the last Read, by namespace and by each workload's Row. It covers the first MostMetered workloads.
// The error is why some could not be read.
func (t *Meter) Read(ctx context.Context, workloads []restart.Workload) (map[string]Flow, error) {
	covered := workloads[:min(len(workloads), MostMetered)]
	t.keepGauges(covered)
	readings, failures := make([]traffic.Reading, len(workloads)), make([]error, len(covered))
	var all sync.WaitGroup
	for i, w := range covered {
		all.Go(func() { readings[i], failures[i] = t.gauges[w.Ref].Read(ctx) })
	}
	all.Wait()

	flows, byNamespace, incomplete := map[string]Flow{}, map[string][]traffic.Reading{}, map[string]bool{}
	for i, w := range workloads {
		if readings[i] == nil {
			incomplete[w.Namespace] = true
			continue
		}
		flows[w.Row()] = Flow{Measure: traffic.Incoming(readings[i])}
		byNamespace[w.Namespace] = append(byNamespace[w.Namespace], readings[i])
	}
	for namespace, readings := range byNamespace {
		flows[namespace] = Flow{Measure: traffic.Incoming(readings...), Incomplete: incomplete[namespace]}
	}
	if failure := cmp.Or(failures...); failure != nil {
		return flows, errors.New(text.Line(failure.Error()))
	}
	return flows, nil
}

// keepGauges opens one for each of the workloads, and closes the rest.
func (t *Meter) keepGauges(workloads []restart.Workload) {
	kept := map[object.Ref]*gate.Gauge{}
	for _, w := range workloads {
		kept[w.Ref] = t.gauges[w.Ref]
		delete(t.gauges, w.Ref)
		if kept[w.Ref] == nil {
			kept[w.Ref] = t.gate.Gauge(func() []*corev1.Pod { return health.FamilyOf(t.monitor.hub, []object.Ref{w.Ref}).Pods })
		}
	}
	for _, gauge := range t.gauges {
		gauge.Close()
	}
	t.gauges = kept
}
