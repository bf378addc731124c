package apply

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// remove takes a component away. Its release's record goes last, so a killed run can still tell what was in it.
func (j *job) remove(ctx context.Context) error {
	store, latest := j.Planner.Store, j.step.Latest
	ofKind := func(kind string) []*plan.Change {
		return slices.DeleteFunc(j.step.All(), func(c *plan.Change) bool { return c.Ref.Kind != kind })
	}
	if err := j.spare(ctx); err != nil {
		return err
	}
	if err := j.writeAll(ctx, ofKind("Namespace")); err != nil {
		return err
	}
	if latest != nil && latest.Status() != helm.Uninstalling && latest.Status() != helm.Uninstalled {
		if err := j.runHooks(ctx, "pre-"); err != nil {
			return err
		}
		if err := store.Update(ctx, latest.With(helm.Uninstalling, "Deletion underway")); err != nil {
			return err
		}
	}
	if err := j.deleteAll(ctx, j.step.All()); err != nil {
		return err
	}
	if err := j.writeAll(ctx, ofKind(object.KindCRD)); err != nil {
		return err
	}
	if err := j.runHooks(ctx, "post-"); err != nil {
		return err
	}
	return store.Forget(ctx, j.step.History)
}

// deletionRank orders deletions: nothing is left pointing at a pod that has
// gone, and an operator outlives the resources whose finalizers it must clear.
func deletionRank(ref object.Ref) int {
	switch ref.Kind {
	case object.KindCRD:
		return 2
	case "Namespace":
		return 5
	}
	return map[wave]int{apiExtensions: 0, customResources: 1, workloads: 3, support: 4}[waveOf(ref)]
}

func (j *job) deleteAll(ctx context.Context, changes []*plan.Change) error {
	for rank := range 6 {
		var refs []object.Ref
		for _, change := range changes {
			if change.Op == plan.Delete && deletionRank(change.Ref) == rank {
				refs = append(refs, change.Ref)
			}
		}
		if err := j.deleteAndWait(ctx, refs); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) deleteAndWait(ctx context.Context, refs []object.Ref) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelWrites)
	for _, ref := range refs {
		group.Go(func() error {
			if err := j.cluster.Delete(ctx, ref); err != nil {
				return err
			}
			if err := j.awaitGone(ctx, ref); err != nil {
				return err
			}
			j.progress.mark(ref, true, "deleted", "deleting its objects")
			return nil
		})
	}
	return group.Wait()
}

func (j *job) awaitGone(ctx context.Context, ref object.Ref) error {
	lingering, err := j.cluster.Get(ctx, ref)
	// One without a deletion time has been made anew by its controller.
	if lingering == nil || lingering.GetDeletionTimestamp() == nil {
		return err
	}
	finalizers := lingering.GetFinalizers()
	err = j.Hub.Until(ctx, func() (bool, time.Duration, error) {
		found, synced := j.Hub.Get(ref)
		if live, ok := found.(metav1.Object); ok && live.GetUID() == lingering.GetUID() {
			finalizers = live.GetFinalizers()
			j.progress.say(event.Running, strings.TrimSuffix("waits for "+ref.String()+" to go; finalizers: "+strings.Join(finalizers, ", "), "; finalizers: "))
			return false, 0, nil
		}
		return synced, 0, nil
	})
	if !errors.Is(err, health.ErrTimeout) {
		return err
	}
	p := problem.Problem{
		Object: ref.String(), Cause: "is still being deleted (timed out)",
		Next: "see what holds it with `kubectl describe`, then run the same command again",
	}
	if len(finalizers) > 0 {
		p.Cause = "is held by the finalizer " + strings.Join(slices.Sorted(slices.Values(finalizers)), ", ") + " (timed out)"
		p.Next = "get the operator that owns the finalizer running, then run the same command again; clearing it by hand skips its clean-up"
	}
	return p
}
