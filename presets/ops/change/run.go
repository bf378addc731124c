package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"meshup/engine/event"
	"meshup/engine/lock"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/runlog"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets/config"
	"meshup/presets/spec"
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

	carryOut := r.underLock
	if len(c.Phases) == 1 && r.first.idle() {
		carryOut = r.withoutLock
	}
	err := carryOut(ctx, c)
	if errors.Is(err, ErrStale) {
		log.Discard()
		return nil, err
	}
	if err != nil {
		r.conclude(ctx, err)
	}

	r.result.LogFile = log.Close(r.result.Summary())
	return r.result, nil
}

// withoutLock is for a change that writes nothing, and only waits for what is there to be ready.
// Its error is ErrStale if there turns out to be a workload to restart.
func (r *run) withoutLock(ctx context.Context, _ *Change) error {
	r.unlocked = true
	err := r.carryOut(ctx)
	if errors.Is(err, ErrStale) {
		return err
	}
	r.conclude(ctx, err)
	return nil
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

// afterWayBack is the result of a command that only finished going back from its own earlier failure.
func afterWayBack(asked Intent, back *Result) *Result {
	return &Result{Command: asked.Command, Cluster: back.Cluster, Interrupted: back.Interrupted, Took: back.Took, WayBack: back, Problems: problem.List{{
		Object: asked.String(), Cause: "had failed in an earlier run, which was cut short on its way back",
		Next: "that run's log has the cause; running the command once more tries the upgrade again",
	}}}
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
	// restarted are the workloads that have passed.
	restarted []restart.Workload
	// unlocked is true for a run that was planned to write nothing, and must not.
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
	return &run{Driver: d, job: c.job, first: c.Phases[0], planned: c.watches, emit: emit, began: time.Now(), result: result}
}

func (r *run) notice(format string, args ...any) {
	r.emit(event.Event{Time: time.Now(), Type: event.Notice, Message: text.Line(fmt.Sprintf(format, args...))})
}

// runsBegun tells this process's runs apart in the lock.
var runsBegun atomic.Int64

// identity names this process in the lock and the records.
func identity() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // a holder without one is still told apart by its process
	return fmt.Sprintf("%s@%s, pid %d", name, host, os.Getpid())
}

// lock takes the lock, and makes sure that the plan still holds.
func (r *run) lock(ctx context.Context) (held context.Context, release func(), err error) {
	cluster := r.first.from.Cluster
	if err := record.EnsureNamespace(ctx, cluster); err != nil {
		return nil, nil, err
	}
	held, release, err = lock.Acquire(ctx, cluster, lock.Claim{
		Who: fmt.Sprintf("%s, run %d", identity(), runsBegun.Add(1)), Doing: string(r.job.Command), Length: r.LeaseLength,
		Waiting: func(holder lock.Holder) { r.notice("waiting for the lock, held by %s", holder) },
	})
	if err != nil {
		return nil, nil, err
	}
	if err := r.checkFresh(held); err != nil {
		release()
		return nil, nil, err
	}
	return held, release, nil
}

// checkFresh returns ErrStale if the records, the objects or what guards a removal have changed since the plan.
func (r *run) checkFresh(ctx context.Context) error {
	planned := r.first.from
	var checks errgroup.Group
	checks.Go(func() error {
		inventory, err := record.ReadInventory(ctx, planned.Cluster)
		return staleIf(!reflect.DeepEqual(inventory, planned.Inventory), err)
	})
	if r.job.isStep() { // it starts from the stored config
		checks.Go(func() error {
			stored, err := record.ReadConfig(ctx, planned.Cluster)
			return staleIf(!sameConfig(stored, planned.stored), err)
		})
	}
	checks.Go(func() error {
		moved, err := r.first.planner.Stale(ctx, r.first.Plan)
		return staleIf(moved, err)
	})

	guarded := r.job.accept(r.first.guard(ctx))
	if err := checks.Wait(); err != nil {
		return err
	}
	if guarded.Err() != nil {
		return ErrStale
	}
	return nil
}

// staleIf returns the error of a read, or else ErrStale if what was read has moved.
func staleIf(moved bool, err error) error {
	if moved && err == nil {
		return ErrStale
	}
	return err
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

// causeOf prefers the loss of the lock to whatever error it led to.
func causeOf(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), lock.ErrLost) {
		return lock.ErrLost
	}
	return err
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

// freeIfDue clears the step's record when a phase that leaves nothing half done is refused at its turn.
func (r *run) freeIfDue(ctx context.Context, phase spec.Phase) error {
	if !phase.FreesOnFailure || ctx.Err() != nil {
		return nil
	}
	cluster := r.first.from.Cluster
	inventory, err := record.ReadInventory(ctx, cluster)
	if err != nil {
		return err
	}
	inventory.Step = nil
	return record.Save(ctx, cluster, inventory.Object())
}

// stopShort puts in the result the ways on from a phase that failed.
func (r *run) stopShort(phase spec.Phase) {
	if r.job.isStep() && !phase.FreesOnFailure {
		r.result.Resume = r.job.record.Resume()
	}
	if phase.Undo != "" {
		r.result.Undo = new(r.job.wayBack(phase.Undo))
	}
	if r.job.Applies() && !r.job.Flags.RollbackOnFailure {
		r.result.Undo = failedUpgrades(r.first, r.result.Outcomes)
	}
}

// failedUpgrades is the intent to return the releases whose upgrade failed to their last good revision, or nil if there are none.
func failedUpgrades(phase *Phase, outcomes []event.Outcome) *Intent {
	var names []string
	for _, outcome := range outcomes {
		if step := phase.Plan.Step(outcome.Name); outcome.State == event.Failed && step != nil && step.CanGoBack() {
			names = append(names, outcome.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return &Intent{Command: spec.RollBack, Args: names}
}

func (r *run) conclude(ctx context.Context, err error) {
	r.result.Took = time.Since(r.began)
	r.result.Interrupted = errors.Is(context.Cause(ctx), context.Canceled)
	if !r.result.Interrupted {
		r.result.Problems = append(r.result.Problems, problem.From(err)...).Map(r.job.masker.Safe)
	}
}

// goBackIfAsked undoes a step that failed, under the same lock, so that nobody can get in between.
func (r *run) goBackIfAsked(ctx, held context.Context) {
	undo := r.result.Undo
	unasked := r.job.Flags.RollbackOnFailure || r.job.Command == spec.Upgrade
	if undo == nil || !unasked || held.Err() != nil {
		return
	}
	r.notice("%s failed; going back", r.job.Command)

	file, _ := r.reloadFile() // a file that cannot be read must not block the way back
	c, err := r.Plan(held, r.first.from.Cluster, *undo, file, Observer{})
	if err == nil {
		err = c.Err()
	}
	if err != nil {
		r.result.WayBack = &Result{Command: undo.Command, Cluster: r.result.Cluster, Problems: problem.From(Clean(ctx, err))}
		return
	}

	c.job.record.Undoing = r.job.record.Command
	back := r.newRun(c, r.emit)
	back.conclude(ctx, back.carryOut(held))
	r.result.WayBack, r.result.Undo, r.result.Resume = back.result, nil, ""
	r.stored = cmp.Or(back.stored, r.stored)
}

func (r *run) reloadFile() (*config.Config, error) {
	if r.job.file == nil {
		return nil, nil
	}
	return config.Load(r.job.file.Path)
}
