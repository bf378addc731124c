package restart

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/problem"
)

// soak fails if the workload does not stay well until the time is up.
func (r *Runner) soak(ctx context.Context, w Workload) error {
	if r.Soak == 0 {
		return nil
	}
	r.report(w, event.Running, w.Pods, fmt.Sprintf("ready; soaking for %s", r.Soak), nil)
	until := time.Now().Add(r.Soak)
	waiter := health.Waiter{Hub: r.Hub, Cluster: r.Cluster}
	watched := vigil{}

	return r.Hub.Until(ctx, func() (bool, time.Duration, error) {
		live, _ := r.Hub.Get(w.Ref)
		pods, _ := health.NewestPods(r.Hub, live)
		left := time.Until(until)
		if trouble := watched.look(pods, left <= 0); trouble != nil {
			return false, 0, waiter.Explain(ctx, *trouble)
		}
		return left <= 0, left, nil
	})
}

// vigil watches the pods that have been ready, and holds the restarts that each one's containers had by then.
// A pod that an autoscaler has just added is not judged while it starts.
type vigil map[types.UID]map[string]int32

// look returns the trouble of a pod that crashed after it was ready or, at the end, is no longer ready.
func (v vigil) look(pods []*corev1.Pod, atEnd bool) *health.Trouble {
	for _, pod := range pods {
		statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
		before, wasReady := v[pod.UID]
		if !wasReady && health.PodReady(pod) {
			v[pod.UID] = restartCounts(statuses)
		}
		if !wasReady || ended(pod) {
			continue
		}
		for _, status := range statuses {
			exited := status.State.Terminated != nil && status.State.Terminated.ExitCode != 0
			if exited || status.RestartCount > before[status.Name] {
				return relapse(pod, status, "container "+status.Name+" crashed after it was ready")
			}
		}
		if atEnd && !health.PodReady(pod) {
			return relapse(pod, corev1.ContainerStatus{Name: pod.Spec.Containers[0].Name}, "did not stay ready")
		}
	}
	return nil
}

func restartCounts(statuses []corev1.ContainerStatus) map[string]int32 {
	counts := map[string]int32{}
	for _, status := range statuses {
		counts[status.Name] = status.RestartCount
	}
	return counts
}

func relapse(pod *corev1.Pod, container corev1.ContainerStatus, cause string) *health.Trouble {
	restarted := container.RestartCount > 0 && container.State.Terminated == nil
	return &health.Trouble{
		Logs:    &health.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: container.Name, Previous: restarted},
		Problem: problem.Problem{Object: "Pod " + pod.Namespace + "/" + pod.Name, Cause: cause, Next: "fix what its last lines say, or roll back"},
	}
}
