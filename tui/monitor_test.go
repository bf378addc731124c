package tui

import (
	"net"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"meshup/engine/sandbox"
	"meshup/presets/ops/opstest"
)

func TestDrillingDownToALog(t *testing.T) {
	user, intent, deployment := web(t)
	user.Do(intent)
	pod := user.List("v1", "Pod", deployment.Namespace, "")[0].GetName()
	log := func(text string) { require.NoError(t, user.Sandbox.Log(deployment.Namespace, pod, "app", text)) }

	term := open(t, user.Session(), Start{})
	term.see("✓ Healthy", "● live", "✓ "+deployment.Namespace, "1.0.0", "1/1")
	term.press("enter")
	term.see("✓ Deployment/web")
	term.press("v")
	term.see("[YAML]", "kind: Deployment")
	assert.NotContains(t, term.screen(), "managedFields")
	term.press("enter")
	term.see("✓ "+pod, "Running")
	term.press("left")
	term.see("[Events]", "Scheduled")
	term.press("l", "L")
	term.see("no previous log")
	term.press("enter", "enter")
	term.see("[Logs]", " app ─", "starting app")

	log("\x1b[2J\x1b]0;title\x07\x1b[?1049lescaped\rback")
	log("\xff\xfe not UTF-8")
	log(strings.Repeat("megabyte ", 1<<17))
	log("the end")
	term.see("escapedback", "not UTF-8", "megabyte", "the end", "meshup  sandbox", "? help")
	term.press("/utf", "enter")
	term.see("not UTF-8", "/utf")
	assert.NotContains(t, term.screen(), "the end")
	term.press("esc", "w")
	term.see("wrap", "the end")
	assert.Greater(t, strings.Count(term.screen(), "megabyte"), 100)
	term.press("w")
	raw := strings.ReplaceAll(term.everDrawn(), "\n", "")
	assert.True(t, utf8.ValidString(raw) && !strings.ContainsFunc(styles.ReplaceAllString(raw, ""), unicode.IsControl))

	defer user.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: opstest.PodsOf("web"), Message: "panic: no database"})()
	term.press("esc", "esc", "esc", "esc", "esc")
	term.see("✗ 1 problem", "[Overview]", "keeps crashing", "│ panic: no database")
	term.press("L")
	term.see("previous run of app", "panic: no database")
	term.press("U")
	term.see("Uninstall", "Plan: 1 to remove")
	term.press("y")
	term.see("type the name of the context: sandbox")
	term.press("sandbox", "enter")
	term.see("Done: uninstall", "enter back")
	term.press("enter")
	term.see("Nothing that meshup knows is installed", "i wizard")
	term.resize()
	term.press("q")
	assert.NoError(t, term.exit().Err)
}

func TestTheMonitorEditsValuesAndSwitchesContext(t *testing.T) {
	user, intent, _ := web(t)
	user.Do(intent)
	kubeconfig, err := clientcmd.LoadFromFile(user.Options.Connection.Kubeconfig)
	require.NoError(t, err)
	kubeconfig.Contexts["second"] = kubeconfig.Contexts[kubeconfig.CurrentContext]
	user.Options.Connection.Kubeconfig = filepath.Join(user.Dir, "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*kubeconfig, user.Options.Connection.Kubeconfig))

	editWith(t, "image: web:2\n")
	term := open(t, user.Session(), Start{Screen: Monitor})
	term.see("✓ Healthy")
	term.press("e")
	term.see("Plan: 1 to upgrade", "web:2")
	term.press("esc")
	term.see("Discard your changes?")
	term.press("y", "C")
	term.see("Switch to", "second")
	term.press("enter")
	term.see("meshup  second", "✓ Healthy")
}

func TestTheCanaryScreenRefusesInPlace(t *testing.T) {
	user := opstest.Shared(t)
	user.Borrow(opstest.Namespace("theirs", "istio.io/rev: prod-stable") + opstest.ForeignApp("theirs", "cart", "1.29.6", "sidecar") +
		opstest.ForeignRevision("theirs", "1.29.6", "prod-stable", "") + opstest.ForeignRevision("theirs", "1.30.3", "prod-canary", ""))
	user.Sandbox.ResetRequests()
	term := open(t, user.Session(), Start{Screen: Canary})
	term.see("Istio 1.29.6 → 1.30.3", "● shift", "[ ] theirs", "0/1")
	term.press("space", "s")
	term.see("[x] theirs", "Refused", "next: put the mesh in the file")
	term.resize()
	term.press("esc", "l")
	term.see("[x] theirs", "What now", "[Logs]")
	assert.Empty(t, user.Writes())
}

func TestTheMonitorWaitsForNoCluster(t *testing.T) {
	term := open(t, silentCluster(t), Start{Screen: Monitor})
	term.see("meshup  silent", "Reading the cluster")
	term.resize()
	term.press("enter", "tab", "pucq")
	assert.Equal(t, Exit{}, term.exit())

	session := silentCluster(t)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	session.Connection.Server = "https://" + closed.Addr().String()
	term = open(t, session, Start{Screen: Canary})
	term.see("No connection", "cannot be reached", "r try again")
	term.press("r", "sp")
	term.see("No connection")
	term.press("q")
	assert.ErrorContains(t, term.exit().Err, "cannot be reached")
}
