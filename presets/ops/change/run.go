package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/runlog"
	"meshup/engine/text"
	"meshup/engine/watch"
)

// ErrStale says that the cluster moved after the preview, and nothing was written. Plan the intent again, and ask again.
var ErrStale = errors.New("the cluster changed after the plan was made")

// MaxReplans is how often an intent is planned again, unasked, for a cluster that keeps moving.
const MaxReplans = 5

// Run carries out a change. emit gets one event at a time, and none after Run returns; rows that the preview
// did not have may appear. The error is ErrStale, or the problems that block the change. All else is in the result.
func (d *Driver) Run(ctx context.Context, c *Change, emit event.Sink) (*Result, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	log := runlog.Open(d.LogDir, fmt.Sprintf("meshup %s on %s\n%s", c.Intent, c.Cluster.Context, c.Summary()), emit)
	r := d.newRun(c, log.Emit)
	r.unlocked = len(c.Phases) == 1 && r.first.idle()

	var err error
	if r.unlocked {
		err = r.carryOut(ctx)
	} else {
		err = r.underLock(ctx, c)
	}
	if errors.Is(err, ErrStale) {
		log.Discard()
		return nil, err
	}
	if r.unlocked || err != nil { // a run that got the lock has concluded under it
		r.conclude(ctx, err)
	}

	r.result.LogFile = log.Close(r.result.Summary())
	return r.result, nil
}

// underLock is all that a run writes. Its error is what kept it from beginning.
func (r *run) underLock(ctx context.Context, c *Change) error {
	held, release, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer release()

	concludeHistory := r.enterHistory(held, c)
	r.conclude(ctx, r.carryOut(held))
	r.goBackIfAsked(ctx, held)
	if c.asked.Command != c.Intent.Command {
		r.result = afterWayBack(c.asked, r.result)
	}
	concludeHistory(held, r.result)
	return nil
}

// run is one change being carried out.
type run struct {
	*Driver
	job   job
	first *Phase
	// planned are the plan's watches, and hub the run's, which may be the same.
	planned *watches
	hub     *watch.Hub
	emit    event.Sink
	began   time.Time
	result  *Result
	// unplanned are the installed components that the plan has not read. learnSecrets reads them before the first restart.
	unplanned    []record.Entry
	learnSecrets sync.Once
	// restarted are the workloads that have passed.
	restarted []restart.Workload
	// unlocked is true for a run that was planned to write nothing, and only waits for what is there to be ready.
	// It ends with ErrStale if there turns out to be a workload to restart.
	unlocked bool
	// stored is the last config that the run wrote, and erased is true if it deleted the records.
	stored *record.Config
	erased bool
}

func (d *Driver) newRun(c *Change, emit event.Sink) *run {
	result := &Result{Command: c.Intent.Command, Cluster: c.Cluster}
	if c.Intent.Undoes != nil {
		result.typed = c.Intent.String()
	}
	first := c.Phases[0]
	unplanned := slices.DeleteFunc(first.from.Inventory.Installed(), func(entry record.Entry) bool { return c.Plan.Step(entry.Name) != nil })
	return &run{Driver: d, job: c.job, first: first, planned: c.watches, unplanned: unplanned, emit: emit, began: time.Now(), result: result}
}

func (r *run) notice(format string, args ...any) {
	r.emit(event.Event{Time: time.Now(), Type: event.Notice, Message: text.Line(fmt.Sprintf(format, args...))})
}

// carryOut runs the phases in order. Each after the first is planned again when its turn comes, from the cluster as the last one left it.
func (r *run) carryOut(ctx context.Context) (err error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watching := r.planned
	if !watching.take() {
		watching = startWatches(ctx, r.first.from.Cluster, r.job.Command)
	}
	defer watching.stop()
	r.hub = watching.Hub

	phase := r.first
	for i, written := range r.job.procedure.Phases {
		if i > 0 {
			r.notice("%s", written.Title)
			phase, err = r.replan(ctx, i)
		}
		if err != nil {
			r.stopShort(written)
			freeErr := r.freeIfDue(ctx, written)
			return causeOf(ctx, slices.Concat(problem.From(err), problem.From(freeErr)))
		}

		passed, err := r.runPhase(ctx, phase)
		if !passed || err != nil {
			r.stopShort(written)
			return causeOf(ctx, err)
		}
	}

	if r.result.OK() {
		r.result.Notes = append(r.result.Notes, r.job.procedure.Notes...)
	}
	r.offerRestart(ctx)
	return nil
}

func (r *run) replan(ctx context.Context, index int) (*Phase, error) {
	now, err := readState(ctx, r.first.from.Cluster)
	if err != nil {
		return nil, err
	}
	phase, err := r.planPhase(ctx, r.job, now, index, index, Observer{})
	if err != nil {
		return nil, err
	}
	if _, err := r.job.foresee(ctx, r.hub, []*Phase{phase}); err != nil {
		return nil, err
	}

	guarded := r.job.accept(phase.guard(ctx))
	return phase, slices.Concat(phase.Plan.AllProblems(), guarded).Err()
}

func (r *run) conclude(ctx context.Context, err error) {
	r.result.Took = time.Since(r.began)
	r.result.Interrupted = errors.Is(context.Cause(ctx), context.Canceled)
	if !r.result.Interrupted {
		r.result.Problems = append(r.result.Problems, problem.From(err)...).Map(r.job.masker.Safe)
	}
}
