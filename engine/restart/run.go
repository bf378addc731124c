package restart

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/logs"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/watch"
)

// Runner restarts workloads. Hold the lock while it does.
type Runner struct {
	Pace
	Cluster *kube.Cluster
	Hub     *watch.Hub
	Masker  *text.Masker
	// Emit is called from several goroutines.
	Emit event.Sink
	// Timeout bounds one workload's rollout, its soak aside.
	Timeout time.Duration
	// Running names the proxy in a pod.
	Running func(*corev1.Pod) string
	// KeepGoing carries on past an unhealthy batch, as the way back from a bad proxy must.
	KeepGoing bool
}

// Run returns the outcome of every workload that is not to be skipped.
func (r *Runner) Run(ctx context.Context, workloads []Workload) (outcomes []event.Outcome) {
	batches := r.Batches(workloads)
	for i, batch := range batches {
		for _, w := range batch {
			r.report(w, event.Waiting, 0, fmt.Sprintf("batch %d of %d: %s", i+1, len(batches), w.Move()), nil)
		}
	}
	failed := ""
	for _, batch := range batches {
		results := make([]event.Outcome, len(batch))
		var all sync.WaitGroup
		for i, w := range batch {
			switch {
			case ctx.Err() != nil:
				results[i] = r.report(w, event.Stopped, 0, "not restarted", nil)
			case failed != "":
				results[i] = r.report(w, event.Blocked, 0, "not restarted, since "+failed+" is unhealthy", nil)
			default:
				all.Go(func() { results[i] = r.restart(ctx, w) })
			}
		}
		all.Wait()
		if i := slices.IndexFunc(results, func(o event.Outcome) bool { return o.State == event.Failed }); i >= 0 && !r.KeepGoing {
			failed = results[i].Name
		}
		outcomes = append(outcomes, results...)
	}
	return outcomes
}

func (r *Runner) report(w Workload, state event.State, done int, message string, problems problem.List) event.Outcome {
	outcome := event.Outcome{Name: w.Row(), State: state, Message: text.Line(r.Masker.Safe(message)), Problems: problems.Map(r.Masker.Safe)}
	r.Emit(event.Event{
		Time: time.Now(), Type: event.Progress, Component: outcome.Name, State: state, Message: outcome.Message, Problems: outcome.Problems,
		Done: min(done, w.Pods), Total: w.Pods, Objects: []event.ObjectState{{Ref: w.Ref, Ready: state.Succeeded(), Message: outcome.Message}},
	})
	return outcome
}

func (r *Runner) restart(run context.Context, w Workload) (outcome event.Outcome) {
	began := time.Now()
	defer func() { outcome.Took = time.Since(began) }()
	follower := logs.Reader{Cluster: r.Cluster, Masker: r.Masker}.Follow(context.WithoutCancel(run), r.Hub, r.Cluster.Now(), func(e event.Event) {
		e.Component = w.Row()
		r.Emit(e)
	})
	defer follower.Stop()

	ctx, cancel := context.WithTimeoutCause(run, r.Timeout, health.ErrTimeout)
	defer cancel()
	subject, err := r.roll(ctx, w)
	if apierrors.IsNotFound(err) {
		return r.report(w, event.Unchanged, w.Pods, "was deleted meanwhile", nil)
	}
	if err == nil {
		follower.Add(w.Ref)
		err = r.awaitRolled(ctx, w, subject)
	}
	if err == nil && r.Soak > 0 {
		err = r.soak(run, w, subject)
	}
	switch {
	case err == nil:
		return r.report(w, event.Done, w.Pods, "ready, with "+cmp.Or(w.To, "no proxy"), nil)
	case run.Err() != nil:
		return r.report(w, event.Stopped, 0, "stopped while it was rolling", nil)
	}
	return r.report(w, event.Failed, 0, problem.From(err)[0].Cause, problem.From(err))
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

// roll starts a rollout, unless the one under way already gives the right proxy.
func (r *Runner) roll(ctx context.Context, w Workload) (health.Subject, error) {
	subject := health.Subject{Ref: w.Ref}
	pods, err := r.newestPods(ctx, w)
	stale := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return r.Running(pod) == w.To })
	if err != nil || len(stale) == 0 && len(pods) > 0 {
		return subject, err
	}
	if err := r.rehearse(ctx, w); err != nil {
		return subject, err
	}
	r.report(w, event.Running, 0, "restarting: "+w.Move(), nil)
	patch := map[string]any{}
	object.Ensure(patch, "spec", "template", "metadata", "annotations")[AtAnnotation] = r.Cluster.Now().UTC().Format(time.RFC3339Nano)
	data, _ := json.Marshal(patch)
	client, _ := r.Cluster.Resource(w.Ref)
	err = kube.Retry(ctx, func() error {
		patched, err := client.Patch(ctx, w.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: "meshup"})
		if err == nil {
			subject.UID, subject.Generation = patched.GetUID(), patched.GetGeneration()
		}
		return err
	})
	if err != nil {
		return subject, kube.Explain("restart", w.String(), err)
	}
	// A StatefulSet waits for a broken pod to be ready before it replaces it, which is for ever. Only
	// the way back deletes it: on the way forward it may be a replica that is recovering.
	for _, pod := range stale {
		if w.Kind == "StatefulSet" && r.KeepGoing && !health.PodReady(pod) {
			err = errors.Join(err, r.Cluster.Delete(ctx, object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}))
		}
	}
	return subject, err
}

func (r *Runner) awaitRolled(ctx context.Context, w Workload, subject health.Subject) error {
	last := ""
	err := health.Waiter{Hub: r.Hub, Cluster: r.Cluster}.Wait(ctx, []health.Subject{subject}, func(statuses []health.Status) {
		if status := statuses[0]; !status.Unknown && !status.Ready && status.Summary() != last {
			last = status.Summary()
			r.report(w, event.Running, status.ReadyPods, last, nil)
		}
	})
	if err != nil {
		return err
	}
	pods, err := r.newestPods(ctx, w)
	for _, pod := range pods {
		if running := r.Running(pod); running != w.To {
			return problem.Problem{Object: "Pod " + pod.Namespace + "/" + pod.Name, Cause: "came up with " + w.instead(running), Next: injectorNext}
		}
	}
	return err
}

// soak fails if a pod is in trouble, or a container restarts, before the time is up.
func (r *Runner) soak(ctx context.Context, w Workload, subject health.Subject) error {
	r.report(w, event.Running, w.Pods, fmt.Sprintf("ready; soaking for %s", r.Soak), nil)
	until, restarts := time.Now().Add(r.Soak), map[string]int32{}
	waiter := health.Waiter{Hub: r.Hub, Cluster: r.Cluster}
	return r.Hub.Until(ctx, func() (bool, time.Duration, error) {
		live, _ := r.Hub.Get(w.Ref)
		pods, _ := health.NewestPods(r.Hub, live)
		for _, pod := range pods {
			for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				key := string(pod.UID) + status.Name
				if before, seen := restarts[key]; seen && status.RestartCount > before {
					return false, 0, waiter.Explain(ctx, health.Trouble{
						Logs: &health.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name, Previous: true},
						Problem: problem.Problem{
							Object: "Pod " + pod.Namespace + "/" + pod.Name, Cause: "container " + status.Name + " crashed during the soak", Next: "fix what its last lines say, or roll back",
						},
					})
				}
				restarts[key] = status.RestartCount
			}
		}
		status, left := health.Check(r.Hub, subject), time.Until(until)
		switch {
		case status.Trouble != nil && (status.Trouble.Logs != nil || left <= 0):
			return false, 0, waiter.Explain(ctx, *status.Trouble)
		case left <= 0 && !status.Ready:
			return false, 0, problem.Problem{Object: w.String(), Cause: "did not stay ready during the soak: " + status.Message, Next: "look at its logs, or roll back"}
		}
		return left <= 0, left, nil
	})
}
