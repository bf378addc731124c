//go:build full

package tui

import (
	"testing"

	"github.com/stretchr/testify/assert"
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

	require.NoError(t, user.Sandbox.RestartAPIServer(t.Context()))
	assert.Regexp(t, `■ stale(\n.*){1,5}✓ web .*1 of 1 ready(\n.*){1,5}starting app(?s:.*)No answer since`, term.everShown())
	term.see("● live")
	require.NoError(t, user.Sandbox.Log("web", pod, "app", "after the restart"))
	user.Patch(opstest.Deployment("web", "web"), `{"spec": {"replicas": 2}}`)
	term.see("2 of 2 ready", "after the restart")
}
