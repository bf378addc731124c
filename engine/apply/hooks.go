package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// runHooks runs the hooks before or after the step's writes, one at a time, by Helm's rules.
func (j *job) runHooks(ctx context.Context, when string) error {
	name := when + j.step.HookEvent()
	var succeeded []object.Object
	for _, hook := range j.step.HooksAt(when) {
		ran, err := j.runHook(ctx, name, hook)
		if err != nil {
			if ran != nil && ctx.Err() == nil && helm.DeletedAt(hook, helm.OnFailure) {
				_ = j.cluster.Delete(ctx, object.RefOf(ran)) // the hook's own failure is the one to report
			}
			return err
		}
		succeeded = append(succeeded, ran)
	}
	succeeded = slices.DeleteFunc(succeeded, func(hook object.Object) bool { return !helm.DeletedAt(hook, helm.OnSuccess) })
	if j.follower != nil && len(succeeded) > 0 {
		j.follower.Drain()
	}
	return j.deleteAndWait(ctx, refsOf(succeeded))
}

func refsOf(objects []object.Object) (refs []object.Ref) {
	for _, o := range objects {
		refs = append(refs, object.RefOf(o))
	}
	return refs
}

func (j *job) runHook(ctx context.Context, name string, hook object.Object) (created object.Object, err error) {
	ref := object.RefOf(hook)
	j.progress.mark(ref, false, "running", name+" hook "+ref.Kind+" "+ref.Name)
	client, served := j.cluster.Resource(ref)
	if !served {
		return nil, problem.Problem{Object: ref.String(), Cause: "the cluster does not serve the kind of this hook", Next: "install its CRD, or turn the hook off"}
	}
	create := func() (err error) {
		created, err = client.Create(ctx, hook, metav1.CreateOptions{FieldManager: kube.FieldManager})
		return err
	}
	err = j.persist(ctx, ref, create)
	if apierrors.IsAlreadyExists(err) && plan.HoldsData(ref) && !helm.DeletedAt(hook, helm.BeforeCreation) {
		created, err = hook, nil
	} else if apierrors.IsAlreadyExists(err) {
		if err = j.makeRoomFor(ctx, ref); err == nil {
			err = j.persist(ctx, ref, create)
		}
	}
	if err != nil {
		return nil, err
	}
	j.cluster.Kinds.Learn(hook)
	if ref.Kind == "Job" || ref.Kind == "Pod" || ref.Kind == object.KindCRD {
		if err := j.wait(ctx, []health.Subject{{Ref: object.RefOf(created), UID: created.GetUID()}}); err != nil {
			return created, inHook(name, err)
		}
	}
	j.progress.mark(ref, true, "ran", "")
	return created, nil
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
	return j.deleteAndWait(ctx, []object.Ref{hook})
}

func inHook(name string, err error) error {
	problems := problem.From(err)
	if problems[0].Object == "" {
		return err
	}
	problems[0].Cause = name + " hook " + problems[0].Cause
	return problems
}
