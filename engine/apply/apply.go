// Package apply carries out a plan: each step starts the moment that its needs
// are ready, and reports what it does as typed events.
package apply

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/plan"
	"meshup/engine/watch"
)

// DefaultTimeout bounds one component. It allows for a first pull on a node that has yet to be added.
const DefaultTimeout = 10 * time.Minute

// parallelWrites bounds the requests that one run has in flight.
const parallelWrites = 32

// Runner applies plans. Hold the lock while it does.
type Runner struct {
	Planner *plan.Planner
	Hub     *watch.Hub
	// Emit is called from several goroutines.
	Emit event.Sink
	// Timeout is for components that have none of their own. Zero means DefaultTimeout.
	Timeout           time.Duration
	RollbackOnFailure bool
	// OnlyNeeded skips the readiness of unchanged components that no changed one
	// needs, so that a broken part cannot hold up the step that gets away from it.
	OnlyNeeded bool

	cluster   *kube.Cluster
	writes    chan struct{}
	followers sync.WaitGroup
}

// Run returns when every step has ended, with their outcomes in the plan's order.
// A failure blocks only the steps that need the one that failed.
func (r *Runner) Run(ctx context.Context, p *plan.Plan) []event.Outcome {
	r.cluster, r.writes = r.Planner.Cluster, make(chan struct{}, parallelWrites)
	byName := map[string]*job{}
	jobs := make([]*job, len(p.Steps))
	for i, step := range p.Steps {
		jobs[i] = newJob(r, step)
		byName[step.Name] = jobs[i]
	}
	for _, j := range slices.Backward(jobs) {
		j.informNeeds(byName)
	}
	queueDefinitions(jobs)

	var all sync.WaitGroup
	for _, j := range jobs {
		all.Go(func() { j.runInTurn(ctx, byName) })
	}
	all.Wait()
	r.followers.Wait()

	outcomes := make([]event.Outcome, len(jobs))
	for i, j := range jobs {
		outcomes[i] = j.outcome
	}
	return outcomes
}

// informNeeds tells the steps that this one needs what depends on them. The steps that need this one have done so already.
func (j *job) informNeeds(jobs map[string]*job) {
	j.waitsAhead += ownWaits(j.step)
	leadsToWrites := j.step.Writes() || j.needed
	if j.step.Action == plan.Remove || !leadsToWrites {
		return
	}
	for _, name := range j.step.Needs {
		need := jobs[name]
		need.needed, need.waitsAhead = true, max(need.waitsAhead, j.waitsAhead)
	}
}

func (j *job) runInTurn(ctx context.Context, jobs map[string]*job) {
	defer close(j.ended)
	if !j.step.Writes() && !j.skipped() {
		looking, stop := context.WithCancel(ctx)
		defer stop()
		go health.Prefetch(looking, j.Hub, j.subjects())
	}

	blocker := j.awaitNeeds(ctx, jobs)
	j.awaitTurnToDefine(ctx)
	switch {
	case ctx.Err() != nil:
		j.end(event.Stopped, "not started", nil)
	case blocker != "":
		j.end(event.Blocked, "blocked by "+blocker, nil)
	default:
		j.run(ctx)
	}
}

// awaitNeeds returns once all needs are met, or with the name of one that has failed.
func (j *job) awaitNeeds(ctx context.Context, jobs map[string]*job) (blocker string) {
	type news struct {
		need string
		met  bool
	}
	waiting := slices.Compact(slices.Sorted(slices.Values(j.step.Needs)))
	heard := make(chan news, len(waiting))
	for _, name := range waiting {
		await := jobs[name].awaitEnd
		if slices.Contains(j.step.NeedsOnlyWritten, name) {
			await = jobs[name].awaitWritten
		}
		go func() { heard <- news{name, await()} }()
	}

	for len(waiting) > 0 {
		j.progress.say(event.Waiting, "waits for "+strings.Join(waiting, ", "))
		select {
		case latest := <-heard:
			if !latest.met {
				return latest.need
			}
			waiting = slices.DeleteFunc(waiting, func(name string) bool { return name == latest.need })
		case <-ctx.Done():
			return ""
		}
	}
	return ""
}

func (j *job) awaitEnd() (succeeded bool) {
	<-j.ended
	return j.outcome.State.Succeeded()
}

func (j *job) awaitWritten() (succeeded bool) {
	select {
	case <-j.written.reached:
		return true
	case <-j.ended:
		return j.outcome.State.Succeeded()
	}
}
