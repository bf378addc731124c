//go:build full

package tui

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func TestFullTheWizardTakesOverAMeshThatItFinds(t *testing.T) {
	user := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	for _, chart := range []string{"base", "istiod"} {
		user.Helm("install", chart, filepath.Join(user.Options.Mirror, "blob.istio.io/istio-release/charts", chart+"-1.29.6.tgz"), "-n", "istio-system", "--create-namespace")
	}
	istiod := opstest.Deployment("istio-system", "istiod")
	before := user.Get(istiod).GetGeneration()

	term := open(t, user.Session(), Start{Screen: Wizard})
	term.see("Already there: Istio", ">(•) import")
	term.press("enter")
	term.see("Plan:", "istiod")
	term.press("a")
	term.see("Done")
	assert.Equal(t, before, user.Get(istiod).GetGeneration())
	user.RequireSettled()
}
