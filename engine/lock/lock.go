// Package lock lets one meshup at a time write to a cluster, by a Lease.
package lock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/watch"
)

// DefaultLength is how long the lock outlives a holder that died.
const DefaultLength = 15 * time.Second

// renewTimeout keeps a connection that has gone silent from using up all the tries.
const renewTimeout = 10 * time.Second

const doingAnnotation = "meshup.io/doing"

// Ref names the Lease.
var Ref = object.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: record.Namespace, Name: "meshup"}

// ErrLost is the cause with which a holder's context ends when it no longer has the lock.
var ErrLost = fmt.Errorf("%w", problem.Problem{
	Object: Ref.String(), Cause: "the lock was lost, so meshup stopped writing",
	Next: "check the connection to the cluster, then run the same command again",
})

// Holder says who has the lock and what for.
type Holder struct {
	Who   string    `json:"who"`
	Doing string    `json:"doing"`
	Since time.Time `json:"since"`
	// Until is when the lock lapses unless it is renewed, by the cluster's clock.
	Until time.Time `json:"until"`
}

func (h Holder) String() string {
	return fmt.Sprintf("%s (%s, since %s)", h.Who, h.Doing, h.Since.Local().Format(time.TimeOnly))
}

// HolderOf returns who holds a lease at the given time, or nil.
func HolderOf(lease *coordinationv1.Lease, now time.Time) *Holder {
	if lease == nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil {
		return nil
	}
	until := lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
	if !now.Before(until) {
		return nil
	}
	since := ptr.Deref(lease.Spec.AcquireTime, *lease.Spec.RenewTime).Time
	return &Holder{Who: *lease.Spec.HolderIdentity, Doing: lease.Annotations[doingAnnotation], Since: since, Until: until}
}

// Claim is a request for the lock.
type Claim struct {
	// Who must differ between processes.
	Who, Doing string
	Length     time.Duration
	// Waiting is told of each holder that the claim waits for.
	Waiting func(Holder)
}

// Acquire waits for the lock. While its renewal is overdue, every write to the cluster waits, so that none
// is sent once someone else could have taken over. held ends with ErrLost if they have, or if the cluster stays away.
func Acquire(ctx context.Context, cluster *kube.Cluster, claim Claim) (held context.Context, release func(), err error) {
	l := &lock{Claim: claim, cluster: cluster, leases: cluster.Typed.CoordinationV1().Leases(Ref.Namespace), tenure: newTenure(claim.Length)}
	if err := l.acquire(kube.Unfenced(ctx)); err != nil {
		return nil, nil, err
	}
	held, end := context.WithCancelCause(ctx)
	removeFence := cluster.FenceWrites(l.tenure.admit)

	// Renewal outlives an interrupt, so that the lock covers the writes of a clean stop.
	lasting := kube.Unfenced(context.WithoutCancel(ctx))
	renewing, stopRenewing := context.WithCancel(lasting)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		if lost := l.keep(renewing); lost {
			end(ErrLost)
		}
		l.tenure.end()
	})

	return held, func() {
		removeFence()
		stopRenewing()
		renewer.Wait()
		end(nil)
		l.release(lasting)
	}, nil
}

type lock struct {
	Claim
	cluster *kube.Cluster
	leases  typed.LeaseInterface
	tenure  *tenure
	// lease is as this holder last wrote it.
	lease *coordinationv1.Lease
}

func (l *lock) acquire(ctx context.Context) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	hub, told := watch.NewHub(watching, l.cluster), ""
	return hub.Until(ctx, func() (bool, time.Duration, error) {
		var other *Holder
		err := kube.Retry(ctx, func() (err error) {
			other, err = l.take(ctx)
			return err
		})
		if err != nil || other == nil {
			return true, 0, kube.Explain("take the lock", Ref.String(), err)
		}
		if other.Who != told {
			told = other.Who
			l.Waiting(*other)
		}
		hub.Get(Ref) // from here on, its release wakes this wait
		return false, max(other.Until.Sub(l.cluster.Now()), time.Millisecond), nil
	})
}

// take takes the lease, unless another holds it.
func (l *lock) take(ctx context.Context) (other *Holder, err error) {
	asked := time.Now()
	lease, err := l.leases.Get(ctx, Ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: Ref.Name}}
	} else if err != nil {
		return nil, err
	}

	now := new(metav1.NewMicroTime(l.cluster.Now()))
	if holder := HolderOf(lease, now.Time); holder != nil && !l.isOurs(lease) {
		return holder, nil
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, doingAnnotation, l.Doing)
	lease.Spec.HolderIdentity, lease.Spec.AcquireTime, lease.Spec.RenewTime = &l.Who, now, now
	lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(l.Length.Seconds())))

	if lease.ResourceVersion == "" {
		lease, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return l.take(ctx)
	}
	if err == nil {
		l.lease = lease
		l.tenure.extend(asked)
	}
	return nil, err
}

func (l *lock) isOurs(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == l.Who
}

// keep renews the lease until ctx ends, or the lock is lost.
func (l *lock) keep(ctx context.Context) (lost bool) {
	interval := l.Length / 5
	mayPass := func(err error) bool { return !errors.Is(err, ErrLost) }
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}

		// This gives up before any read that the same outage holds up does, so that the run ends for the right reason.
		patient, cancel := context.WithTimeout(ctx, kube.RetryBound-DefaultLength/3)
		err := kube.RetryWhile(patient, kube.RetryBound, mayPass, func() error { return l.renew(patient) })
		cancel()
		if err != nil {
			return ctx.Err() == nil
		}
	}
}

// renew works on a lease that has lapsed too. If it still names this holder, nobody else has had it since.
func (l *lock) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()

	asked := time.Now()
	err := l.rewrite(ctx, func(spec *coordinationv1.LeaseSpec) { spec.RenewTime = new(metav1.NewMicroTime(l.cluster.Now())) })
	if err == nil {
		l.tenure.extend(asked)
	}
	return err
}

// release is best effort: a lease that cannot be given back lapses.
func (l *lock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = kube.Retry(ctx, func() error {
		return l.rewrite(ctx, func(spec *coordinationv1.LeaseSpec) { spec.HolderIdentity = nil })
	})
}

// rewrite edits the lease, or returns ErrLost. It takes one request, unless the lease has been written since this holder last saw it.
func (l *lock) rewrite(ctx context.Context, edit func(*coordinationv1.LeaseSpec)) error {
	lease := l.lease.DeepCopy()
	for l.isOurs(lease) {
		edit(&lease.Spec)
		written, err := l.leases.Update(ctx, lease, metav1.UpdateOptions{})
		if err == nil {
			l.lease = written
			return nil
		}

		if apierrors.IsConflict(err) { // it was written or deleted since: see whose it is now
			lease, err = l.leases.Get(ctx, Ref.Name, metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) {
			return ErrLost
		}
		if err != nil {
			return err
		}
	}
	return ErrLost
}
