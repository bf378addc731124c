//go:build full

package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
	"meshup/presets/spec"
)

func TestFullCertsByCommands(t *testing.T) {
	s := newShell(t, opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{})))
	_, message := s.meshup(1, "certs")
	require.Contains(t, message, "runs no mesh")
	s.meshup(0, "init --preset linkerd-minimal")
	_, message = s.meshup(1, "certs rotate issuer --yes")
	require.Contains(t, message, "holds no meshup config")
	s.meshup(0, "apply --yes")

	out, _ := s.meshup(0, "certs")
	require.Regexp(t, `(?s)trust anchor .* 3649 days.*issuer .* 364 days.*webhook linkerd-policy-validator`, out)
	list := func(flags string) []spec.Certificate {
		var listed struct{ Certificates []spec.Certificate }
		out, _ := s.meshup(0, "certs -o json"+flags)
		require.NoError(t, json.Unmarshal([]byte(out), &listed))
		return listed.Certificates
	}
	before := list("")

	_, message = s.meshup(1, "certs rotate")
	require.Contains(t, message, "webhooks, issuer or anchor")
	s.Config("linkerd: {identity: {issuerValidity: 48h}}")
	out, _ = s.meshup(0, "certs rotate issuer --yes -o json")
	types, result := jsonLines(t, out)
	require.Equal(t, "plan", types[0])
	require.Equal(t, true, result["ok"])
	require.NotContains(t, out, "PRIVATE KEY")
	after := list("")
	require.Equal(t, before[0], after[0])
	require.True(t, after[1].NotAfter.Before(before[1].NotAfter))
	s.meshup(0, "plan --detailed-exitcode")

	// Someone who may read everything but Secrets sees the same dates.
	s.Create(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: viewer},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: User, name: viewer}]}`)
	s.AwaitRight("viewer", "list", "configmaps", "")
	require.ElementsMatch(t, after, list(" --kubeconfig "+opstest.Write(t, s.Dir, "viewer", string(s.Sandbox.KubeconfigFor("viewer")))))
}
