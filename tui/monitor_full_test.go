//go:build full

package tui

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func TestFullMonitorSurvivesAnAPIServerRestart(t *testing.T) {
	t.Parallel()
	user := opstest.NewUser(t, sandboxtest.Start(t, sandbox.Options{}))
	user.Chart("web", "1.0.0", map[string]string{"app.yaml": opstest.App("", "web", "web:1", "")})
	user.Do(user.Config("releases: [{name: web, chart: ./web}]"))
	pod := user.List("v1", "Pod", "web", "")[0].GetName()
	term := open(t, user.Session(), Start{Screen: Monitor})
	term.see("● live", "1/1")
	term.press("l")
	term.see("starting app")

	// A restart can be over before a watch has noticed, so the outage lasts until the screen has shown it.
	user.Sandbox.Intercept(func(sandbox.Request) int { return http.StatusServiceUnavailable })
	require.NoError(t, user.Sandbox.RestartAPIServer(t.Context()))
	term.see("■ stale", "✓ web", "1 of 1 ready", "starting app", "No answer since")
	user.Sandbox.Intercept(nil)
	term.see("● live")
	require.NoError(t, user.Sandbox.Log("web", pod, "app", "after the restart"))
	user.Patch(opstest.Deployment("web", "web"), `{"spec": {"replicas": 2}}`)
	term.see("2 of 2 ready", "after the restart")
}
