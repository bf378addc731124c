package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// ErrTimeout is the cause to give a context whose end should be explained by a diagnosis.
var ErrTimeout = errors.New("timed out")

// Waiter waits for subjects to be ready.
type Waiter struct {
	Hub     *watch.Hub
	Cluster *kube.Cluster
	// Promised, if set, reports whether some controller has been asked to make a missing object.
	Promised func(object.Ref) bool
	// Rolling says that the caller began the subjects' rollouts, and holds the lock. A DaemonSet's is then taken past nodes that are down.
	Rolling bool
}

// Wait reports the subjects' statuses after each change, until all are ready.
// It fails with a diagnosis as soon as one of them cannot recover unaided, or
// when ctx ends with ErrTimeout.
func (w Waiter) Wait(ctx context.Context, subjects []Subject, report func([]Status)) error {
	var statuses []Status
	patience := newPatience(time.Now(), w.Promised)
	detours := &detours{cluster: w.Cluster, hub: w.Hub, opened: map[object.Ref]int64{}}

	err := w.Hub.Until(ctx, func() (done bool, again time.Duration, err error) {
		statuses = w.check(subjects)
		report(statuses)

		if w.Rolling {
			if err := detours.open(ctx, statuses); err != nil {
				return false, 0, err
			}
		}
		if !slices.ContainsFunc(statuses, func(s Status) bool { return !s.Ready }) {
			done, err = w.sawLatest(ctx, statuses)
			return done, 0, err
		}

		final, again := patience.weigh(statuses, time.Now())
		switch {
		case final == nil:
			return false, again, nil
		case w.mayHavePassed(ctx, final.Trouble):
			patience.forgive(final.Ref)
			return false, time.Second, nil
		}
		return false, 0, w.Explain(ctx, *final.Trouble)
	})

	if errors.Is(err, ErrTimeout) {
		err = cmp.Or(w.timedOut(ctx, statuses, patience.isOnlySlow(statuses, time.Now())).Err(), err)
	}
	if w.Rolling {
		err = cmp.Or(err, detours.closeAll(ctx, subjects))
	}
	return err
}

// Prefetch opens the watches that judging the subjects takes, so that a later Wait need not wait for them.
func Prefetch(ctx context.Context, hub *watch.Hub, subjects []Subject) {
	_ = hub.Until(ctx, func() (bool, time.Duration, error) { // it fails only when ctx ends
		return !slices.ContainsFunc(Waiter{Hub: hub}.check(subjects), func(s Status) bool { return s.Unknown }), 0, nil
	})
}

func (w Waiter) check(subjects []Subject) (statuses []Status) {
	for _, subject := range subjects {
		status := Check(w.Hub, subject)
		if w.Rolling && status.HeldBy > 0 {
			status.Ready, status.Trouble.Warning = false, false
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// sawLatest asks the API server whether an operator has changed a workload since it was judged.
// The watch of a resource may be ahead of the watch of its workloads.
func (w Waiter) sawLatest(ctx context.Context, statuses []Status) (bool, error) {
	var overtaken atomic.Bool
	var reads errgroup.Group
	for _, status := range statuses {
		for _, seen := range status.Owned {
			reads.Go(func() error {
				live, err := w.Cluster.Get(ctx, seen.Ref)
				if live != nil && live.GetGeneration() > seen.Generation {
					overtaken.Store(true)
				}
				return err
			})
		}
	}
	err := reads.Wait()
	return err == nil && !overtaken.Load(), err
}

// mayHavePassed reports whether a trouble may be over without the watches showing it: they are
// cut off, or what a pod was missing has been made since and the kubelet has yet to try again.
func (w Waiter) mayHavePassed(ctx context.Context, trouble *Trouble) bool {
	if _, staleSince := w.Hub.Gaps(); trouble.Grace > 0 && !staleSince.IsZero() {
		return true
	}
	if trouble.Missing == nil {
		return false
	}
	found, _ := w.Cluster.Get(ctx, *trouble.Missing) // if it cannot be read, the pod's own word stands
	return found != nil
}

// timedOut explains the troubles or, if there are none, says how far each subject got.
func (w Waiter) timedOut(ctx context.Context, statuses []Status, onlySlow bool) problem.List {
	next := "nothing was moving: look at its pods' logs and events"
	if onlySlow {
		next = "it was still making progress: run again with a longer --timeout"
	}

	var troubled, waiting problem.List
	for _, status := range statuses {
		switch {
		case status.Ready:
		case status.Trouble != nil:
			troubled = append(troubled, w.Explain(ctx, *status.Trouble))
		default:
			waiting = append(waiting, problem.Problem{Object: status.Ref.String(), Cause: status.Message, Next: next})
		}
	}

	problems := troubled
	if len(problems) == 0 {
		problems = waiting
	}
	if len(problems) > 0 {
		problems[0].Cause += " (timed out)"
	}
	return problems
}
