package apply

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// spare puts what is to stay out of the garbage collector's reach. It comes before any deletion.
func (j *job) spare(ctx context.Context) error {
	for _, set := range j.step.Collateral.Retaining {
		if err := j.retainClaims(ctx, set); err != nil {
			return err
		}
	}
	for _, ref := range j.step.Collateral.Spared {
		if err := j.persist(ctx, ref, func() error { return j.dropDoomedOwners(ctx, ref) }); err != nil {
			return err
		}
	}
	return nil
}

// retainClaims returns once the StatefulSet's controller has seen the new policy, and so will not own the claims again.
func (j *job) retainClaims(ctx context.Context, set object.Ref) error {
	const retain = `{"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}}`
	var patched object.Object
	err := j.persist(ctx, set, func() (err error) {
		patched, err = j.mergePatch(ctx, set, []byte(retain))
		return err
	})
	if patched == nil {
		return err
	}

	return j.Hub.Until(ctx, func() (bool, time.Duration, error) {
		found, synced := j.Hub.Get(set)
		live, exists := found.(*appsv1.StatefulSet)
		return synced && (!exists || live.Status.ObservedGeneration >= patched.GetGeneration()), 0, nil
	})
}

func (j *job) dropDoomedOwners(ctx context.Context, ref object.Ref) error {
	live, err := j.cluster.Get(ctx, ref)
	if live == nil {
		return err
	}
	owners := live.GetOwnerReferences()
	staying := slices.DeleteFunc(slices.Clone(owners), func(owner metav1.OwnerReference) bool { return j.step.Collateral.Doomed[owner.UID] })
	if len(staying) == len(owners) {
		return nil
	}

	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": live.GetResourceVersion(), "ownerReferences": staying}})
	if err != nil {
		return err
	}
	_, err = j.mergePatch(ctx, ref, patch)
	return err
}

// mergePatch returns nil, and no error, for an object that has gone.
func (j *job) mergePatch(ctx context.Context, ref object.Ref, patch []byte) (object.Object, error) {
	client, _ := j.cluster.Resource(ref) // the plan has read it
	patched, err := client.Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return patched, err
}
