package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/presets/ops/opstest"
)

func TestAnExportPrintsSecretsOnlyWhenAsked(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	opstest.Write(t, s.Dir, "login.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: staple-4711}}")
	s.Do(s.Config("releases: [{name: exported, manifests: [login.yaml]}]"))

	out, _ := s.meshup(0, "export flux out --dry-run")
	assert.Contains(t, out, "\n  releases/exported.yaml\n")
	assert.Contains(t, out, "out: is in no Git repository")
	assert.NoDirExists(t, "out")

	out, _ = s.meshup(0, "export flux out -o json --flux-namespace gitops")
	var document exportDocument
	require.NoError(t, json.Unmarshal([]byte(out), &document))
	assert.Equal(t, []object.Ref{object.Secret("gitops", "exported-values")}, document.Secrets)
	assert.NotContains(t, out, "staple")
	assert.FileExists(t, "out/kustomization.yaml")

	out, report := s.meshup(0, "export flux out --show-secrets")
	secrets, err := object.Parse([]byte(out))
	require.NoError(t, err)
	require.Len(t, secrets, 1)
	assert.Contains(t, object.Text(secrets[0].Object, "stringData", "values.yaml"), "pin: staple-4711")
	assert.Contains(t, report, "Wrote 6 files to out.")

	_, refusal := s.meshup(1, "export flux login.yaml")
	assert.Contains(t, refusal, "login.yaml: cannot take the export")
}
