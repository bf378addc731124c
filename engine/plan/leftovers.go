package plan

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/helm"
	"meshup/engine/object"
)

// planHookLeftovers adds to a removal what its hooks left behind.
func (r *run) planHookLeftovers(ctx context.Context, step *Step) error {
	for _, hook := range step.Content.Hooks {
		// A namespace or CRD may have been there before the hook, and hold much else.
		if hook.GetName() == "" || hook.GetKind() == "Namespace" || hook.GetKind() == object.KindCRD {
			continue
		}
		live, err := r.live.get(object.RefOf(hook))
		if err != nil {
			return err
		}
		if live != nil && helm.IsHook(live) {
			r.addLeftover(step, live)
		}
	}
	return nil
}

// planVolumes adds the claims of the StatefulSets that go with the step, an operator's included.
func (r *run) planVolumes(ctx context.Context, step *Step) error {
	sets, err := r.statefulSetsOf(ctx, step)
	if err != nil {
		return err
	}
	for _, set := range sets {
		claims, err := r.listIfAllowed(ctx, servedKind{"v1", "PersistentVolumeClaim"}, set.GetNamespace())
		if err != nil {
			return err
		}
		claims = slices.DeleteFunc(claims, func(claim object.Object) bool { return !madeBy(set, claim.GetName()) })
		for _, claim := range claims {
			r.addLeftover(step, claim)
		}
		if !r.deletesData(step) {
			retainClaims(step, set, claims)
		}
	}
	return nil
}

func (r *run) deletesData(step *Step) bool { return r.DeleteData && step.Action == Remove }

// addLeftover adds an object that no manifest names. It goes as data does.
func (r *run) addLeftover(step *Step, live object.Object) {
	ref := object.RefOf(live)
	if changeTo(step.All(), ref) != nil {
		return
	}
	change := &Change{Ref: ref, Op: Delete, Live: live}
	if !r.deletesData(step) {
		change.Op = Keep
		step.Entry.Kept = object.Union(step.Entry.Kept, ref)
	}
	step.Direct = append(step.Direct, change)
	step.Leftovers = append(step.Leftovers, ref)
}

// retainClaims keeps a StatefulSet from deleting its claims. Its controller would put back an owner reference that was only taken off.
func retainClaims(step *Step, set object.Object, claims []object.Object) {
	if len(claims) == 0 || object.Text(set.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete" {
		return
	}
	ref := object.RefOf(set)
	if operated := metav1.GetControllerOf(set); operated != nil {
		step.refuse(ref.String(), "would delete its volumes, and "+operated.Kind+" "+operated.Name+" decides that",
			"set its persistentVolumeClaimRetentionPolicy.whenDeleted to Retain and apply; or uninstall it with --delete-data")
		return
	}

	step.Collateral.Retaining = append(step.Collateral.Retaining, ref)
	for _, claim := range claims {
		step.Collateral.Spared = append(step.Collateral.Spared, object.RefOf(claim))
	}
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

// HoldsData reports whether deleting the object would take users' data with it.
func HoldsData(ref object.Ref) bool {
	return ref.Kind == object.KindCRD || ref.APIVersion == "v1" && slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "PersistentVolume"}, ref.Kind)
}
