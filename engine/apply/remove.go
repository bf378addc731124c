package apply

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/plan"
)

// remove takes a component away. Its release's record goes last, so a killed run can still tell what was in it.
func (j *job) remove(ctx context.Context) error {
	store, latest := j.Planner.Store, j.step.Latest
	if err := j.spare(ctx); err != nil {
		return err
	}
	if err := j.writeAll(ctx, changesTo(j.step.All(), ofKind("Namespace"))); err != nil {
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
	if err := j.writeAll(ctx, changesTo(j.step.All(), ofKind(object.KindCRD))); err != nil {
		return err
	}
	if err := j.runHooks(ctx, "post-"); err != nil {
		return err
	}
	return store.Forget(ctx, j.step.History)
}

// deletionOrder leaves nothing pointing at a pod that has gone, and has an operator outlive the resources whose finalizers it must clear.
var deletionOrder = []func(object.Ref) bool{
	inWave(apiExtensions), inWave(customResources), ofKind(object.KindCRD), inWave(workloads), inWave(support), ofKind("Namespace"),
}

func inWave(w wave) func(object.Ref) bool {
	return func(ref object.Ref) bool { return waveOf(ref) == w }
}

func ofKind(kind string) func(object.Ref) bool {
	return func(ref object.Ref) bool { return ref.Kind == kind }
}

func changesTo(changes []*plan.Change, chosen func(object.Ref) bool) []*plan.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c *plan.Change) bool { return !chosen(c.Ref) })
}

func (j *job) deleteAll(ctx context.Context, changes []*plan.Change) error {
	doing := "deleting what it no longer has"
	if j.step.Action == plan.Remove {
		doing = "deleting its objects"
	}

	for _, next := range deletionOrder {
		var refs []object.Ref
		for _, change := range changesTo(changes, next) {
			if change.Op == plan.Delete {
				refs = append(refs, change.Ref)
			}
		}
		if err := j.deleteAndWait(ctx, refs, doing); err != nil {
			return err
		}
	}
	return nil
}

// deleteAndWait shows doing as the step's message.
func (j *job) deleteAndWait(ctx context.Context, refs []object.Ref, doing string) error {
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
			j.progress.mark(ref, true, "deleted", doing)
			return nil
		})
	}
	return group.Wait()
}
