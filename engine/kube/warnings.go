package kube

import (
	"context"
	"strings"
)

type listenerKey struct{}

// OnWarning returns a context whose requests tell listen of the API server's warnings. Those of other requests are dropped.
func OnWarning(ctx context.Context, listen func(message string)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listen)
}

type warningRelay struct{}

func (warningRelay) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	listen, wanted := ctx.Value(listenerKey{}).(func(string))
	// Kubernetes 1.34 says this of nearly every CRD, for formats such as int32 that do no harm.
	isNoise := strings.HasPrefix(message, "unrecognized format")
	if wanted && !isNoise {
		listen(message)
	}
}
