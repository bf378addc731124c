package change

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"reflect"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"meshup/engine/lock"
	"meshup/engine/record"
)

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

// causeOf prefers the loss of the lock to whatever error it led to.
func causeOf(ctx context.Context, err error) error {
	if lostLock(ctx) {
		return lock.ErrLost
	}
	return err
}

func lostLock(held context.Context) bool { return errors.Is(context.Cause(held), lock.ErrLost) }
