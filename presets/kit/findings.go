package kit

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// Orphaned reports a custom resource, which may be nil, that cannot finish
// being deleted because its operator's component has no Deployment.
func Orphaned(live *spec.Live, resource object.Object, operator string) problem.List {
	if resource == nil || resource.GetDeletionTimestamp() == nil {
		return nil
	}
	if entry, ok := live.Inventory.Entry(operator); ok && len(spec.Watched[*appsv1.Deployment](live, watch.Deployments, entry.Namespace)) > 0 {
		return nil
	}
	return problem.List{{
		Object: object.RefOf(resource).String(),
		Cause:  "is being deleted, but " + operator + " is not there to clear " + strings.Join(resource.GetFinalizers(), ", "),
		Next:   "restore the operator; clearing the finalizer by hand would leave its workloads behind",
	}}
}

// InUse is a Guard's refusal to remove a component that objects depend on. With no objects it is empty.
func InUse(name string, objects []object.Object, noun, next string) problem.List {
	if len(objects) == 0 {
		return nil
	}
	p := problem.Problem{Object: name, Cause: "is still needed by " + text.Count(len(objects), noun), Next: next}
	for _, o := range objects {
		p.Evidence = append(p.Evidence, object.RefOf(o).String())
	}
	p.Evidence = problem.Some(p.Evidence)
	return problem.List{p}
}
