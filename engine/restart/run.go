package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/logs"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/text"
	"meshup/engine/watch"
)

// Runner restarts workloads. Hold the lock while it does.
type Runner struct {
	Pace
	Policy
	Cluster *kube.Cluster
	Hub     *watch.Hub
	Masker  *text.Masker
	// Emit is called from several goroutines.
	Emit event.Sink
	// Timeout bounds one workload's rollout, its soak aside.
	Timeout time.Duration
	// Running reads the proxy in a pod.
	Running func(*corev1.Pod) proxy.Proxy
	// Remember is given the workloads that have yet to pass, before each batch and after the last.
	Remember func(ctx context.Context, unproven []Workload) error
	// KeepGoing carries on past an unhealthy batch, as the way back from a bad proxy must.
	KeepGoing bool
}

// Result is how one workload's restart ended. Its Skip is set if it had to be left alone after all.
type Result struct {
	Workload
	Outcome event.Outcome
}

// Run returns a result for every workload that was not left alone from the start. The error is Remember's.
func (r *Runner) Run(ctx context.Context, workloads []Workload) ([]Result, error) {
	batches := r.Batches(workloads)
	for i, batch := range batches {
		for _, w := range batch {
			r.report(w, event.Waiting, 0, fmt.Sprintf("batch %d of %d: %s", i+1, len(batches), w.Move()), nil)
		}
	}

	var results []Result
	var unproven []Workload
	for i, batch := range batches {
		if ctx.Err() != nil || len(unproven) > 0 {
			return append(results, r.callOff(ctx, slices.Concat(batches[i:]...), unproven)...), nil
		}
		if err := r.Remember(ctx, slices.Concat(batch, rollingAmong(batches[i+1:]))); err != nil {
			return results, err
		}
		for _, result := range r.runBatch(ctx, batch) {
			results = append(results, result)
			if !result.Outcome.State.Succeeded() && !r.KeepGoing {
				unproven = append(unproven, result.Workload)
			}
		}
	}
	if ctx.Err() != nil {
		return results, nil
	}
	return results, r.Remember(ctx, unproven)
}

func rollingAmong(batches [][]Workload) []Workload {
	return slices.DeleteFunc(slices.Concat(batches...), func(w Workload) bool { return !w.Underway && !w.RollsItself })
}

func (r *Runner) runBatch(ctx context.Context, batch []Workload) []Result {
	results := make([]Result, len(batch))
	var all sync.WaitGroup
	for i, w := range batch {
		all.Go(func() {
			began := time.Now()
			results[i] = r.conclude(ctx, w, r.restart(ctx, w))
			results[i].Outcome.Took = time.Since(began)
		})
	}
	all.Wait()
	return results
}

// callOff ends the rows of the workloads whose turn will not come.
func (r *Runner) callOff(ctx context.Context, waiting, failed []Workload) (results []Result) {
	state, message := event.Stopped, "not restarted"
	if ctx.Err() == nil {
		state, message = event.Blocked, "not restarted, since "+failed[0].Row()+" is unhealthy"
	}
	for _, w := range waiting {
		results = append(results, Result{Workload: w, Outcome: r.report(w, state, 0, message, nil)})
	}
	return results
}

// restart is the story of one workload: roll it, wait for it, and watch it stay well.
func (r *Runner) restart(run context.Context, w Workload) error {
	follower := r.follow(run, w)
	defer follower.Stop()
	ctx, cancel := context.WithTimeoutCause(run, r.Timeout, health.ErrTimeout)
	defer cancel()

	rollout, err := r.roll(ctx, w)
	if err != nil {
		return err
	}
	follower.Add(w.Ref)
	if err := r.awaitRolled(ctx, w, rollout); err != nil {
		return err
	}
	return r.soak(run, w)
}

func (r *Runner) follow(ctx context.Context, w Workload) *logs.Follower {
	reader := logs.Reader{Cluster: r.Cluster, Masker: r.Masker}
	return reader.Follow(context.WithoutCancel(ctx), r.Hub, r.Cluster.Now(), func(e event.Event) {
		e.Component = w.Row()
		r.Emit(e)
	})
}

// leftAlone is the reason for which a workload turned out not to be restartable when its turn came.
type leftAlone string

func (reason leftAlone) Error() string { return string(reason) }

func (r *Runner) conclude(ctx context.Context, w Workload, err error) Result {
	result := Result{Workload: w}
	reason, skipped := errors.AsType[leftAlone](err)
	switch {
	case err == nil:
		result.Outcome = r.report(w, event.Done, w.Pods, "ready, with "+w.To.String(), nil)
	case skipped:
		result.Skip = string(reason)
		result.Outcome = r.report(w, event.Unchanged, 0, "left alone, since "+result.Skip, nil)
	case apierrors.IsNotFound(err):
		result.Outcome = r.report(w, event.Unchanged, w.Pods, "was deleted meanwhile", nil)
	case ctx.Err() != nil:
		result.Outcome = r.report(w, event.Stopped, 0, "stopped while it was rolling", nil)
	default:
		problems := problem.From(err)
		result.Outcome = r.report(w, event.Failed, 0, problems[0].Cause, problems)
	}
	return result
}

func (r *Runner) report(w Workload, state event.State, done int, message string, problems problem.List) event.Outcome {
	outcome := event.Outcome{Name: w.Row(), State: state, Message: text.Line(r.Masker.Safe(message)), Problems: problems.Map(r.Masker.Safe)}
	r.Emit(event.Event{
		Time: time.Now(), Type: event.Progress, Component: outcome.Name, State: state, Message: outcome.Message, Problems: outcome.Problems,
		Done: min(done, w.Pods), Total: w.Pods, Objects: []event.ObjectState{{Ref: w.Ref, Ready: state.Succeeded(), Message: outcome.Message}},
	})
	return outcome
}
