package cluster

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// Queue holds the names of objects that need attention.
type Queue = workqueue.TypedRateLimitingInterface[cache.ObjectName]

// Source is something whose changes can wake a loop.
type Source interface {
	Notify(wake func())
}

// NewQueue returns a queue that workers drain through sync once the cluster is started.
// A failure is retried, since it is mostly a stale cache or an API server that is restarting.
func (c *Cluster) NewQueue(workers int, sync func(context.Context, cache.ObjectName) error) Queue {
	queue := workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Second))
	context.AfterFunc(c.ctx, queue.ShutDown)
	work := func() {
		for {
			name, closed := queue.Get()
			if closed || c.ctx.Err() != nil {
				return
			}
			if sync(c.ctx, name) != nil {
				queue.AddRateLimited(name)
			} else {
				queue.Forget(name)
			}
			queue.Done(name)
		}
	}
	for range workers {
		c.workers = append(c.workers, work)
	}
	return queue
}

// Loop runs reconcile, one call at a time, whenever a source changes. It suits kinds with
// few objects. The result asks for another run after a delay.
func (c *Cluster) Loop(reconcile func(context.Context) error, sources ...Source) (wakeAfter func(time.Duration)) {
	queue := c.NewQueue(1, func(ctx context.Context, _ cache.ObjectName) error { return reconcile(ctx) })
	for _, source := range sources {
		source.Notify(func() { queue.Add(cache.ObjectName{}) })
	}
	return func(delay time.Duration) { queue.AddAfter(cache.ObjectName{}, delay) }
}
