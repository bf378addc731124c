package kube

import (
	"context"
	"net/http"
)

// Gate returns once a write may be sent. An error fails the write.
type Gate func(context.Context) error

// GateWrites has every write to the cluster pass a gate, until remove is called.
func (c *Cluster) GateWrites(gate Gate) (remove func()) {
	c.gate.Store(&gate)
	return func() { c.gate.CompareAndSwap(&gate, nil) }
}

type ungatedKey struct{}

// Ungated returns a context for the writes that open the gate.
func Ungated(ctx context.Context) context.Context { return context.WithValue(ctx, ungatedKey{}, true) }

type gatekeeper struct {
	next    http.RoundTripper
	cluster *Cluster
}

func (g gatekeeper) RoundTrip(request *http.Request) (*http.Response, error) {
	gate, ctx := g.cluster.gate.Load(), request.Context()
	if gate == nil || request.Method == http.MethodGet || ctx.Value(ungatedKey{}) != nil {
		return g.next.RoundTrip(request)
	}
	if err := (*gate)(ctx); err != nil {
		return nil, err
	}
	return g.next.RoundTrip(request)
}
