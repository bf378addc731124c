package monitor_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/monitor"
	"meshup/presets/ops/opstest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// watch starts a monitor, and returns a way to wait for a whole picture that passes a check.
func watch(t *testing.T, u *opstest.User) (until func(check func(*assert.CollectT, *monitor.Picture))) {
	watcher, _, err := u.Session().Monitor(t.Context())
	require.NoError(t, err)
	var latest atomic.Pointer[monitor.Picture]
	go watcher.Watch(t.Context(), latest.Store)
	return func(check func(*assert.CollectT, *monitor.Picture)) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			picture := latest.Load()
			require.True(c, picture != nil && !picture.Partial)
			check(c, picture)
		}, time.Minute, 20*time.Millisecond)
	}
}

func rootFor(t *testing.T, lifetime time.Duration) string {
	root, err := pki.Issue(pki.Request{Role: pki.Root, CommonName: "root", Lifetime: lifetime}, nil, time.Now())
	require.NoError(t, err)
	return base64.StdEncoding.EncodeToString(root.CertPEM)
}

func TestFindingsOfAMeshThatLooksWell(t *testing.T) {
	const day = 24 * time.Hour
	u := opstest.Shared(t)
	u.Borrow(opstest.Namespace("well", "") + opstest.Namespace("shop", "istio.io/rev: prod-stable") + opstest.Namespace("left", "") +
		opstest.ForeignRevision("well", "1.30.3", "prod-stable", rootFor(t, 30*day+time.Hour)) +
		opstest.ForeignApp("shop", "current", "1.30.3", "sidecar") + opstest.ForeignApp("shop", "behind", "1.29.6", "sidecar") +
		opstest.App("shop", "bare", "app:1", "") + `---
{apiVersion: v1, kind: Pod, metadata: {namespace: left, name: leaving, annotations: {sidecar.istio.io/status: '{"revision": "1-30-3"}'}},
  spec: {containers: [{name: istio-proxy, image: "proxyv2:1.30.3"}]}}`)
	until := watch(t, u)
	until(func(c *assert.CollectT, p *monitor.Picture) {
		report := p.Findings.Report()
		assert.Contains(c, report, "warning: 1 workload: stale proxies: 1-29-6, where new pods get 1-30-3\n  | shop/deploy/behind\n  next: run `meshup restart`")
		assert.Regexp(c, "pods without a proxy in a meshed namespace.*\n  \\| shop/deploy/bare\n  next: run `meshup restart`", report)
		assert.Regexp(c, `a proxy \(1-30-3\) that new pods would not get.*\n  \| left/pod/leaving`, report)
		assert.Regexp(c, `warning: Istio root CA: expires in 30 days, on \S+\n  next: rotate the root`, report)
		assert.NotContains(c, report, "current")
		assert.True(c, p.Healthy, report)
	})

	u.Borrow(opstest.ForeignRevision("well", "1.31.0", "prod-canary", rootFor(t, 3*day+time.Hour)) + opstest.App("shop", "gateway", "auto", ""))
	until(func(c *assert.CollectT, p *monitor.Picture) {
		assert.Contains(c, p.Findings.Report(), "error: Istio root CA: expires in 3 days")
		assert.Regexp(c, `Pod shop/gateway-\S+: .*is on the image "auto": no injector replaced it`, p.Findings.Report())
		assert.False(c, p.Healthy)
	})
}

// reader makes the user one who may only get, list and watch these resources.
func reader(t *testing.T, u *opstest.User, name, resources string) {
	u.Borrow(fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [{apiGroups: ["*"], verbs: [get, list, watch], resources: [%[2]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s}, roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}
`, name, resources))
	u.Options.Connection.Kubeconfig = opstest.Write(t, u.Dir, name, string(u.Sandbox.KubeconfigFor(name)))
	u.AwaitRight(name, "list", "pods", "")
}

func TestReadRightsWithoutSecretsAreEnough(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("web", "1.2.0", map[string]string{"app.yaml": opstest.App("", "web", "web:1", "")})
	u.Do(u.Config("releases: [{name: web, chart: ./web}]"))
	u.Borrow(opstest.ForeignRevision("web", "1.30.3", "prod-stable", "") + opstest.Namespace("seen", "istio.io/rev: prod-stable") + opstest.ForeignApp("seen", "cart", "1.30.3", "sidecar"))
	const basics = "namespaces, configmaps, events, deployments, replicasets, statefulsets, daemonsets, validatingwebhookconfigurations, apiservices, pods"

	reader(t, u, "partial", basics)
	watch(t, u)(func(c *assert.CollectT, p *monitor.Picture) {
		assert.Equal(c, []string{"leases.coordination.k8s.io in namespace meshup-system", "mutatingwebhookconfigurations.admissionregistration.k8s.io"}, p.Forbidden)
		assert.Empty(c, p.Findings, "a tag that cannot be seen is not a tag that is missing")
	})

	reader(t, u, "whole", basics+", pods/log, nodes, leases, mutatingwebhookconfigurations")
	u.Sandbox.ResetRequests()
	until := watch(t, u)
	until(func(c *assert.CollectT, p *monitor.Picture) {
		require.Len(c, p.Components, 2)
		assert.Equal(c, "web 1.2.0 healthy", fmt.Sprint(p.Components[0].Name, " ", p.Components[0].Version, " ", p.Components[0].Health))
		assert.Equal(c, 1, p.ControlPlanes[0].Proxies)
		assert.Empty(c, p.Forbidden)
	})
	for _, request := range u.Sandbox.Requests() {
		assert.False(t, request.Write || strings.Contains(request.Path, "secrets"), request)
	}

	defer u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: opstest.PodsOf("web"), Message: "panic: no database"})()
	until(func(c *assert.CollectT, p *monitor.Picture) {
		assert.Regexp(c, `(?s)keeps crashing.*\| panic: no database`, p.Findings.Report())
		assert.Equal(c, monitor.Unhealthy, p.Components[0].Health)
	})
}

func TestNoRequestsWhileNothingChanges(t *testing.T) {
	u := opstest.Shared(t)
	u.Borrow(opstest.Namespace("quiet", "istio.io/rev: prod-stable") + opstest.ForeignRevision("quiet", "1.30.3", "prod-stable", "") + opstest.ForeignApp("quiet", "cart", "1.30.3", "sidecar"))
	watcher, _, err := u.Session().Monitor(t.Context())
	require.NoError(t, err)
	var pictures atomic.Int64
	go watcher.Watch(t.Context(), func(p *monitor.Picture) {
		if !p.Partial && len(p.Rollouts) == 0 {
			pictures.Add(1)
		}
	})
	more := func(n int64) {
		want := pictures.Load() + n
		opstest.Eventually(t, "more pictures", func() bool { return pictures.Load() >= want })
	}
	more(2) // by the second, every list has been followed by its watch
	u.Sandbox.ResetRequests()
	more(1)
	assert.Empty(t, u.Sandbox.Requests())
}

func TestAnotherRunAndAnyRolloutAreShown(t *testing.T) {
	u := opstest.Shared(t)
	u.Borrow(opstest.Namespace("busy", "istio.io/rev: prod-stable") + opstest.ForeignRevision("busy", "1.30.3", "prod-stable", "") + opstest.ForeignApp("busy", "cart", "1.30.3", "sidecar"))
	if u.Get(object.Namespace(record.Namespace)) == nil {
		u.Create(opstest.Namespace(record.Namespace, ""))
	}
	until := watch(t, u)
	_, release, err := lock.Acquire(t.Context(), u.Cluster, lock.Claim{Who: "ci@\x1b[2Jrunner", Doing: "apply", Length: lock.DefaultLength})
	require.NoError(t, err)
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("cart")})
	defer heal()
	u.Patch(opstest.Deployment("busy", "cart"), `{"spec": {"replicas": 2}}`)
	until(func(c *assert.CollectT, p *monitor.Picture) {
		require.NotNil(c, p.Lock)
		assert.Equal(c, "ci@runner apply", p.Lock.Who+" "+p.Lock.Doing)
		require.Len(c, p.Rollouts, 1)
		assert.Equal(c, opstest.Deployment("busy", "cart"), p.Rollouts[0].Ref)
		assert.Equal(c, 2, p.Rollouts[0].Wanted)
	})
	release()
	heal()
	until(func(c *assert.CollectT, p *monitor.Picture) {
		assert.Nil(c, p.Lock)
		assert.Empty(c, p.Rollouts)
	})
}
