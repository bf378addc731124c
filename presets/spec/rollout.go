package spec

import (
	"time"

	"k8s.io/utils/ptr"

	"meshup/engine/restart"
	"meshup/engine/traffic"
)

// Rollout is the `rollout` block: how restarts go.
type Rollout struct {
	Waves     [][]string    `yaml:"waves,omitempty" doc:"Lists of namespaces that meshup upgrade moves in order. The rest follow, gateways last. By default a small namespace with traffic goes first."`
	BatchSize *int          `yaml:"batchSize,omitempty" doc:"How many workloads restart at once. By default 3."`
	Soak      time.Duration `yaml:"soak,omitempty" doc:"How long a batch must stay healthy before the next, such as 2m."`
	Gate      Gate          `yaml:"gate,omitempty" doc:"What a restarted workload must pass."`
}

// Size is the number of workloads in a batch.
func (r Rollout) Size() int { return ptr.Deref(r.BatchSize, restart.DefaultBatchSize) }

// Gate is the `rollout.gate` block.
type Gate struct {
	Window             *time.Duration `yaml:"window,omitempty" doc:"How long a workload's traffic is watched, at most, unless it looks worse. By default 30s."`
	MaxErrorIncrease   *float64       `yaml:"maxErrorIncrease,omitempty" doc:"The rise allowed in the share of errors, in percentage points. By default 1."`
	MaxLatencyIncrease *float64       `yaml:"maxLatencyIncrease,omitempty" doc:"The rise allowed in the 90th percentile of latency, in per cent. By default 50."`
	Command            []string       `yaml:"command,omitempty" doc:"Your own check, run after each batch with no shell, in this file's folder. It passes by exiting 0."`
}

// Limits are the gate's, with the defaults for what the block leaves out.
func (g Gate) Limits() traffic.Limits {
	limits := traffic.DefaultLimits
	limits.Window = ptr.Deref(g.Window, limits.Window)
	limits.ErrorPoints = ptr.Deref(g.MaxErrorIncrease, limits.ErrorPoints)
	limits.LatencyPercent = ptr.Deref(g.MaxLatencyIncrease, limits.LatencyPercent)
	return limits
}

// GateKind says what judges a restart.
type GateKind string

// The kinds of gate. The default is ByTraffic.
const (
	ByTraffic   GateKind = "traffic"
	ByReadiness GateKind = "readiness"
)
