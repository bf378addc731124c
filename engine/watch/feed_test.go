package watch_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/engine/watch"
)

func TestAListLongerThanAPageArrivesWholeAndTrimmed(t *testing.T) {
	const count = 510
	cluster, err := kube.ConnectWith(t.Context(), sandboxtest.Start(t, sandbox.Options{}).RESTConfig(), "sandbox")
	require.NoError(t, err)
	for i := range count {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("lease-", i)}}
		_, err := cluster.Typed.CoordinationV1().Leases("default").Create(t.Context(), lease, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	hub := watch.NewHub(t.Context(), cluster)
	var leases []*coordinationv1.Lease
	require.NoError(t, hub.Until(t.Context(), func() (synced bool, _ time.Duration, _ error) {
		leases, synced = watch.List[*coordinationv1.Lease](hub, coordinationv1.SchemeGroupVersion.WithKind("Lease"), "default")
		return synced, 0, nil
	}))
	require.Len(t, leases, count)
	for _, lease := range leases {
		require.Empty(t, lease.ManagedFields)
	}

	sifted, err := cluster.Sift(t.Context(), "coordination.k8s.io/v1", "Lease", "", func(o object.Object) bool { return o.GetNamespace() == "default" })
	require.NoError(t, err)
	require.Len(t, sifted, count, "so does a plain read")
}
