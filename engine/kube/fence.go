package kube

import (
	"context"
	"net/http"
)

// Fence returns once a write may be sent. An error fails the write.
type Fence func(context.Context) error

// FenceWrites has every write to the cluster pass a fence, until remove is called.
func (c *Cluster) FenceWrites(fence Fence) (remove func()) {
	c.fence.Store(&fence)
	return func() { c.fence.CompareAndSwap(&fence, nil) }
}

type unfencedKey struct{}

// Unfenced returns a context for the writes that keep the lock, which a fence must not hold up.
func Unfenced(ctx context.Context) context.Context {
	return context.WithValue(ctx, unfencedKey{}, true)
}

type fencedTransport struct {
	next    http.RoundTripper
	cluster *Cluster
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	fence, ctx := t.cluster.fence.Load(), request.Context()
	if fence == nil || request.Method == http.MethodGet || ctx.Value(unfencedKey{}) != nil {
		return t.next.RoundTrip(request)
	}
	if err := (*fence)(ctx); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(request)
}
