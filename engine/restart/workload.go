// Package restart rolls workloads in batches, each ready and on the intended
// proxy before the next begins.
package restart

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"meshup/engine/object"
)

// AtAnnotation is what a restart changes in a pod template. It is kubectl's, which operators and GitOps tools know to leave alone.
const AtAnnotation = "kubectl.kubernetes.io/restartedAt"

// DefaultBatchSize keeps the damage of a bad proxy small without making a large cluster take days.
const DefaultBatchSize = 3

// Workload is something whose pods run another proxy than a new one would get.
type Workload struct {
	object.Ref
	// From and To name the proxies. "" is none.
	From string `json:"from"`
	To   string `json:"to"`
	Pods int    `json:"pods"`
	// Gateway workloads go last, in batches of their own.
	Gateway bool `json:"gateway,omitempty"`
	// Underway is true when an earlier run restarted it, and it has yet to prove itself.
	Underway bool `json:"underway,omitempty"`
	// Down is true when it has no ready pod, for a cause that is more than time.
	Down bool `json:"-"`
	// Skip says why it cannot be restarted safely, if it cannot.
	Skip string `json:"skip,omitempty"`
}

// Row is the workload's name in events, such as shop/deploy/cart.
func (w Workload) Row() string {
	short := map[string]string{"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds"}[w.Kind]
	return w.Namespace + "/" + cmp.Or(short, strings.ToLower(w.Kind)) + "/" + w.Name
}

// Move says what the restart changes, as in "1-29-6 → 1-30-3".
func (w Workload) Move() string {
	return cmp.Or(w.From, "no proxy") + " → " + cmp.Or(w.To, "no proxy")
}

// Pace is how fast restarts go.
type Pace struct {
	// BatchSize is how many workloads roll at once. Zero means DefaultBatchSize.
	BatchSize int
	// Soak is how long a batch must stay healthy before the next begins.
	Soak time.Duration
}

// Batches puts workloads in order: those under way, the rest, then gateways.
func (p Pace) Batches(workloads []Workload) (batches [][]Workload) {
	tier := func(w Workload) int {
		switch {
		case w.Underway:
			return 0
		case w.Gateway:
			return 2
		}
		return 1
	}
	for t := range 3 {
		group := slices.DeleteFunc(slices.Clone(workloads), func(w Workload) bool { return w.Skip != "" || tier(w) != t })
		slices.SortFunc(group, func(a, b Workload) int { return strings.Compare(a.Row(), b.Row()) })
		batches = slices.AppendSeq(batches, slices.Chunk(group, cmp.Or(p.BatchSize, DefaultBatchSize)))
	}
	return batches
}
