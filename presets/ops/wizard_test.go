package ops_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func TestAFileIsValidIfItsClusterHasWhatItLacks(t *testing.T) {
	t.Parallel()
	const needsCertManager = "linkerd: {identity: {managedBy: cert-manager}}"
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Config(needsCertManager)
	assert.ErrorContains(t, u.Session().Validate(t.Context()), "cert-manager")

	u.Do(u.Config("addons: {certManager: {}}"))
	u.Config(needsCertManager)
	assert.NoError(t, u.Session().Validate(t.Context()))
}
