package apply

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// awaitGone waits for a deleted object to go, and says meanwhile what holds it.
func (j *job) awaitGone(ctx context.Context, ref object.Ref) error {
	lingering, err := j.cluster.Get(ctx, ref)
	// One without a deletion time has been made anew by its controller.
	if lingering == nil || lingering.GetDeletionTimestamp() == nil {
		return err
	}

	held := whatHolds(ref, lingering)
	err = j.Hub.Until(ctx, func() (bool, time.Duration, error) {
		found, synced := j.Hub.Get(ref)
		live, exists := found.(metav1.Object)
		if !exists || live.GetUID() != lingering.GetUID() {
			return synced, 0, nil
		}

		held = whatHolds(ref, live)
		if held.Warning {
			j.progress.note(held)
			return true, 0, nil
		}
		j.progress.say(event.Running, "waits for "+ref.String()+", which "+held.Cause)
		return false, 0, nil
	})

	if errors.Is(err, health.ErrTimeout) {
		held.Cause += " (timed out)"
		return held
	}
	return err
}

func whatHolds(ref object.Ref, live metav1.Object) problem.Problem {
	if namespace, ok := live.(*corev1.Namespace); ok {
		if held := health.Terminating(namespace); held != nil {
			return *held
		}
	}
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		return problem.Problem{
			Object: ref.String(), Cause: "is held by the finalizer " + strings.Join(slices.Sorted(slices.Values(finalizers)), ", "),
			Next: "get the operator that owns the finalizer running, then run the same command again; clearing it by hand skips its clean-up",
		}
	}
	return problem.Problem{
		Object: ref.String(), Cause: "is still being deleted", Next: "see what holds it with `kubectl describe`, then run the same command again",
	}
}
