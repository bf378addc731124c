package spec

import (
	"cmp"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// RunsImage returns the tag at which a Deployment runs the image with that last path element, or "".
func RunsImage(d *appsv1.Deployment, name string) string {
	for _, container := range d.Spec.Template.Spec.Containers {
		if image, err := ParseImage(container.Image); err == nil && path.Base(image.Path) == name {
			return cmp.Or(image.Tag, "latest")
		}
	}
	return ""
}

// Orphaned reports a custom resource, which may be nil, that cannot finish
// being deleted because its operator's component has no Deployment.
func Orphaned(live *Live, resource object.Object, operator string) problem.List {
	if resource == nil || resource.GetDeletionTimestamp() == nil {
		return nil
	}
	if entry, ok := live.Inventory.Entry(operator); ok && len(Watched[*appsv1.Deployment](live, watch.Deployments, entry.Namespace)) > 0 {
		return nil
	}
	return problem.List{{
		Object: object.RefOf(resource).String(), Cause: "is being deleted, but " + operator + " is not there to clear " + strings.Join(resource.GetFinalizers(), ", "),
		Next: "restore the operator; clearing the finalizer by hand would leave its workloads behind",
	}}
}
