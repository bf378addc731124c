package health

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/watch"
)

// ownBudgetAnnotation holds a DaemonSet's own rollingUpdate while a detour is open, so that the next run can mend a crash.
const ownBudgetAnnotation = "meshup.io/own-rolling-update"

const closeTimeout = 5 * time.Second

// detours takes DaemonSets' rollouts past nodes that are out of service. The controller counts such a node against
// maxUnavailable or maxSurge, and so stops for good. A detour adds those nodes to the budget until the rollout has
// ended, which leaves the nodes in service with the very budget that the DaemonSet asks for.
type detours struct {
	cluster *kube.Cluster
	hub     *watch.Hub
	// opened holds each DaemonSet's generation with its detour.
	opened map[object.Ref]int64
}

func (d *detours) open(ctx context.Context, statuses []Status) error {
	for _, status := range statuses {
		if status.HeldBy == 0 {
			continue
		}
		set := d.watched(status.Ref)
		if set == nil || set.Generation < d.opened[status.Ref] {
			continue
		}

		field, budget := rolloutBudget(withOwnBudget(set))
		current, _ := json.Marshal(set.Spec.UpdateStrategy.RollingUpdate)
		own := cmp.Or(set.Annotations[ownBudgetAnnotation], string(current))
		generation, err := d.patch(ctx, status.Ref, own, map[string]int{field: budget + status.HeldBy})
		if err != nil {
			return err
		}
		d.opened[status.Ref] = generation
	}
	return nil
}

// closeAll gives each DaemonSet its own budget back. It works after an interrupt too.
func (d *detours) closeAll(ctx context.Context, subjects []Subject) (err error) {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
	}
	for _, subject := range subjects {
		if subject.Kind == "DaemonSet" {
			err = errors.Join(err, d.close(ctx, subject.Ref))
		}
	}
	return err
}

func (d *detours) close(ctx context.Context, ref object.Ref) error {
	watched := d.watched(ref)
	leftOpen := watched != nil && watched.Annotations[ownBudgetAnnotation] != ""
	if d.opened[ref] == 0 && !leftOpen {
		return nil
	}

	live, err := d.cluster.Get(ctx, ref)
	if live == nil {
		return err
	}
	set, err := object.As[appsv1.DaemonSet](live)
	if err != nil {
		return err
	}
	_, err = d.patch(ctx, ref, nil, withOwnBudget(set).Spec.UpdateStrategy.RollingUpdate)
	return err
}

func (d *detours) watched(ref object.Ref) *appsv1.DaemonSet {
	found, _ := d.hub.Get(ref)
	set, _ := found.(*appsv1.DaemonSet)
	return set
}

// withOwnBudget returns a DaemonSet as it is without a detour.
func withOwnBudget(set *appsv1.DaemonSet) *appsv1.DaemonSet {
	var own appsv1.RollingUpdateDaemonSet
	if err := json.Unmarshal([]byte(set.Annotations[ownBudgetAnnotation]), &own); err != nil {
		return set
	}
	restored := *set
	restored.Spec.UpdateStrategy.RollingUpdate = &own
	return &restored
}

func (d *detours) patch(ctx context.Context, ref object.Ref, annotation, rollingUpdate any) (generation int64, err error) {
	patch := map[string]any{}
	object.Ensure(patch, "metadata", "annotations")[ownBudgetAnnotation] = annotation
	object.Ensure(patch, "spec", "updateStrategy")["rollingUpdate"] = rollingUpdate
	data, _ := json.Marshal(patch)

	sets := d.cluster.Typed.AppsV1().DaemonSets(ref.Namespace)
	err = kube.Retry(ctx, func() error {
		patched, err := sets.Patch(ctx, ref.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: kube.FieldManager})
		if err == nil {
			generation = patched.Generation
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return 0, nil
	}
	return generation, kube.Explain("change the rollout budget of", ref.String(), err)
}
