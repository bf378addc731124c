package restart

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/problem"
	"meshup/engine/traffic"
)

// prove watches a workload that has become ready, until the soak is over and the gate has its verdict.
func (r *Runner) prove(ctx context.Context, w Workload) (*traffic.Verdict, error) {
	if r.Soak == 0 && r.Gate == nil {
		return nil, nil
	}
	if r.Soak > 0 {
		r.report(w, event.Running, w.Pods, fmt.Sprintf("ready; soaking for %s", r.Soak))
	}

	var verdict *traffic.Verdict
	judged := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer close(judged)
		verdict, err = r.judgeThroughSoak(ctx, w)
		return err
	})
	group.Go(func() error { return r.watchStayWell(ctx, w, judged) })
	err := group.Wait()
	return verdict, err
}

// judgeThroughSoak has the gate judge a workload again after each window of its soak, and at the soak's end.
// One verdict takes a few seconds, and a soak is there for the faults that take longer to show.
func (r *Runner) judgeThroughSoak(ctx context.Context, w Workload) (*traffic.Verdict, error) {
	if r.Gate == nil {
		return nil, nil
	}

	soakEnds := time.Now().Add(r.Soak)
	for trial := r.firstTrial(w); ; trial = trial.Next() {
		verdict, err := r.judge(ctx, w, trial)
		hasTraffic := len(w.Before.Sides) > 0
		left := time.Until(soakEnds)
		if err != nil || !hasTraffic || left <= 0 {
			return verdict, err
		}

		select {
		case <-time.After(min(left, trial.Window)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// watchStayWell fails if a pod does not stay well for the soak, and until judged is closed.
func (r *Runner) watchStayWell(ctx context.Context, w Workload, judged <-chan struct{}) error {
	waiter := health.Waiter{Hub: r.Hub, Cluster: r.Cluster}
	soaked := time.After(r.Soak)
	watched := readyPods{}
	for {
		changed := r.Hub.Changed()
		_, staleSince := r.Hub.Gaps() // what the watches cannot see has not passed
		over := soaked == nil && judged == nil && staleSince.IsZero()
		if trouble := watched.look(r.podsOf(w)(), over); trouble != nil {
			return waiter.Explain(ctx, *trouble)
		}
		if over {
			return nil
		}
		select {
		case <-soaked:
			soaked = nil
		case <-judged:
			judged = nil
		case <-changed:
			time.Sleep(lookPace)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// lookPace bounds the looks at a cluster that never rests.
const lookPace = 15 * time.Millisecond

// readyPods watches the pods that have been ready, and holds the restarts that each one's containers had by then.
// A pod that an autoscaler has just added is not judged while it starts.
type readyPods map[types.UID]map[string]int32

// look returns the trouble of a pod that crashed after it was ready or, at the end, is no longer ready.
func (seen readyPods) look(pods []*corev1.Pod, atEnd bool) *health.Trouble {
	for _, pod := range pods {
		statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
		before, wasReady := seen[pod.UID]
		if !wasReady && health.PodReady(pod) {
			seen[pod.UID] = restartCounts(statuses)
		}
		if !wasReady || health.PodEnded(pod) {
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
