package lock

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
)

func TestOneHolderAtATime(t *testing.T) {
	box := sandboxtest.Start(t, sandbox.Options{})
	intercepted, err := kube.Connect(t.Context(), kube.Connection{Kubeconfig: box.KubeconfigPath()})
	require.NoError(t, err)
	direct, err := kube.ConnectWith(t.Context(), box.RESTConfig(), "direct")
	require.NoError(t, err)
	require.NoError(t, record.EnsureNamespace(t.Context(), direct))

	type taken struct {
		held    context.Context
		release func()
		err     error
	}
	claim := func(cluster *kube.Cluster, who string, length time.Duration) (<-chan Holder, <-chan taken) {
		told, got := make(chan Holder, 1), make(chan taken, 1)
		go func() {
			held, release, err := Acquire(t.Context(), cluster, Claim{Who: who, Doing: "apply", Length: length, Waiting: func(h Holder) { told <- h }})
			got <- taken{held, release, err}
		}()
		return told, got
	}

	// An hour's lease: only its release can let the second in.
	_, got := claim(direct, "first", time.Hour)
	first := <-got
	require.NoError(t, first.err)
	told, got := claim(intercepted, "second", 2*time.Second)
	require.Contains(t, (<-told).String(), "first (apply, since ")
	require.Empty(t, got)
	first.release()
	second := <-got
	require.NoError(t, second.err)

	// A holder that is cut off must have stopped by the time its lease is taken over.
	told, got = claim(direct, "third", time.Hour)
	require.Equal(t, "second", (<-told).Who)
	box.Intercept(func(sandbox.Request) int { return http.StatusServiceUnavailable })
	third := <-got
	require.NoError(t, third.err)
	require.ErrorIs(t, context.Cause(second.held), ErrLost)

	box.Intercept(nil)
	second.release()
	told, _ = claim(direct, "fourth", time.Hour)
	require.Equal(t, "third", (<-told).Who, "a former holder must not release another's lock")
}
