package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// tidyingAfterTimeout is how long the hooks of a step that has run out of time may take to be deleted.
const tidyingAfterTimeout = 5 * time.Second

// runHooks runs the hooks before or after the step's writes, one at a time, by Helm's rules.
func (j *job) runHooks(ctx context.Context, when string) error {
	event := when + j.step.HookEvent()
	var spent []object.Ref
	for _, hook := range j.step.HooksAt(when) {
		ran, err := j.runHook(ctx, event, hook)
		if err != nil {
			if ran != nil && helm.DeletedAt(hook, helm.OnFailure) {
				spent = append(spent, object.RefOf(ran))
			}
			j.clearHooksAfterFailure(ctx, spent)
			return err
		}
		if helm.DeletedAt(hook, helm.OnSuccess) {
			spent = append(spent, object.RefOf(ran))
		}
	}

	if j.follower != nil && len(spent) > 0 {
		j.follower.Drain()
	}
	return j.deleteAndWait(ctx, spent, "clearing away its "+event+" hooks")
}

// clearHooksAfterFailure is best effort, since the hook's own failure is the one to report. A run that was stopped writes no more.
func (j *job) clearHooksAfterFailure(ctx context.Context, hooks []object.Ref) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyingAfterTimeout)
	defer cancel()

	for _, hook := range slices.Backward(hooks) {
		_ = j.cluster.Delete(ctx, hook)
	}
}

// runHook returns the hook as it was created, even if it then failed.
func (j *job) runHook(ctx context.Context, event string, hook object.Object) (object.Object, error) {
	ref := object.RefOf(hook)
	if err := j.awaitKindsFor(ctx, waveOf(ref)); err != nil {
		return nil, err
	}
	j.progress.mark(ref, false, "running", event+" hook "+ref.Kind+" "+ref.Name)
	created, err := j.createHook(ctx, hook)
	if err != nil {
		return nil, err
	}

	j.cluster.Kinds.Learn(hook)
	if ref.Kind == "Job" || ref.Kind == "Pod" || ref.Kind == object.KindCRD {
		if err := j.awaitHook(ctx, created); err != nil {
			return created, inHook(event, err)
		}
	}
	j.progress.mark(ref, true, "ran", "")
	return created, nil
}

func (j *job) createHook(ctx context.Context, hook object.Object) (created object.Object, err error) {
	ref := object.RefOf(hook)
	client, served := j.cluster.Resource(ref)
	if !served {
		return nil, problem.Problem{
			Object: ref.String(), Cause: "the cluster does not serve the kind of this hook", Next: "install its CRD, or turn the hook off",
		}
	}
	create := func() (err error) {
		created, err = client.Create(j.withWarnings(ctx, ref), hook, metav1.CreateOptions{FieldManager: kube.FieldManager})
		return err
	}

	err = j.persist(ctx, ref, create)
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	if plan.HoldsData(ref) && !helm.DeletedAt(hook, helm.BeforeCreation) {
		return hook, nil
	}

	if err := j.makeRoomFor(ctx, ref); err != nil {
		return nil, err
	}
	err = j.persist(ctx, ref, create)
	return created, err
}

var errHookGone = errors.New("the hook was deleted")

// awaitHook waits for a hook to end. A Job with a short TTL may be gone before the shared watches
// show it, so a watch of its own starts from its creation, and catches the state that it went in.
func (j *job) awaitHook(ctx context.Context, hook object.Object) error {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	lastState := make(chan object.Object, 1)
	go func() {
		if last := j.awaitDeletion(waiting, hook); last != nil {
			lastState <- last
			stop(errHookGone)
		}
	}()

	err := j.wait(waiting, []health.Subject{{Ref: object.RefOf(hook), UID: hook.GetUID()}})
	if errors.Is(err, errHookGone) {
		return outcomeOfDeleted(<-lastState)
	}
	return err
}

// awaitDeletion returns an object as it was when it went, or nil if the watch ends first.
func (j *job) awaitDeletion(ctx context.Context, created object.Object) object.Object {
	client, _ := j.cluster.Resource(object.RefOf(created)) // it has just been written through this client
	byName := &cache.ListWatch{WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", created.GetName()).String()
		return client.Watch(ctx, options)
	}}

	deletion, err := watchtools.Until(ctx, created.GetResourceVersion(), byName, func(e watch.Event) (bool, error) {
		return e.Type == watch.Deleted, nil
	})
	if err != nil {
		return nil
	}
	last, _ := deletion.Object.(object.Object)
	return last
}

func outcomeOfDeleted(hook object.Object) error {
	if object.Text(hook.Object, "status", "phase") == "Succeeded" {
		return nil
	}
	failure := problem.Problem{
		Object: object.RefOf(hook).String(), Cause: "was deleted before it finished", Next: "find out what deleted it, then apply again",
	}
	for _, condition := range object.Maps(hook.Object, "status", "conditions") {
		if condition["status"] != "True" {
			continue
		}
		switch batchv1.JobConditionType(object.Text(condition, "type")) {
		case batchv1.JobComplete:
			return nil
		case batchv1.JobFailed:
			failure.Cause = "failed: " + object.Text(condition, "message")
			failure.Next = "its log went with it; to read that, raise its ttlSecondsAfterFinished and apply again"
		}
	}
	return failure
}

// makeRoomFor deletes an earlier hook whatever its policy: one that a killed run left behind must not stop this run.
func (j *job) makeRoomFor(ctx context.Context, hook object.Ref) error {
	live, err := j.cluster.Get(ctx, hook)
	if live == nil {
		return err
	}
	if !j.step.MayReplace(live) {
		return createdMeanwhile(hook)
	}
	return j.deleteAndWait(ctx, []object.Ref{hook}, "clearing away an earlier run's hook")
}

func inHook(event string, err error) error {
	problems := problem.From(err)
	if problems[0].Object == "" {
		return err
	}
	problems[0].Cause = event + " hook " + problems[0].Cause
	return problems
}
