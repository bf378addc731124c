package certmanager

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/image"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// guard keeps cert-manager while Certificates stay behind, whose renewal would stop without a sign.
func guard(ctx context.Context, r spec.Removal) problem.List {
	if !slices.ContainsFunc(r.Going, func(e record.Entry) bool { return e.Release != "" }) {
		return nil
	}
	certificates, err := r.Cluster.List(ctx, group+"/v1", "Certificate", "", "")
	if err != nil {
		return problem.From(err)
	}
	staying := slices.DeleteFunc(certificates, func(o object.Object) bool {
		ref := object.RefOf(o)
		goesWithIt := func(e record.Entry) bool { return r.Goes(e.Name) && slices.Contains(e.Kept, ref) }
		return r.Deletes(ref) || slices.ContainsFunc(r.Inventory.Components, goesWithIt)
	})
	return kit.InUse(name, staying, "Certificate", "delete them, or remove what they belong to as well; without cert-manager they would expire")
}

func findings(live *spec.Live) problem.List {
	if !slices.ContainsFunc(live.Inventory.Components, func(e record.Entry) bool { return e.Owner == key }) {
		return nil
	}
	certificates := spec.Watched[object.Object](live, schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Certificate"}, "")
	runs := slices.ContainsFunc(spec.Watched[*appsv1.Deployment](live, watch.Deployments, ""), func(d *appsv1.Deployment) bool {
		return image.TagIn(d, "cert-manager-controller") != "" && (d.Spec.Replicas == nil || *d.Spec.Replicas > 0)
	})
	if len(certificates) == 0 || runs {
		return nil
	}
	return problem.List{{
		Warning: true, Object: name, Cause: "has no controller, so nothing renews " + text.Count(len(certificates), "Certificate"),
		Next: "run `meshup apply` with " + key + " in the file",
	}}
}
