package change

import (
	"context"
	"slices"
	"time"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/record"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// handOverWithin is how long a plan's watches wait for its run. It is short, since a laptop may sleep at the question, and wake with an old picture.
const handOverWithin = 2 * time.Second

// watches is a hub that a plan can hand to its run, which then need not list everything again.
type watches struct {
	*watch.Hub
	stop context.CancelFunc
	// offer runs out at handOverWithin. It is nil unless the watches are on offer.
	offer *time.Timer
}

// startWatches watches whole kinds at once for a command that has to know every pod.
func startWatches(ctx context.Context, cluster *kube.Cluster, command spec.Command) *watches {
	ctx, stop := context.WithCancel(ctx)
	if command.ReadsWorkloads() {
		return &watches{Hub: watch.NewWideHub(ctx, cluster), stop: stop}
	}
	return &watches{Hub: watch.NewHub(ctx, cluster), stop: stop}
}

// expectReadiness opens the watches that will tell whether the named components are ready, if they are installed.
// It leaves the others alone: one watch that fails makes a run doubt all that it sees.
func (w *watches) expectReadiness(ctx context.Context, inventory *record.Inventory, names []string) {
	var subjects []health.Subject
	for _, entry := range inventory.Installed() {
		if slices.Contains(names, entry.Name) {
			subjects = append(subjects, entry.Subjects...)
		}
	}
	go health.Prefetch(ctx, w.Hub, slices.DeleteFunc(subjects, func(s health.Subject) bool { return s.OnlyExists }))
}

// leave ends the watches, at once unless a run may take them.
func (w *watches) leave(runFollows bool) {
	if runFollows {
		w.offer = time.AfterFunc(handOverWithin, w.stop)
	} else {
		w.stop()
	}
}

// take reports whether the watches still run. If so, they are now the caller's to stop.
func (w *watches) take() bool { return w.offer != nil && w.offer.Stop() }
