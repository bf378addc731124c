package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"reflect"
	"sync/atomic"
	"time"

	"meshup/engine/apply"
	"meshup/engine/event"
	"meshup/engine/lock"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/watch"
)

// ErrStale says that the cluster moved after the preview, and nothing was written. Plan the intent again, and ask again.
var ErrStale = errors.New("the cluster changed after the plan was made")

var runs atomic.Int64

// identity names this process in the lock and the records.
func identity() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // a holder without one is still told apart by its process
	return fmt.Sprintf("%s@%s, pid %d", name, host, os.Getpid())
}

// Run carries out a change, and the phases that follow it. emit gets one event at
// a time, and none after Run returns; rows that the preview did not have may appear.
// The error is ErrStale, or what kept the change from starting. All else is in the result.
func (s *Session) Run(ctx context.Context, c *Change, emit event.Sink) (*Result, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	journal := openJournal(s.LogDir, c, emit)
	r := &run{Session: s, emit: journal.emit, result: &Result{Command: c.Intent.Command, Cluster: c.Cluster}}
	began := time.Now()
	err := r.locked(ctx, c)
	if errors.Is(err, ErrStale) {
		journal.discard()
		return nil, err
	}
	if r.result.Interrupted = errors.Is(context.Cause(ctx), context.Canceled); err != nil && !r.result.Interrupted {
		r.result.Problems = problem.From(err).Map(c.Plan.Masker.Safe)
	}
	r.result.Took = time.Since(began)
	r.result.LogFile = journal.close(r.result)
	return r.result, nil
}

type run struct {
	*Session
	emit   event.Sink
	result *Result
}

func (r *run) notice(format string, args ...any) {
	r.emit(event.Event{Time: time.Now(), Type: event.Notice, Message: text.Line(fmt.Sprintf(format, args...))})
}

// locked takes the lock, unless there is nothing to write, and makes sure that the plan still holds.
func (r *run) locked(ctx context.Context, c *Change) error {
	if !c.Writes() && c.recordsAreCurrent() {
		return r.phases(ctx, c)
	}
	cluster := c.world.Cluster
	if err := record.EnsureNamespace(ctx, cluster); err != nil {
		return err
	}
	held, release, err := lock.Acquire(ctx, cluster, lock.Claim{
		Who: fmt.Sprintf("%s, run %d", identity(), runs.Add(1)), Doing: c.Intent.Command, Length: r.LeaseLength,
		Waiting: func(holder lock.Holder) { r.notice("waiting for the lock, held by %s", holder) },
	})
	if err != nil {
		return err
	}
	defer release()
	inventory, err := record.ReadInventory(held, cluster)
	if err != nil {
		return err
	}
	if stale, err := c.planner.Stale(held, c.Plan); stale || !reflect.DeepEqual(inventory, c.world.Inventory) || c.guard(held).Accept(c.Intent.Flags.Accept).Err() != nil {
		return ErrStale
	} else if err != nil {
		return err
	}
	err = r.phases(held, c)
	if errors.Is(context.Cause(held), lock.ErrLost) {
		return lock.ErrLost
	}
	return err
}

func (r *run) phases(ctx context.Context, c *Change) error {
	for {
		if passed, err := r.phase(ctx, c); err != nil || !passed || ctx.Err() != nil {
			if c.phase.Undo != nil {
				r.result.Undo = new(Perform(*c.phase.Undo, Flags{}))
			}
			if c.step != nil && !c.phase.Harmless {
				r.result.Resume = c.step.Resume()
			}
			return err
		}
		r.result.Notes = append(r.result.Notes, c.phase.Notes...)
		if c.phase.Then == nil {
			r.offerRestart(ctx, c)
			return nil
		}
		procedure := *c.procedure
		procedure.Next = c.phase.Then
		next := &Change{Intent: Perform(procedure, c.Intent.Flags)}
		if c.config.Path != "" {
			next.file = c.config
		}
		var err error
		if next.world, err = survey(ctx, c.world.Cluster); err == nil {
			err = r.plan(ctx, next, Observer{})
		}
		if err == nil {
			err = next.Err()
		}
		if err != nil {
			r.result.Resume = c.step.Resume()
			return err
		}
		c = next
		r.notice("%s", c.Title)
	}
}

// phase is the story of one round: record it, apply it, restart, record the outcome.
func (r *run) phase(ctx context.Context, c *Change) (passed bool, err error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	books := &books{Change: c, last: c.world.Inventory}
	if err := books.open(ctx); err != nil {
		return false, err
	}
	runner := &apply.Runner{
		Planner: c.planner, Hub: watch.NewHub(ctx, c.world.Cluster), Emit: r.emit, Timeout: r.Timeout,
		RollbackOnFailure: c.Intent.Flags.RollbackOnFailure && c.procedure == nil, OnlyNeeded: c.procedure != nil,
	}
	if c.procedure != nil {
		runner.Emit = r.withoutIdle(c)
	}
	outcomes := runner.Run(ctx, c.Plan)
	for i, step := range c.Plan.Steps {
		if c.procedure == nil || step.Writes() || !outcomes[i].State.Succeeded() {
			r.result.add(outcomes[i])
		}
		if outcomes[i].State == event.Done && c.procedure == nil {
			r.result.Notes = append(r.result.Notes, step.Notes...)
		}
	}
	if kept := keptBy(c.Plan); kept != "" && c.procedure == nil && succeeded(outcomes) {
		r.result.Notes = append(r.result.Notes, kept)
	}
	if passed = succeeded(outcomes); passed && c.phase.Restart != nil {
		var restarted []event.Outcome
		restarted, err = r.restart(ctx, c)
		// On the way back, a workload that is broken for its own reasons must not keep the cluster locked to the step.
		passed = succeeded(restarted) || c.phase.KeepGoing && ctx.Err() == nil
	}
	if errors.Is(context.Cause(ctx), lock.ErrLost) {
		return false, lock.ErrLost
	}
	finished := err == nil && passed && c.phase.Then == nil || c.phase.Harmless && ctx.Err() == nil
	return passed, cmp.Or(err, books.close(ctx, outcomes, finished))
}

// withoutIdle drops the events of a procedure's unchanged components: each phase would repeat them.
func (r *run) withoutIdle(c *Change) event.Sink {
	return func(e event.Event) {
		if step := c.Plan.Step(e.Component); step == nil || step.Writes() || e.State == event.Failed || e.Type != event.Progress {
			r.emit(e)
		}
	}
}
