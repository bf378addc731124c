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
	"meshup/engine/gate"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/logs"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/text"
	"meshup/engine/traffic"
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
	// Gate judges each workload by its traffic. Without one, ready pods are enough.
	Gate *gate.Gate
	// Check is the user's own check of a batch that has passed. It may be nil.
	Check func(ctx context.Context, batch []Workload) error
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
			r.report(w, event.Waiting, 0, fmt.Sprintf("batch %d of %d: %s", i+1, len(batches), w.turn()))
		}
	}

	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	awaitBaselines := r.readBaselines(reading, batches, 0)

	var results []Result
	var unproven []Workload
	for i := range batches {
		if len(unproven) > 0 {
			return append(results, r.callOff(ctx, slices.Concat(batches[i:]...), unproven)...), nil
		}
		batch := awaitBaselines()
		if ctx.Err() != nil {
			return append(results, r.callOff(ctx, slices.Concat(batches[i:]...), nil)...), nil
		}
		awaitBaselines = r.readBaselines(reading, batches, i+1) // while this batch rolls, so that it costs no time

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
	return slices.DeleteFunc(slices.Concat(batches...), func(w Workload) bool { return !w.RollsUnasked() })
}

func (r *Runner) runBatch(ctx context.Context, batch []Workload) []Result {
	results := make([]Result, len(batch))
	var all sync.WaitGroup
	for i, w := range batch {
		all.Go(func() {
			began := time.Now()
			verdict, err := r.restart(ctx, &w)
			results[i] = r.conclude(ctx, w, verdict, err)
			results[i].Outcome.Took = time.Since(began)
			if r.Check != nil && results[i].Outcome.State == event.Done {
				r.report(w, event.Running, w.Pods, "waits for the gate's command")
			} else {
				r.announce(w, results[i].Outcome, w.Pods)
			}
		})
	}

	all.Wait()
	if r.Check != nil {
		r.check(ctx, results)
	}
	return results
}

// check has the user's command judge the workloads that have passed so far, unless the batch has failed already.
func (r *Runner) check(ctx context.Context, results []Result) {
	var passed []Workload
	failed := false
	for _, result := range results {
		failed = failed || !result.Outcome.State.Succeeded()
		if result.Outcome.State == event.Done {
			passed = append(passed, result.Workload)
		}
	}

	var err error
	if failed {
		err = errUnchecked
	} else if len(passed) > 0 {
		err = r.Check(ctx, passed)
	}
	for i, result := range results {
		if result.Outcome.State == event.Done {
			results[i] = r.conclude(ctx, result.Workload, result.Outcome.Traffic, err)
			results[i].Outcome.Took = result.Outcome.Took
			if results[i].Outcome.State == event.Failed {
				results[i].Outcome.Message = "is ready, but the gate's command " + results[i].Outcome.Message
			}
			r.announce(result.Workload, results[i].Outcome, result.Pods)
		}
	}
}

var errUnchecked = errors.New("restarted, but the gate's command did not run, since the batch had failed")

// callOff ends the rows of the workloads whose turn will not come.
func (r *Runner) callOff(ctx context.Context, waiting, failed []Workload) (results []Result) {
	state, message := event.Stopped, "not restarted"
	if ctx.Err() == nil {
		state, message = event.Blocked, "not restarted, since "+failed[0].Row()+" is unhealthy"
	}
	for _, w := range waiting {
		results = append(results, Result{Workload: w, Outcome: r.report(w, state, 0, message)})
	}
	return results
}

// quickRestart is how long a restart goes without its logs. Each container's is a request, and nobody reads those of one that just passes.
const quickRestart = 3 * time.Second

// restart is the story of one workload: roll it, wait for it, and watch it stay well. The verdict is nil without a gate.
func (r *Runner) restart(run context.Context, w *Workload) (verdict *traffic.Verdict, err error) {
	follower := r.follow(run, *w)
	defer follower.Stop()
	ctx, cancel := context.WithTimeoutCause(run, r.Timeout, health.ErrTimeout)
	defer cancel()

	rollout, err := r.roll(ctx, *w)
	if err != nil {
		return nil, err
	}
	w.stamp = rollout.stamp

	showLogs := time.AfterFunc(quickRestart, func() { follower.Add(w.Ref) })
	err = r.awaitRolled(ctx, *w, rollout.Subject)
	if err == nil {
		verdict, err = r.prove(run, *w)
	}
	if showLogs.Stop() && err != nil {
		follower.Add(w.Ref)
	}
	return verdict, err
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

func (r *Runner) conclude(ctx context.Context, w Workload, verdict *traffic.Verdict, err error) Result {
	result := Result{Workload: w}
	reason, skipped := errors.AsType[leftAlone](err)
	switch {
	case err == nil && verdict != nil:
		result.Outcome = r.outcome(w, event.Done, "on "+w.To.String()+"; "+verdict.String(), nil)
	case err == nil:
		result.Outcome = r.outcome(w, event.Done, "ready, with "+w.To.String(), nil)
	case skipped:
		result.Skip = string(reason)
		result.Outcome = r.outcome(w, event.Unchanged, "left alone, since "+result.Skip, nil)
	case apierrors.IsNotFound(err):
		result.Outcome = r.outcome(w, event.Unchanged, "was deleted meanwhile", nil)
	case ctx.Err() != nil:
		result.Outcome = r.outcome(w, event.Stopped, "stopped before it had passed", nil)
	case errors.Is(err, errUnchecked):
		result.Outcome = r.outcome(w, event.Blocked, err.Error(), nil)
	default:
		problems := problem.From(err)
		result.Outcome = r.outcome(w, event.Failed, problems[0].Cause, problems)
	}

	result.Outcome.JudgedAgain = err == nil && w.onlyJudged()
	if verdict != nil {
		result.Outcome.Traffic = new(*verdict)
		result.Outcome.Traffic.Reason = text.Line(r.Masker.Safe(verdict.Reason))
	}
	return result
}

func (r *Runner) outcome(w Workload, state event.State, message string, problems problem.List) event.Outcome {
	return event.Outcome{Name: w.Row(), State: state, Message: text.Line(r.Masker.Safe(message)), Problems: problems.Map(r.Masker.Safe)}
}

func (r *Runner) report(w Workload, state event.State, readyPods int, message string) event.Outcome {
	outcome := r.outcome(w, state, message, nil)
	r.announce(w, outcome, readyPods)
	return outcome
}

func (r *Runner) announce(w Workload, outcome event.Outcome, readyPods int) {
	r.Emit(event.Event{
		Time: time.Now(), Type: event.Progress, Component: outcome.Name, State: outcome.State, Message: outcome.Message,
		Problems: outcome.Problems, Traffic: outcome.Traffic, Done: min(readyPods, w.Pods), Total: w.Pods,
		Objects: []event.ObjectState{{Ref: w.Ref, Ready: outcome.State.Succeeded(), Message: outcome.Message}},
	})
}
