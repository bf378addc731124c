package lock

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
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

	write := func(name string) <-chan error {
		result := make(chan error, 1)
		go func() {
			result <- record.Save(context.WithoutCancel(second.held), intercepted, object.New(object.ConfigMap(record.Namespace, name), nil))
		}()
		return result
	}
	leaseLapses := func() {
		require.Eventually(t, func() bool {
			lease, err := direct.Typed.CoordinationV1().Leases(Ref.Namespace).Get(t.Context(), Ref.Name, metav1.GetOptions{})
			return err == nil && HolderOf(lease, direct.Now()) == nil
		}, time.Minute, 50*time.Millisecond)
	}
	refuseRenewals := func(r sandbox.Request) int {
		if strings.Contains(r.Path, "/leases/") {
			return http.StatusServiceUnavailable
		}
		return 0
	}

	// A lease that lapsed in an outage is still the holder's if nobody took it.
	endOutage := box.Outage()
	paused := write("paused")
	leaseLapses()
	endOutage()
	require.NoError(t, <-paused)
	require.NoError(t, second.held.Err())

	// A holder that cannot renew writes nothing once its lease may be taken over.
	told, got = claim(direct, "third", time.Hour)
	require.Equal(t, "second", (<-told).Who)
	box.Intercept(refuseRenewals)
	third := <-got
	require.NoError(t, third.err)
	late := write("late")
	box.Intercept(nil)
	require.ErrorContains(t, <-late, "the lock was lost")
	require.ErrorIs(t, context.Cause(second.held), ErrLost)

	second.release()
	told, got = claim(direct, "fourth", 2*time.Second)
	require.Equal(t, "third", (<-told).Who, "a former holder must not release another's lock")
	third.release()
	fourth := <-got
	require.NoError(t, fourth.err)

	// The API server would create a lease that is updated after it has gone.
	require.NoError(t, direct.Delete(t.Context(), Ref))
	<-fourth.held.Done()
	require.ErrorIs(t, context.Cause(fourth.held), ErrLost)
	fourth.release()
	lease, err := direct.Get(t.Context(), Ref)
	require.NoError(t, err)
	require.Nil(t, lease)
}
