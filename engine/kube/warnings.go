package kube

import (
	"context"
	"regexp"
)

type listenerKey struct{}

// OnWarning returns a context whose requests tell listen of the API server's warnings. Those of other requests are dropped.
func OnWarning(ctx context.Context, listen func(message string)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listen)
}

type warningRelay struct{}

func (warningRelay) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	listen, wanted := ctx.Value(listenerKey{}).(func(string))
	if wanted && !noise.MatchString(message) {
		listen(message)
	}
}

// noise is what generated CRDs draw by the dozen, and does no harm: formats such as int32, and the patch rules of the built-in types that they embed.
var noise = regexp.MustCompile(`^unrecognized format|^unknown field ".*\.x-kubernetes-patch-(strategy|merge-key)"$`)
