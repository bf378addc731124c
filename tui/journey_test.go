package tui

import (
	"context"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// The tasks share one sandbox, each going on from the last.
func TestEverydayTasksTakeFewKeys(t *testing.T) {
	user := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{PodStartDelay: 200 * time.Millisecond}))
	user.Options.Simulated = true
	for _, task := range []struct {
		name string
		do   func(*testing.T, *opstest.User)
	}{
		{"install with enter alone", installWithEnterAlone}, {"add Kiali and open it", addKialiAndOpenIt},
		{"repair a deleted Service", repairADeletedService}, {"restart a pod without a proxy", restartAPodWithoutAProxy},
	} {
		require.True(t, t.Run(task.name, func(t *testing.T) { task.do(t, user) }))
	}
}

func installWithEnterAlone(t *testing.T, user *opstest.User) {
	term := open(t, user.Session(), Start{})
	term.see("Kubernetes 1.", "simulated pods", "No mesh")
	term.within(12, "a sound first install", func() {
		term.enterUntil("≡ Summary")
		term.see("Plan:", "to install", "istio-base", "a load balancer for", " free")
		assert.Empty(t, user.Writes())
		term.press("a")
		term.see("Applying")
	})
	term.resize()
	term.see("Done: apply")
	assert.Regexp(t, `(discovery|istio-proxy|install-cni) +info`, term.everShown(), "pod logs")
	term.press("q")
	require.Len(t, term.exit().Results, 1)
	require.True(t, term.exit().Results[0].OK())
	user.Reconnect()
	user.RequireSettled()
}

func addKialiAndOpenIt(t *testing.T, user *opstest.User) {
	term := open(t, user.Session(), Start{})
	term.see("✓ Healthy")
	term.within(12, "an add-on's preview", func() {
		term.press("i", "5", "down", "down", "down", "space", "ctrl+s")
		term.see("Plan:", "+ kiali")
	})
	term.resize()
	term.press("q")
	term.see("Discard your changes?")
	term.press("esc", "a")
	term.see("Done: apply")
	term.press("enter")
	term.see("✓ Healthy", "Kiali")

	// The sandbox's operator only reports success, so this is the pod that a real one would start.
	user.Create(`{apiVersion: v1, kind: Pod, metadata: {name: kiali, namespace: istio-system, labels: {app.kubernetes.io/name: kiali}},
  spec: {containers: [{name: kiali, image: "kiali:1"}]}}`)
	opstest.Eventually(t, "Kiali's pod", func() bool {
		pods := user.Cluster.Typed.CoreV1().Pods("istio-system")
		pod, err := pods.Get(t.Context(), "kiali", metav1.GetOptions{})
		return err == nil && health.PodReady(pod)
	})
	term.within(8, "opening Kiali", func() {
		term.press("o")
		term.see("kiali is at http://127.0.0.1:")
	})
	address, err := url.Parse(<-term.browsed)
	require.NoError(t, err)
	connection, err := net.Dial("tcp", address.Host)
	require.NoError(t, err)
	require.NoError(t, connection.Close())

	term.press("H")
	term.see("2 runs", "+  kiali")
	term.press("b")
	term.see("Plan:", "to remove", "before run 2")
}

func repairADeletedService(t *testing.T, user *opstest.User) {
	service := object.RefOf(user.List("v1", "Service", "istio-ingress", "")[0])
	user.Delete(service)
	// A repair must not carry this into the cluster.
	opstest.Write(t, user.Dir, ops.DefaultFile, read(t, user.Options.File)+"labels: {half: done}\n")

	term := open(t, user.Session(), Start{})
	term.see("✗ 1 problem", "press R", "R repair")
	term.within(4, "a repair", func() {
		term.press("R")
		term.see("Plan: 1 to repair")
		term.press("a")
		term.see("Done: apply")
	})
	assert.Empty(t, object.Label(user.Get(service), "half"))
	term.press("enter")
	term.see("✓ Healthy")
}

func restartAPodWithoutAProxy(t *testing.T, user *opstest.User) {
	user.Create(opstest.Namespace("shop", "") + opstest.App("shop", "cart", "app:1", ""))
	opstest.Eventually(t, "a pod without a proxy", func() bool { return len(user.List("v1", "Pod", "shop", "")) > 0 })
	user.AwaitRest()
	user.Patch(object.Namespace("shop"), `{"metadata": {"labels": {"istio.io/rev": "prod-stable"}}}`)
	user.AwaitInjection("shop")
	user.Sandbox.Drive(sandbox.Load{PerSecond: 200, Match: opstest.PodsOf("cart")})

	term := open(t, user.Session(), Start{})
	term.see("✓ Healthy", "1 warning", "! shop", "pods without a proxy")
	term.resize()
	term.press("c")
	term.see("Istio 1.30.3", "No version newer")
	term.press("esc", "P")
	term.see("Restart stale proxies", "Plan:", "batch 1 of 1", "shop/deploy/cart", "y confirm")
	term.press("y")
	term.see("Done: restart", "✓ shop/deploy/cart")
	term.press("enter")
	term.see("✓ shop")
	term.press("t", "tab")
	term.see("REQ/S", "/s, 0.0% errors")
	term.press("U")
	term.see("Uninstall", "Plan:", "to remove")
}

// web returns a user of the shared sandbox with a small chart, and the intent to install it in a namespace of the test's own.
func web(t *testing.T) (*opstest.User, ops.Intent, object.Ref) {
	user, name := opstest.NewUser(t, sandboxtest.Shared(t)), "web-"+strings.ToLower(t.Name()[4:min(len(t.Name()), 12)])
	t.Cleanup(func() {
		_, err := user.Try(context.Background(), ops.Uninstall(nil, ops.Flags{}))
		assert.NoError(t, err)
	})
	opstest.Write(t, user.Dir, "web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
	opstest.Write(t, user.Dir, "web/values.yaml", "image: web:1")
	opstest.Write(t, user.Dir, "web/templates/web.yaml", `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: {{ required "give an image" .Values.image | quote }} }]}}
`)
	return user, user.Config("releases:\n  - {name: " + name + ", namespace: " + name + ", chart: ./web}\n"), opstest.Deployment(name, "web")
}

// editWith has the editor replace the file's text, and returns where it leaves a copy of what it was given.
func editWith(t *testing.T, text string) (given string) {
	dir := t.TempDir()
	t.Setenv("EDITOR", "sh "+opstest.Write(t, dir, "editor", `cd "$(dirname "$0")"; cp -p "$1" given; printf %s "$1" > path; cat new > "$1"`))
	opstest.Write(t, dir, "new", text)
	return filepath.Join(dir, "given")
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestFailureRetryAndRollBack(t *testing.T) {
	user, intent, deployment := web(t)
	broken := sandbox.Fault{Kind: sandbox.ImagePull, Message: "manifest unknown: not found"}
	heal := user.Sandbox.Inject(broken)
	defer heal()
	term := open(t, user.Session(), Start{Screen: Preview, Intent: intent})
	term.see("Plan: 1 to install")
	term.press("y")
	term.see("Failed: apply", "[Problem]", "web:1", "next:", "r retry", "e edit values")
	assert.NotContains(t, term.screen(), "roll back", "a first install has nothing to go back to")
	term.resize()
	term.press("right", "right")
	term.see("[Events]")
	heal()
	opstest.Eventually(t, "the pod to recover", func() bool {
		return object.Map(user.Get(deployment).Object, "status")["readyReplicas"] != nil
	})
	term.press("r")
	term.see("Plan:")
	term.press("y")
	term.see("Done: apply")
	term.press("enter")
	require.Len(t, term.exit().Results, 2)

	defer user.Sandbox.Inject(broken)()
	editWith(t, "image: web:2\n")
	term = open(t, user.Session(), Start{Screen: Preview, Intent: user.Again()})
	term.see("Plan: 1 unchanged")
	term.press("G", "e")
	term.see("Plan: 1 to upgrade")
	term.press("a")
	term.see("Failed: apply", "b roll back")
	term.press("b")
	term.see("Roll back", "Plan:")
	term.press("y")
	term.see("Done: roll back")
	assert.Equal(t, "web:1", object.Containers(user.Get(deployment))[0]["image"])
}

func TestEditingLosesNothing(t *testing.T) {
	user, intent, _ := web(t)
	given := editWith(t, "image: [unclosed\n")
	term := open(t, user.Session(), Start{Screen: Preview, Intent: intent})
	term.see("Plan:")
	term.press("G", "e")
	term.see("not valid YAML", "back to your text")
	assert.Contains(t, read(t, given), "# image: web:1", "the chart's defaults are at hand")
	assert.NoFileExists(t, read(t, filepath.Join(given, "..", "path")))
	info, err := os.Stat(given)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	given = editWith(t, "image: null\n")
	term.press("e")
	term.see(">✗ Checks", "give an")
	assert.Contains(t, read(t, given), "image: [unclosed")
	term.press("a")
	term.see("Cannot apply")

	editWith(t, "image: web:3\n")
	term.press("G", "e")
	term.see("Plan: 1 to install", "[Values]", "image: web:3", "releases[0].values")

	given = editWith(t, "image: web:3\n")
	term.press("e")
	term.see("Your config is as it was")
	assert.Contains(t, read(t, given), "\nimage: web:3\n", "it opens on the current values")
	term.press("q")
	term.see("Discard your changes?")
	term.press("esc", "S")
	assert.Equal(t, Exit{Saved: user.Options.File}, term.exit())
	assert.Contains(t, read(t, user.Options.File), "web:3")
	assert.NotContains(t, read(t, user.Options.File), "chart's defaults")
}

func TestInterruptStopsCleanly(t *testing.T) {
	user, intent, _ := web(t)
	defer user.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady})()
	term := open(t, user.Session(), Start{Screen: Preview, Intent: intent})
	term.see("Plan:")
	term.press("a")
	term.see("Applying", "Deployment")
	term.press("right")
	term.see("[Events]", "Pod/")
	term.press("q")
	term.see("ctrl+c stops it")

	waiter := open(t, user.Session(), Start{Screen: Preview, Intent: ops.Uninstall(nil, ops.Flags{}), Confirmed: true})
	waiter.see("waiting for the lock")
	waiter.kill()
	assert.True(t, waiter.exit().Interrupted)
	require.Len(t, waiter.exit().Results, 1)

	term.press("ctrl+c")
	term.see("Stopped: apply", "r retry")
	term.press("ctrl+c")
	assert.True(t, term.exit().Interrupted)
	require.Len(t, term.exit().Results, 1)
	assert.Equal(t, event.Stopped, term.exit().Results[0].Outcomes[0].State)
}

func TestStalePlanIsShownAgain(t *testing.T) {
	user, intent, _ := web(t)
	term := open(t, user.Session(), Start{Screen: Preview, Intent: intent})
	term.see("Plan: 1 to install")

	colleague := open(t, user.Session(), Start{Screen: Preview, Intent: user.Again(), Confirmed: true})
	require.Len(t, colleague.exit().Results, 1)
	require.True(t, colleague.exit().Results[0].OK())

	term.press("a")
	term.see("The cluster changed", "Plan: 1 unchanged")
	term.press("q")
	assert.Equal(t, Exit{}, term.exit())
}

func TestRefusedPlans(t *testing.T) {
	user, intent, _ := web(t)
	good := read(t, user.Options.File)
	bad := user.Config(strings.Replace(good, "./web", "./web, values: {image: null}", 1))
	assert.ErrorContains(t, open(t, user.Session(), Start{Screen: Preview, Intent: bad, Confirmed: true}).exit().Err, "give an image")

	term := open(t, user.Session(), Start{Screen: Preview, Intent: bad})
	term.see("1 problem", ">✗ Checks")
	require.NoError(t, intent.Config.Doc.Save(user.Options.File))
	term.press("r")
	term.see("Plan: 1 to install")
	term.press("q")
	assert.NoError(t, term.exit().Err)
}
