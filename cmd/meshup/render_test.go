package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/presets/ops/opstest"
)

func TestRenderSaysWhenItsOutputCannotBeApplied(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	s.Chart("loud", "1.0.0", map[string]string{"c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: {{ upper .Values.v | quote }} }}"})
	s.Config("releases: [{name: loud, chart: ./loud, values: {v: plain}}]")
	_, stderr := s.meshup(0, "render")
	assert.Empty(t, stderr)

	s.Config("releases: [{name: loud, chart: ./loud, secretValues: {v: {env: LOUD}}}]")
	_, stderr = s.meshup(0, "render --show-secrets")
	assert.Contains(t, stderr, "secret value v of loud is not at hand")

	t.Setenv("LOUD", "walrus")
	for _, line := range []string{"render", "render -o json"} {
		stdout, stderr := s.meshup(0, line)
		assert.NotContains(t, stdout, "WALRUS")
		assert.Contains(t, stderr, "secrets are masked in 1 object, so this output cannot be applied")
	}
	stdout, _ := s.meshup(0, "plan --diff -o json")
	assert.NotContains(t, stdout, "WALRUS")

	stdout, stderr = s.meshup(0, "render --show-secrets")
	assert.Contains(t, stdout, "WALRUS")
	assert.NotContains(t, stderr, "cannot be applied")
}
