package restart

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// rollout is one that is under way. stamp is the annotation that meshup began it with, or "" if something else began it.
type rollout struct {
	health.Subject
	stamp string
}

// roll starts a rollout, unless the one under way already gives the right proxy.
func (r *Runner) roll(ctx context.Context, w Workload) (rollout, error) {
	underway := rollout{Subject: health.UsersWorkload(w.Ref)}
	if w.RollsItself {
		return underway, r.awaitOwnRollout(ctx, w)
	}
	pods, err := r.newestPods(ctx, w)
	if err != nil {
		return underway, err
	}
	stale := r.staleAmong(pods, w)
	if len(pods) > 0 && len(stale) == 0 {
		return underway, nil
	}

	if err := r.rehearse(ctx, w); err != nil {
		return underway, err
	}
	if err := r.weighAgain(ctx, w); err != nil {
		return underway, err
	}
	r.report(w, event.Running, 0, "restarting: "+w.Move())
	begun, err := r.stampTemplate(ctx, w)
	if err != nil {
		return begun, err
	}
	return begun, r.unstick(ctx, w, stale)
}

func (r *Runner) newestPods(ctx context.Context, w Workload) (pods []*corev1.Pod, err error) {
	err = r.Hub.Until(ctx, func() (bool, time.Duration, error) {
		live, found := r.Hub.Get(w.Ref)
		var synced bool
		pods, synced = health.NewestPods(r.Hub, live)
		return found && synced, 0, nil
	})
	return pods, err
}

func (r *Runner) staleAmong(pods []*corev1.Pod, w Workload) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return r.Running(pod).Satisfies(w.To) })
}

// weighAgain goes by the pods and budgets as they are now, which may be hours after the plan.
func (r *Runner) weighAgain(ctx context.Context, w Workload) error {
	return r.Hub.Until(ctx, func() (bool, time.Duration, error) {
		weighed, synced := r.Weigh(r.Hub, w)
		if synced && weighed.Skip != "" {
			return false, 0, leftAlone(weighed.Skip)
		}
		return synced, 0, nil
	})
}

func (r *Runner) stampTemplate(ctx context.Context, w Workload) (rollout, error) {
	begun := rollout{Subject: health.UsersWorkload(w.Ref), stamp: r.Cluster.Now().UTC().Format(time.RFC3339Nano)}
	patch := map[string]any{}
	object.Ensure(patch, "spec", "template", "metadata", "annotations")[AtAnnotation] = begun.stamp
	data, _ := json.Marshal(patch)

	client, _ := r.Cluster.Resource(w.Ref)
	err := kube.Retry(ctx, func() error {
		patched, err := client.Patch(ctx, w.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: "meshup"})
		if err == nil {
			begun.UID = patched.GetUID()
			begun.Generation = patched.GetGeneration()
		}
		return err
	})
	return begun, kube.Explain("restart", w.String(), err)
}

// unstick deletes a StatefulSet's broken pods, for which its controller would wait for ever.
// Only the way back does so: on the way forward one may be a replica that is recovering.
func (r *Runner) unstick(ctx context.Context, w Workload, stale []*corev1.Pod) (err error) {
	if w.Kind != "StatefulSet" || !r.KeepGoing {
		return nil
	}
	for _, pod := range stale {
		if !health.PodReady(pod) {
			err = errors.Join(err, r.Cluster.Delete(ctx, object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}))
		}
	}
	return err
}

// awaitOwnRollout waits for the mesh to put the new proxy in the workload's template.
func (r *Runner) awaitOwnRollout(ctx context.Context, w Workload) error {
	r.report(w, event.Running, 0, "the control plane rolls it: "+w.Move())
	err := r.Hub.Until(ctx, func() (bool, time.Duration, error) {
		live, synced := r.Hub.Get(w.Ref)
		if live == nil {
			return synced, 0, nil
		}
		template := templateOf(live)
		return r.Running(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}).Satisfies(w.To), 0, nil
	})
	if errors.Is(err, health.ErrTimeout) {
		return problem.Problem{
			Object: w.String(),
			Cause:  "was not taken over by " + w.To.String(),
			Next:   "that control plane's log says why it does not deploy it",
		}
	}
	return err
}

func templateOf(workload runtime.Object) corev1.PodTemplateSpec {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return w.Spec.Template
	case *appsv1.StatefulSet:
		return w.Spec.Template
	case *appsv1.DaemonSet:
		return w.Spec.Template
	}
	return corev1.PodTemplateSpec{}
}

func (r *Runner) awaitRolled(ctx context.Context, w Workload, begun health.Subject) error {
	said := ""
	waiter := health.Waiter{Hub: r.Hub, Cluster: r.Cluster, Rolling: true}
	err := waiter.Wait(ctx, []health.Subject{begun}, func(statuses []health.Status) {
		status := statuses[0]
		if !status.Unknown && !status.Ready && status.Summary() != said {
			said = status.Summary()
			r.report(w, event.Running, status.ReadyPods, said)
		}
	})
	if err != nil {
		return err
	}

	pods, err := r.newestPods(ctx, w)
	stale := r.staleAmong(pods, w)
	if err != nil || len(stale) == 0 {
		return err
	}
	if w.Undone(r.Hub) {
		return leftAlone(OwnerUndoesRestarts)
	}
	return problem.Problem{
		Object: "Pod " + stale[0].Namespace + "/" + stale[0].Name,
		Cause:  "came up with " + w.instead(r.Running(stale[0])),
		Next:   injectorNext,
	}
}

// Undone reports whether something has taken meshup's restart out of the workload's template again.
func (w Workload) Undone(hub *watch.Hub) bool {
	live, _ := hub.Get(w.Ref)
	return w.stamp != "" && live != nil && templateOf(live).Annotations[AtAnnotation] != w.stamp
}

// OwnerUndoesRestarts is why a workload is left alone whose operator reverts every edit of its template.
const OwnerUndoesRestarts = "its owner undoes a restart: have the owner roll it, or delete its pods one at a time"
