package plan

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// otherHolder returns the release, other than the step's, that would go on managing the object, or nil.
// Annotations alone do not tell: tools copy them, and they outlive their release.
func (r *run) otherHolder(ctx context.Context, step *Step, c *Change, direct bool) (*helm.Release, error) {
	name, namespace := helm.Owner(c.Live)
	isOwn := step.owns(c.Live)
	// Flux may store a release of the step's very name elsewhere. That matters only while the step takes the object over.
	isTakenOver := !direct && (c.Previous == nil || step.Adopts)
	switch {
	case name == "", isOwn && !isTakenOver:
		return nil, nil
	case !isOwn && r.plansRelease(namespace, name):
		return nil, nil // if it still renders the object too, that is reported as contested
	}

	heads, err := r.namesakesOf(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	for _, head := range heads {
		if isOwn && head.Namespace == namespace {
			continue
		}
		release, err := r.Store.Load(ctx, head)
		if err != nil {
			return nil, err
		}
		if release.Namespace() != namespace {
			continue
		}
		objects, err := r.manifestsOfOthers.Get(head, release.Objects)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(objects, func(o object.Object) bool { return o.GetKind() == c.Ref.Kind && o.GetName() == c.Ref.Name }) {
			return release, nil
		}
	}
	return nil, nil
}

func (r *run) plansRelease(namespace, name string) bool {
	for _, step := range r.steps {
		if step.Release != nil && step.Release.Name == name && step.Release.Namespace == namespace {
			return true
		}
	}
	return false
}

// namesakesOf returns the latest revision of each installed release of that name, in whichever namespace it is stored.
// The one in the given namespace comes first. A user who may not list Secrets everywhere gets only that one.
func (r *run) namesakesOf(ctx context.Context, namespace, name string) ([]helm.Head, error) {
	return r.namesakes.Get(releaseKey{namespace, name}, func() ([]helm.Head, error) {
		history, err := r.Store.History(ctx, "", name)
		if apierrors.IsForbidden(err) {
			history, err = r.Store.History(ctx, namespace, name)
		}

		var here, elsewhere []helm.Head
		for i, head := range history { // by namespace, and oldest first
			isLatest := i == len(history)-1 || history[i+1].Namespace != head.Namespace
			switch {
			case !isLatest || head.Status == helm.Uninstalled:
			case head.Namespace == namespace:
				here = append(here, head)
			default:
				elsewhere = append(elsewhere, head)
			}
		}
		return append(here, elsewhere...), err
	})
}

// manifestOf returns the objects of the release that is stored in a namespace, if there is one.
func (r *run) manifestOf(ctx context.Context, namespace, name string) ([]object.Object, error) {
	heads, err := r.namesakesOf(ctx, namespace, name)
	if err != nil || len(heads) == 0 || heads[0].Namespace != namespace {
		return nil, err
	}
	release, err := r.Store.Load(ctx, heads[0])
	if err != nil {
		return nil, err
	}
	return r.manifestsOfOthers.Get(heads[0], release.Objects)
}

func describeHolder(holder *helm.Release) string {
	description := fmt.Sprintf("Helm release %s/%s", holder.Namespace(), holder.Name())
	if holder.StoredIn() != holder.Namespace() {
		description += ", which is stored in namespace " + holder.StoredIn()
	}
	return description
}

// heldBy refuses to take an object from its release, whose uninstall would still delete it.
func heldBy(holder *helm.Release, ref object.Ref) problem.Problem {
	refusal := problem.Problem{
		Object: ref.String(), Cause: "belongs to " + describeHolder(holder),
		Next: "run `meshup import` to manage that release, name it with releaseName and namespace, or uninstall it",
	}
	if holder.StoredIn() != holder.Namespace() {
		refusal.Evidence = problem.Numbered(holder.MoveCommands())
		refusal.Next = "once Flux has let go of it, move its records with these steps, which restart nothing; " +
			"then run `meshup import`, or name the release with releaseName and namespace"
	}
	return refusal
}
