package restart

import (
	"cmp"
	"slices"
	"time"
)

// DefaultBatchSize keeps the damage of a bad proxy small without making a large cluster take days.
const DefaultBatchSize = 3

// Pace is how fast restarts go.
type Pace struct {
	// BatchSize is how many workloads roll at once. Zero means DefaultBatchSize.
	BatchSize int
	// Soak is how long a batch must stay healthy before the next begins.
	Soak time.Duration
}

// Batches puts the workloads that are not left alone in order: those that are
// rolling already, the control plane, the applications, and then each gateway.
func (p Pace) Batches(workloads []Workload) [][]Workload {
	var rolling, controlPlane, applications, gateways []Workload
	for _, w := range slices.SortedFunc(slices.Values(workloads), ByRow) {
		switch {
		case w.Skip != "":
		case w.RollsUnasked():
			rolling = append(rolling, w)
		case w.ControlPlane:
			controlPlane = append(controlPlane, w)
		case w.Gateway:
			gateways = append(gateways, w)
		default:
			applications = append(applications, w)
		}
	}

	size := cmp.Or(p.BatchSize, DefaultBatchSize)
	return slices.Concat(fill(rolling, len(rolling)), fill(controlPlane, size), fill(applications, size), fill(gateways, 1))
}

// fill puts each workload in the first batch that has room. Two that draw on one disruption budget never share a batch.
func fill(workloads []Workload, size int) (batches [][]Workload) {
	for _, w := range workloads {
		at := slices.IndexFunc(batches, func(batch []Workload) bool {
			return len(batch) < size && !slices.ContainsFunc(batch, w.sharesBudget)
		})
		if at < 0 {
			batches = append(batches, []Workload{w})
		} else {
			batches[at] = append(batches[at], w)
		}
	}
	return batches
}

func (w Workload) sharesBudget(other Workload) bool {
	return w.Namespace == other.Namespace && slices.ContainsFunc(w.Budgets, func(name string) bool { return slices.Contains(other.Budgets, name) })
}
