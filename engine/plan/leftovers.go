package plan

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/object"
)

// planLeftovers adds to a removal what no manifest names: the claims that its StatefulSets
// made, an operator's included, and what its hooks left behind. They go as data does.
func (r *run) planLeftovers(ctx context.Context, step *Step) error {
	leftovers, err := r.volumesOf(ctx, step)
	if err != nil {
		return err
	}
	for _, hook := range step.Content.Hooks {
		// A namespace or CRD may have been there before the hook, and hold much else.
		if hook.GetName() == "" || hook.GetKind() == "Namespace" || hook.GetKind() == object.KindCRD {
			continue
		}
		live, err := r.get(ctx, object.RefOf(hook))
		if err != nil {
			return err
		} else if live != nil {
			leftovers = append(leftovers, live)
		}
	}
	for _, live := range leftovers {
		ref := object.RefOf(live)
		if slices.ContainsFunc(step.All(), func(c *Change) bool { return c.Ref == ref }) {
			continue
		}
		change := &Change{Ref: ref, Op: Delete, Live: live}
		if !r.DeleteData {
			change.Op, step.Entry.Kept = Keep, object.Union(step.Entry.Kept, ref)
		}
		step.Direct, step.Leftovers = append(step.Direct, change), append(step.Leftovers, ref)
	}
	return nil
}

func (r *run) volumesOf(ctx context.Context, step *Step) (volumes []object.Object, err error) {
	sets, err := r.statefulSetsOf(ctx, step)
	for _, set := range sets {
		claims, err := r.listIfAllowed(ctx, servedKind{"v1", "PersistentVolumeClaim"}, set.GetNamespace())
		if err != nil {
			return nil, err
		}
		volumes = append(volumes, slices.DeleteFunc(claims, func(claim object.Object) bool { return !madeBy(set, claim.GetName()) })...)
	}
	return volumes, err
}

// statefulSetsOf lists the StatefulSets that go when the step's objects do.
func (r *run) statefulSetsOf(ctx context.Context, step *Step) (sets []object.Object, err error) {
	going, namespaces := map[types.UID]bool{}, map[string]bool{}
	for _, c := range step.Changes {
		if c.Op == Delete && c.Ref.Namespace != "" {
			going[c.Live.GetUID()], namespaces[c.Ref.Namespace] = true, true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		found, err := r.listIfAllowed(ctx, servedKind{"apps/v1", "StatefulSet"}, namespace)
		if err != nil {
			return nil, err
		}
		for _, set := range found {
			if owner := metav1.GetControllerOf(set); going[set.GetUID()] || owner != nil && going[owner.UID] {
				sets = append(sets, set)
			}
		}
	}
	return sets, nil
}

// madeBy goes by the name, TEMPLATE-SET-ORDINAL, as the StatefulSet itself does.
func madeBy(set object.Object, claim string) bool {
	return slices.ContainsFunc(object.Maps(set.Object, "spec", "volumeClaimTemplates"), func(template map[string]any) bool {
		ordinal, named := strings.CutPrefix(claim, object.Text(template, "metadata", "name")+"-"+set.GetName()+"-")
		_, err := strconv.ParseUint(ordinal, 10, 32)
		return named && err == nil
	})
}
