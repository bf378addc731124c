//go:build full

package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// testdata/format-1 holds a config file and both records as commit 008535b left them at three moments, but for the name of the user.
// Each test brings a cluster to the same moment, puts those in place of its own, and goes on.

const (
	releasedIstio   = "istio: {revisions: [{version: 1.29.6}], gateway: {}}"
	releasedLinkerd = "linkerd: {inject: [shop]}"
)

func restoreReleased(t *testing.T, u *opstest.User, moment string) {
	t.Helper()
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join("testdata", "format-1", moment, name))
		require.NoError(t, err)
		return data
	}
	opstest.Write(t, u.Dir, ops.DefaultFile, string(read("meshup.yaml")))
	for _, stored := range []object.Object{
		object.New(record.InventoryRef, map[string]any{"data": map[string]string{"inventory.json": string(read("inventory.json"))}}),
		object.New(record.ConfigRef, map[string]any{"data": map[string][]byte{"config.json": read("config.json")}}),
	} {
		require.NoError(t, record.Save(t.Context(), u.Cluster, stored))
	}
}

// isRestart reports the write with which a workload in shop is restarted.
func isRestart(r sandbox.Request) bool {
	return r.Write && strings.Contains(r.Path, "/namespaces/shop/deployments/")
}

// killAt runs an intent as far as a request, from which on nothing gets through.
func killAt(t *testing.T, u *opstest.User, intent ops.Intent, fatal func(sandbox.Request) bool) {
	t.Helper()
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if fatal(r) || ctx.Err() != nil && !strings.Contains(r.Path, "/leases") {
			kill()
			return http.StatusGone
		}
		return 0
	})
	defer u.Sandbox.Intercept(nil)
	_, err := u.Try(ctx, intent)
	require.Error(t, ctx.Err(), "%s ended before it was killed: %v", intent, err)
}

func istioShops(u *opstest.User) {
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable") + opstest.App("shop", "cart", "app:1", "") +
		opstest.Namespace("staging", "istio-injection: enabled") + opstest.App("staging", "cart", "app:1", ""))
	u.AwaitRest()
}

func TestFullReleasedRecordsOpenAtRestAndInMidCanary(t *testing.T) {
	t.Parallel()
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Do(u.Config(releasedIstio))
	istioShops(u)
	restoreReleased(t, u, "at-rest")
	assert.True(t, u.Status().Healthy)
	u.Sandbox.ResetRequests()
	u.Do(u.Again())
	for _, write := range u.Writes() {
		assert.Contains(t, write, "/namespaces/meshup-system/", "only the records are brought up to date")
	}
	u.RequireSettled()

	u.Do(ops.CanaryStart("1.30.3", ops.Flags{}))
	u.Do(ops.CanaryShift([]string{"staging"}, ops.Flags{}))
	killAt(t, u, ops.CanaryPromote(ops.Flags{}), isRestart)
	restoreReleased(t, u, "mid-canary")
	assert.Contains(t, u.Refusal(ops.CanaryRetire()), "finish it with `meshup canary promote`")
	u.Do(ops.CanaryPromote(ops.Flags{}))
	u.Do(ops.CanaryRetire())
	u.RequireSettled()
	assert.Equal(t, "enabled", object.Label(u.Get(object.Namespace("staging")), "istio-injection"))
	assert.Empty(t, u.Status().Findings)
}

// inPhase reports a restart in one phase of a rotation.
func inPhase(t *testing.T, u *opstest.User, phase string) func(sandbox.Request) bool {
	return func(r sandbox.Request) bool {
		if !isRestart(r) {
			return false
		}
		inventory, err := record.ReadInventory(t.Context(), u.Cluster)
		return err == nil && inventory.Step.Phase == phase
	}
}

func linkerdShop(u *opstest.User) {
	u.AwaitInjection("shop")
	u.Create(opstest.App("shop", "cart", "app:1", ""))
	u.AwaitRest()
}

func TestFullReleasedRecordsOpenInMidRotation(t *testing.T) {
	t.Parallel()
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	roots := func() string {
		return object.Text(u.Get(object.ConfigMap("linkerd", "linkerd-identity-trust-roots")).Object, "data", "ca-bundle.crt")
	}
	u.Do(u.Config(releasedLinkerd))
	linkerdShop(u)
	old := strings.TrimSpace(roots())

	killAt(t, u, ops.RotateAnchor(ops.Flags{}), inPhase(t, u, "renew"))
	restoreReleased(t, u, "mid-rotation")
	u.Do(ops.RotateAnchor(ops.Flags{}))
	u.RequireSettled()
	assert.NotContains(t, roots(), old)
	assert.Empty(t, u.Status().Findings)
}
