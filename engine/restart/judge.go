package restart

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/event"
	"meshup/engine/gate"
	"meshup/engine/health"
	"meshup/engine/problem"
	"meshup/engine/traffic"
	"meshup/engine/watch"
)

// PodsOf follows the pods of a workload's present template.
func PodsOf(hub *watch.Hub, w Workload) gate.Pods {
	return func() []*corev1.Pod {
		live, _ := hub.Get(w.Ref)
		pods, _ := health.NewestPods(hub, live)
		return pods
	}
}

func (r *Runner) podsOf(w Workload) gate.Pods { return PodsOf(r.Hub, w) }

// ReadBaselines begins to read the traffic of the workloads that have no baseline yet.
// The function that it returns waits until enough has been seen, and gives the workloads with their baselines.
func ReadBaselines(ctx context.Context, g *gate.Gate, hub *watch.Hub, workloads []Workload) (awaitBaselines func() []Workload) {
	workloads = slices.Clone(workloads)
	due := make(chan struct{})
	var all sync.WaitGroup
	for i, w := range workloads {
		if g != nil && w.Before == nil {
			all.Go(func() { workloads[i].Before = new(g.Before(ctx, PodsOf(hub, w), due)) })
		}
	}
	return func() []Workload {
		close(due)
		all.Wait()
		return workloads
	}
}

// readBaselines is ReadBaselines for one of the batches, or for none past the last.
func (r *Runner) readBaselines(ctx context.Context, batches [][]Workload, index int) func() []Workload {
	if index >= len(batches) {
		return nil
	}
	batch := slices.Clone(batches[index])
	for i, w := range batch {
		// Its new pods would be compared with themselves.
		if w.Before == nil && w.RollsUnasked() {
			batch[i].Before = &traffic.Baseline{Unreadable: "it had begun to roll by then"}
		}
	}
	return ReadBaselines(ctx, r.Gate, r.Hub, batch)
}

func (r *Runner) firstTrial(w Workload) *traffic.Trial {
	if w.onlyJudged() {
		return traffic.NewRetrial(r.Gate.Limits(), *w.Before)
	}
	return traffic.NewTrial(r.Gate.Limits(), *w.Before)
}

// judge returns the gate's verdict, and a problem if that is a failure.
func (r *Runner) judge(ctx context.Context, w Workload, trial *traffic.Trial) (*traffic.Verdict, error) {
	verdict := r.Gate.After(ctx, r.podsOf(w), trial, func(soFar traffic.Verdict) {
		if soFar.Outcome == traffic.Judging {
			outcome := r.outcome(w, event.Running, soFar.String(), nil)
			outcome.Traffic = &soFar
			r.announce(w, outcome, w.Pods)
		}
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case verdict.Outcome == traffic.Failed:
		return &verdict, problem.Problem{
			Object: w.String(), Cause: "is ready, but " + verdict.Reason, Evidence: verdict.Lines(),
			Next: "find what differs for it on " + w.To.String() + "; the logs of its proxy are the place to start",
		}
	}
	return &verdict, nil
}
