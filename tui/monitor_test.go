package tui

import (
	"net"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox"
	"meshup/presets/ops/opstest"
)

func TestDrillingDownToALog(t *testing.T) {
	user, intent, deployment := web(t)
	user.Do(intent)
	pod := user.List("v1", "Pod", deployment.Namespace, "")[0].GetName()
	log := func(text string) { require.NoError(t, user.Sandbox.Log(deployment.Namespace, pod, "app", text)) }

	term := open(t, user.Session(), Start{})
	term.see("✓ Healthy", "● live", "✓ "+deployment.Namespace, "1.0.0", "Nothing needs attention")
	term.press("enter")
	term.see("✓ Deployment/web", "[Logs]")
	term.press("enter")
	term.see("✓ "+pod, "Running")
	term.press("tab")
	term.see("[Events]", "Scheduled")
	term.press("l", "p")
	term.see("no previous log")
	term.press("enter", "enter")
	term.see("[Logs]", " app ─", "starting app")
	term.resize()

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
	term.resize()
	term.press("w")
	raw := strings.ReplaceAll(term.everDrawn(), "\n", "")
	assert.True(t, utf8.ValidString(raw) && !strings.ContainsFunc(styles.ReplaceAllString(raw, ""), unicode.IsControl))

	defer user.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: opstest.PodsOf("web"), Message: "panic: no database"})()
	term.press("esc", "esc", "esc", "esc")
	term.see("✗ Unhealthy", "[Overview]", "keeps crashing", "│ panic: no database")
	term.press("p")
	term.see("previous run", pod+" app", "panic: no database")
	term.press("u")
	term.see("Uninstall", "Plan: 1 to remove")
	term.press("y")
	term.see("Done: uninstall", "enter back")
	term.press("enter")
	term.see("Nothing that meshup knows is installed", "\n i wizard · q quit · ? help")
	term.resize()
	term.press("c")
	term.see("No mesh runs here")
	term.resize()
	term.press("q")
	assert.NoError(t, term.exit().Err)
}

func TestTheCanaryScreenRefusesInPlace(t *testing.T) {
	user := opstest.Shared(t)
	user.Borrow(opstest.Namespace("theirs", "istio.io/rev: prod-stable") + opstest.ForeignApp("theirs", "cart", "1.29.6", "sidecar") +
		opstest.ForeignRevision("theirs", "1.29.6", "prod-stable", "") + opstest.ForeignRevision("theirs", "1.30.3", "prod-canary", ""))
	user.Sandbox.ResetRequests()
	term := open(t, user.Session(), Start{Screen: Canary})
	term.see("Canary 1.29.6 → 1.30.3", "● shift", "[ ] theirs", "1 proxy")
	term.press("space", "s")
	term.see("[x] theirs", "Refused", "next: run `meshup")
	term.resize()
	term.press("l")
	term.see("ns/theirs", "[Logs]", "cart-", "istio-proxy")
	term.press("esc")
	term.see("[x] theirs", "Next")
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
	term.see("No connection", "cannot be reached", "ctrl+r try again")
	term.press("ctrl+r", "sp")
	term.see("No connection")
	term.press("q")
	assert.ErrorContains(t, term.exit().Err, "cannot be reached")
}
