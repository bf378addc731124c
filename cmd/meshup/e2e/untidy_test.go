//go:build full

package e2e

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// TestFullJourneysOnAnUntidyCluster takes Istio through a canary for an odd seed, and Linkerd through a rotation for an even one.
func TestFullJourneysOnAnUntidyCluster(t *testing.T) {
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("MESHUP_SEEDS"), "1,2"), ",") {
		seed, err := strconv.ParseUint(strings.TrimSpace(name), 10, 64)
		require.NoError(t, err, "MESHUP_SEEDS is a list of numbers, such as 3,4,5")

		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := &untidyUser{User: addonUser(t, sandbox.Options{Nodes: 4}), t: t, random: rand.New(rand.NewPCG(seed, seed))}
			u.Options.Timeout, u.Options.LeaseLength = 40*time.Second, 2*time.Second
			if seed%2 == 1 {
				u.istioJourney()
			} else {
				u.linkerdJourney()
			}
		})
	}
}

var soaked = ops.Flags{BatchSize: 10, Soak: new(time.Second)}

func (u *untidyUser) istioJourney() {
	u.install("istio: {revisions: [{version: 1.29.6}], cni: {}, gateway: {}, inject: [shop]}")

	u.do(ops.CanaryStart("1.30.3", soaked))
	u.do(ops.CanaryShift([]string{"shop"}, soaked))
	u.do(ops.CanaryPromote(soaked))
	u.requireEveryPod(func(pod object.Object) bool { return object.Annotation(pod, "istio.io/rev") == "1-30-3" })
	u.requireHealthy()

	u.uninstall()
}

func (u *untidyUser) linkerdJourney() {
	u.install("linkerd: {cni: {}, inject: [shop]}")
	const roots = "linkerd.io/trust-root-sha256"
	before := object.Annotation(u.runningPods("app=web")[0], roots)

	if u.hasReverter {
		// Its pods would be cut off by the end, so the rotation must not finish without them.
		u.stopReverter()
		u.hasReverter = false
	}
	u.do(ops.RotateAnchor(soaked))
	u.requireEveryPod(func(pod object.Object) bool { return object.Annotation(pod, roots) != before })
	u.requireHealthy()

	u.uninstall()
}

// untidyUser has a cluster on which each kind of mess is present or not, by the seed.
type untidyUser struct {
	*opstest.User
	t      *testing.T
	random *rand.Rand

	hasReverter  bool
	stopReverter context.CancelFunc
}

// maybe makes a mess for two seeds in three.
func (u *untidyUser) maybe(mess string, bringAbout func(context.Context) error) {
	if u.random.IntN(3) > 0 {
		u.t.Log("with", mess)
		require.NoError(u.t, bringAbout(u.t.Context()))
	}
}

func (u *untidyUser) fault(mess string, f sandbox.Fault) {
	u.maybe(mess, func(context.Context) error {
		u.Sandbox.Inject(f)
		return nil
	})
}

func (u *untidyUser) install(config string) {
	u.maybe("a node that is down", func(ctx context.Context) error { return u.Sandbox.SetNodeDown(ctx, "sandbox-4", true) })
	u.maybe("a virtual node", func(ctx context.Context) error { return u.Sandbox.AddVirtualNode(ctx, "fargate-1") })
	u.maybe("a broken metrics API", u.Sandbox.BreakMetricsAPI)
	u.fault("first probes that fail", sandbox.Fault{Kind: sandbox.SlowStart})
	answers := []string{"lookup registry.test: no such host", "401 Unauthorized", "429 Too Many Requests"}
	u.fault("pull errors that pass", sandbox.Fault{Kind: sandbox.ImagePull, Tries: 1, Message: answers[u.random.IntN(len(answers))]})

	u.do(u.Config(config))
	u.RequireSettled()
	u.deployApps()
}

var untidyApps = []string{"web", "scaled", "operated"}

func (u *untidyUser) deployApps() {
	u.AwaitInjection("shop")
	for _, app := range untidyApps {
		u.Create(opstest.App("shop", app, "app:1", ""))
	}
	for _, app := range untidyApps {
		u.awaitApp(app)
	}

	u.maybe("an evicted pod", func(ctx context.Context) error {
		defer u.awaitApp("web")
		return u.Sandbox.Evict(ctx, "shop", u.runningPods("app=web")[0].GetName(), 3)
	})
	u.maybe("an app of Flux's", func(ctx context.Context) error { return u.Sandbox.HandOver(ctx, sandbox.Flux, "shop", "web") })
	u.maybe("an app of Argo CD's", func(ctx context.Context) error { return u.Sandbox.HandOver(ctx, sandbox.ArgoCD, "shop", "scaled") })
	u.maybe("an autoscaler", func(ctx context.Context) error {
		u.Sandbox.Autoscale(ctx, "shop", "scaled", 3, 2500*time.Millisecond)
		return nil
	})
	u.maybe("an operator that reverts edits", func(ctx context.Context) error {
		u.hasReverter = true
		ctx, u.stopReverter = context.WithCancel(ctx)
		return u.Sandbox.RevertEdits(ctx, "shop", "operated")
	})
}

func (u *untidyUser) awaitApp(name string) {
	opstest.Eventually(u.t, name+" to be ready", func() bool {
		status := object.Map(u.Get(opstest.Deployment("shop", name)).Object, "status")
		return len(u.runningPods("app="+name)) > 0 && status["availableReplicas"] != nil
	})
}

func (u *untidyUser) runningPods(selector string) (running []object.Object) {
	for _, pod := range u.List("v1", "Pod", "shop", selector) {
		if object.Runs(pod) && object.Text(pod.Object, "status", "phase") == "Running" {
			running = append(running, pod)
		}
	}
	return running
}

// do carries out an intent. At a random write the API may go away for longer than the Lease lasts, or refuse the credentials once.
func (u *untidyUser) do(intent ops.Intent) {
	u.t.Helper()
	mishap, at := u.random.IntN(4), 3+u.random.Int64N(8)
	var writes atomic.Int64
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if !r.Write || writes.Add(1) != at {
			return 0
		}
		switch mishap {
		case 0:
			time.AfterFunc(u.Options.LeaseLength+500*time.Millisecond, u.Sandbox.Outage())
		case 1:
			return http.StatusUnauthorized
		}
		return 0
	})
	defer u.Sandbox.Intercept(nil)

	began := time.Now()
	u.Do(intent)
	u.t.Logf("%s took %s, with mishap %d at write %d", intent.Command, time.Since(began).Round(time.Second), mishap, at)
}

func (u *untidyUser) requireEveryPod(hasMoved func(object.Object) bool) {
	u.t.Helper()
	selector := "app"
	if u.hasReverter {
		selector = "app!=operated"
	}
	pods := u.runningPods(selector)
	require.NotEmpty(u.t, pods)
	for _, pod := range pods {
		require.True(u.t, hasMoved(pod), pod.GetName())
	}
}

func (u *untidyUser) requireHealthy() {
	u.t.Helper()
	status := u.Status()
	require.True(u.t, status.Healthy, status.Findings.Report())
}

func (u *untidyUser) uninstall() {
	for _, app := range untidyApps {
		u.Delete(opstest.Deployment("shop", app))
	}
	opstest.Eventually(u.t, "the apps to go", func() bool { return len(u.List("v1", "Pod", "shop", "")) == 0 })

	u.do(ops.Uninstall(nil, ops.Flags{}))
	require.Empty(u.t, u.List("v1", "Secret", "", "owner=helm"))
}
