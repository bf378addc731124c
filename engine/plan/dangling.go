package plan

import (
	"context"
	"slices"
	"sync"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
)

// listAPIExtensions lists every webhook configuration and APIService, once for a whole plan.
func (r *run) listAPIExtensions(ctx context.Context) func() ([]object.Object, error) {
	return sync.OnceValues(func() (all []object.Object, err error) {
		for _, kind := range []servedKind{
			{"admissionregistration.k8s.io/v1", diff.MutatingWebhooks}, {"admissionregistration.k8s.io/v1", diff.ValidatingWebhooks},
			{"apiregistration.k8s.io/v1", "APIService"},
		} {
			found, err := r.listIfAllowed(ctx, kind, "")
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
		return all, nil
	})
}

// removeCallers has a removal take with it whatever calls one of its Services, such as
// a webhook that its operator registered. Left behind, that would fail others' requests.
func (r *run) removeCallers(ctx context.Context, step *Step) error {
	apiExtensions, err := r.apiExtensions()
	if err != nil {
		return err
	}
	goes := func(service object.Ref) bool {
		return slices.ContainsFunc(step.Changes, func(c *Change) bool { return c.Ref == service && (c.Op == Delete || c.Live == nil) })
	}
	for _, live := range apiExtensions {
		change := &Change{Ref: object.RefOf(live), Op: Delete, Live: live}
		if !slices.ContainsFunc(object.Backends(live), goes) || r.claims()[change.Ref.Key()] != nil {
			continue
		}
		if own := changeTo(step.Changes, change.Ref); own != nil {
			own.Op = Delete
			continue
		}
		holder, err := r.otherHolder(ctx, step, change, true)
		switch {
		case err != nil:
			return err
		case holder == nil:
			step.Direct = append(step.Direct, change)
		case !r.removesRelease(helm.Owner(live)):
			step.refuse("", "cannot be removed while "+change.Ref.String()+" calls it", "first remove that, which belongs to "+describeHolder(holder))
		}
	}

	// A CRD that stays must not go on converting through the Service: that would hang every namespace's deletion.
	for _, c := range step.All() {
		if c.Op == Keep && c.Ref.Kind == object.KindCRD && slices.ContainsFunc(object.Backends(c.Live), goes) {
			c.Previous = conversion(c.Ref, object.Map(c.Live.Object, "spec", "conversion"))
			c.Wanted = conversion(c.Ref, map[string]any{"strategy": "None"})
			c.Op, c.MarksOnly = Update, true
			if c.comparison, err = diff.Compare(c.Previous, c.Wanted, c.Live, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func conversion(crd object.Ref, fields map[string]any) object.Object {
	return object.New(crd, map[string]any{"spec": map[string]any{"conversion": fields}})
}
