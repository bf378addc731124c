package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func TestAnUpgradeThatWouldDropAPolicyIsRefused(t *testing.T) {
	sandboxtest.Mirror(t)
	s := newShell(t, opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{})))
	s.Do(s.Config("istio: {revisions: [{version: 1.29.6}], inject: [shop]}"))
	s.Create(`
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {namespace: shop, name: rate-limit}
spec:
  configPatches:
    - applyTo: HTTP_FILTER
      match: {proxy: {proxyVersion: '^1\.29.*'}}
      patch: {operation: INSERT_FIRST, value: {name: envoy.filters.http.local_ratelimit}}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {namespace: shop, name: no-admin, labels: {istio.io/rev: 1-29-6}}
spec: {action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]}`)
	s.Sandbox.Intercept(func(r sandbox.Request) int {
		if strings.Contains(r.Path, "/wasmplugins") && !strings.Contains(r.Path, "customresourcedefinitions") {
			return http.StatusForbidden
		}
		return 0
	})
	s.Sandbox.ResetRequests()

	out, _ := s.meshup(1, "upgrade 1.30.3 --check")
	assert.Contains(t, out, "error: EnvoyFilter shop/rate-limit: would stop applying")
	assert.Contains(t, out, "| AuthorizationPolicy shop/no-admin\n")
	assert.Regexp(t, "was not checked.*\n.*WasmPlugin objects: cannot list", out)

	s.Sandbox.Intercept(nil)
	out, _ = s.meshup(1, "upgrade 1.30.3 --check -o json")
	var document struct{ Problems problem.List }
	require.NoError(t, json.Unmarshal([]byte(out), &document))
	assert.Equal(t, []problem.Check{"envoy-filters", "revision-labels"}, document.Problems.Checks())

	for _, command := range []string{"upgrade", "canary start"} {
		_, refusal := s.meshup(1, command+" 1.30.3 --yes --accept envoy-filters")
		assert.Contains(t, refusal, "to go on regardless: --accept revision-labels")
	}

	t.Log("a newer version in the file gets the same check")
	for _, revisions := range []string{"{version: 1.29.6, role: stable}, {version: 1.30.3, role: canary}", "{version: 1.30.3}"} {
		s.Config("istio: {revisions: [" + revisions + "], inject: [shop]}")
		out, refusal := s.meshup(1, "apply --yes")
		assert.Contains(t, out+refusal, "EnvoyFilter shop/rate-limit: would stop applying", revisions)
		assert.Contains(t, out+refusal, "to go on regardless: --accept revision-labels", revisions)
		s.meshup(0, "apply --dry-run --accept envoy-filters,revision-labels")
	}
	s.Config("istio: {revisions: [{version: 1.29.6}], inject: [shop]}")
	assert.Empty(t, s.Writes())

	t.Log("what was accepted holds up neither the later steps nor the way back")
	s.meshup(0, "canary start 1.30.3 --yes --accept envoy-filters,revision-labels")
	s.meshup(0, "apply --yes")
	s.meshup(0, "canary shift shop --yes")
	s.meshup(0, "canary rollback --yes")
}
