package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/logs"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// job is one step being carried out.
type job struct {
	*Runner
	// name is for other jobs to read, since this one may replace its step at any time.
	name string
	step *plan.Step
	// needed is true when a step that writes depends on this one.
	needed bool
	// waitsAhead is the most waits for pods that lie, one after another, between this step's start and the run's end.
	waitsAhead int
	// definesAfter is the step whose CRDs go before this one's, or nil.
	definesAfter *job
	// defined is reached once the step's CRDs are established, and written once all its objects exist.
	defined, written milestone

	// release is the step's content as a revision, if that was made while it waited.
	release *helm.Release
	// establishing has a channel for each wave of new CRDs that nothing has waited for yet.
	establishing []<-chan discovery
	// established is when discovery last announced one of the step's new kinds.
	established time.Time
	// versions holds each object as its write left it.
	versions map[string]object.Object
	progress *progress
	follower *logs.Follower
	started  time.Time
	outcome  event.Outcome
	ended    chan struct{}
}

// milestone is a point in a step that others wait for.
type milestone struct {
	reached <-chan struct{}
	reach   func()
}

func newMilestone() milestone {
	reached := make(chan struct{})
	return milestone{reached, sync.OnceFunc(func() { close(reached) })}
}

func newJob(r *Runner, step *plan.Step) *job {
	return &job{
		defined: newMilestone(), written: newMilestone(),
		Runner: r, name: step.Name, step: step, versions: map[string]object.Object{},
		progress: newProgress(step, r.Planner.Masker, r.Emit), ended: make(chan struct{}),
	}
}

func (j *job) skipped() bool { return j.OnlyNeeded && !j.step.Writes() && !j.needed }

func (j *job) run(run context.Context) {
	j.started = time.Now()
	if j.skipped() {
		j.end(event.Unchanged, "unchanged", nil)
		return
	}
	if j.step.Action == plan.Remove {
		j.progress.say(event.Running, "deleting its objects")
	} else if j.step.Writes() {
		j.progress.say(event.Running, "writing its objects")
	}

	err := j.attempt(run)
	switch {
	case err != nil && run.Err() != nil:
		j.end(event.Stopped, "stopped at: "+j.progress.lastMessage(), nil)
	case err != nil && j.RollbackOnFailure && j.step.CanGoBack():
		j.rollBack(run, problem.From(err))
	case err != nil:
		j.end(event.Failed, problem.From(err)[0].Cause, append(problem.From(err), j.progress.warnings()...))
	case j.step.Action == plan.Remove:
		j.end(event.Done, "removed", j.progress.warnings())
	case j.step.Writes():
		j.end(event.Done, j.progress.summary(), j.progress.warnings())
	default:
		j.end(event.Unchanged, "unchanged", j.progress.warnings())
	}
}

func (j *job) attempt(run context.Context) error {
	timeout := cmp.Or(j.step.Timeout, j.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(run, timeout, health.ErrTimeout)
	defer cancel()
	defer j.stopFollowing()
	j.establishing = nil // those of an attempt that failed
	carryOut := j.install
	if j.step.Action == plan.Remove {
		carryOut = j.remove
	}
	err := carryOut(ctx)
	if errors.Is(err, health.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return problem.Problem{
			Object: j.step.Name, Cause: fmt.Sprintf("timed out after %s at: %s", timeout, j.progress.lastMessage()),
			Next: "check the connection to the cluster, then run the same command again",
		}
	}
	return err
}

// install tells the story of a component. Every write in it may be repeated, so
// a kill anywhere is mended by planning again.
func (j *job) install(ctx context.Context) error {
	if err := j.spare(ctx); err != nil {
		return err
	}
	if err := j.deleteAll(ctx, slices.DeleteFunc(j.step.All(), func(c *plan.Change) bool { return !c.First })); err != nil {
		return err
	}
	if err := j.writeAll(ctx, j.step.Direct); err != nil {
		return err
	}
	if !j.step.Revise {
		return j.awaitReady(ctx, func() error { return nil })
	}

	if err := j.fillInLate(ctx); err != nil {
		return err
	}
	revision, err := j.begin(ctx)
	if err != nil {
		return err
	}
	if err := j.writeRelease(ctx); err != nil {
		j.markFailed(ctx, revision, err)
		return err
	}
	return j.markDeployed(ctx, revision)
}

// writeRelease is the work that a pending revision stands for.
func (j *job) writeRelease(ctx context.Context) error {
	if err := j.runHooks(ctx, "pre-"); err != nil {
		return err
	}
	if err := j.writeAll(ctx, j.step.Changes); err != nil {
		return err
	}
	if err := j.awaitEstablished(ctx); err != nil { // nothing is deleted in favour of a kind that cannot be served
		return err
	}
	if err := j.deleteAll(ctx, j.step.Changes); err != nil {
		return err
	}
	return j.awaitReady(ctx, func() error { return j.runHooks(ctx, "post-") })
}

// fillInLate works on copies: the plan may still be on a screen.
func (j *job) fillInLate(ctx context.Context) error {
	if j.step.Late == nil {
		return nil
	}
	step := *j.step
	step.Content.Objects, step.Changes = nil, slices.Clone(step.Changes)
	for _, o := range j.step.Content.Objects {
		step.Content.Objects = append(step.Content.Objects, o.DeepCopy())
	}
	if err := step.Late(ctx, j.cluster, step.Content.Objects); err != nil {
		return err
	}
	for i, o := range step.Content.Objects { // the plan lists the changes of wanted objects first, in their order
		step.Changes[i] = new(*step.Changes[i])
		step.Changes[i].Wanted = helm.Owned(o, step.Content.Name, step.Content.Namespace)
	}
	j.step = &step
	return nil
}

func (j *job) rollBack(run context.Context, causes problem.List) {
	j.progress.say(event.Running, "rolling back after: "+causes[0].Cause)
	back := j.Planner.Rollback(run, j.step.Entry)
	back.Timeout = j.step.Timeout

	err := back.Problems.Err()
	if err == nil {
		j.step, j.release, j.progress = back, nil, newProgress(back, j.Planner.Masker, j.Emit)
		err = j.attempt(run)
	}
	if err != nil {
		j.end(event.Failed, causes[0].Cause+"; the rollback failed too", append(causes, problem.From(err)...))
		return
	}
	j.end(event.Failed, fmt.Sprintf("%s; rolled back to revision %d", causes[0].Cause, back.Deployed.Revision()), causes)
}

func (j *job) end(state event.State, message string, problems problem.List) {
	final := j.progress.finish(state, message, problems)
	j.outcome = event.Outcome{Name: j.step.Name, State: state, Message: final.Message, Problems: final.Problems}
	if !j.started.IsZero() {
		j.outcome.Took = time.Since(j.started)
	}
}

// follow streams the logs and events of objects until the attempt ends.
func (j *job) follow(ctx context.Context, refs ...object.Ref) {
	if j.follower == nil {
		reader := logs.Reader{Cluster: j.cluster, Masker: j.Planner.Masker}
		since, name := j.cluster.Now().Add(-time.Since(j.started)), j.step.Name
		j.follower = reader.Follow(context.WithoutCancel(ctx), j.Hub, since, func(e event.Event) {
			e.Component = name
			j.Emit(e)
		})
	}
	j.follower.Add(refs...)
}

func (j *job) stopFollowing() {
	if follower := j.follower; follower != nil {
		j.follower = nil
		j.followers.Go(follower.Stop) // its last lines need not hold up the steps that wait for this one
	}
}
