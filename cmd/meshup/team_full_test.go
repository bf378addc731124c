//go:build full

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func TestFullATeamTakesTwoClustersThroughOneBaseFile(t *testing.T) {
	staging := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	production := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	s := newShell(t, staging)
	onStaging := " --kubeconfig " + staging.Sandbox.KubeconfigPath()
	onProduction := " --kubeconfig " + production.Sandbox.KubeconfigPath()

	const base = opstest.Header + "istio:\n  revisions: [{version: 1.29.6}]\n  gateway: {}\n  inject: [shop]\n"
	opstest.Write(t, s.Dir, "base.yaml", base)
	opstest.Write(t, s.Dir, "staging/meshup.yaml", opstest.Header+"extends: ../base.yaml\nistio:\n  accessLogs: text\n")
	opstest.Write(t, s.Dir, "production/meshup.yaml", opstest.Header+"extends: ../base.yaml\nistio:\n  mtls: strict\n")

	t.Log("a reviewed plan is applied elsewhere, with no config file, and only on its own cluster")
	elsewhere := t.TempDir()
	s.meshup(0, "plan -f production/meshup.yaml --out "+elsewhere+"/production.plan"+onProduction)
	s.meshup(0, "apply --yes -f staging/meshup.yaml"+onStaging)
	t.Chdir(elsewhere)
	_, errOut := s.meshup(1, "apply --yes --plan production.plan"+onStaging)
	assert.Contains(t, errOut, "was made for another cluster")
	s.meshup(0, "apply --yes --plan production.plan"+onProduction)
	t.Chdir(s.Dir)
	s.meshup(0, "plan --detailed-exitcode -f production/meshup.yaml"+onProduction)

	t.Log("a plan that the cluster has overtaken is refused")
	staging.AwaitInjection("shop")
	staging.Create(opstest.App("shop", "cart", "app:1", ""))
	staging.AwaitRest()
	opstest.Write(t, s.Dir, "staging/meshup.yaml", opstest.Header+"extends: ../base.yaml\nistio:\n  accessLogs: json\n")
	s.meshup(0, "plan -f staging/meshup.yaml --out staging.plan"+onStaging)
	opstest.Write(t, s.Dir, "staging/meshup.yaml", opstest.Header+"extends: ../base.yaml\nistio:\n  accessLogs: none\n")
	s.meshup(0, "apply --yes -f staging/meshup.yaml"+onStaging)
	staging.Sandbox.ResetRequests()
	_, errOut = s.meshup(1, "apply --yes --plan staging.plan"+onStaging)
	assert.Contains(t, errOut, "istiod-1-29-6: its release is at revision 2, and was at 1")
	assert.Empty(t, staging.Writes())

	t.Log("an upgrade edits only its own cluster's file")
	s.meshup(0, "upgrade 1.30.3 --yes --gate readiness -f staging/meshup.yaml"+onStaging)
	assert.Equal(t, base, contentOf(t, "base.yaml"))
	assert.Contains(t, contentOf(t, "staging/meshup.yaml"), "1.30.3")
	assert.NotContains(t, contentOf(t, "staging/meshup.yaml"), "inject")
	s.meshup(0, "plan --detailed-exitcode -f staging/meshup.yaml"+onStaging)
	s.meshup(0, "plan --detailed-exitcode -f production/meshup.yaml"+onProduction)
	out, _ := s.meshup(0, "outdated"+onProduction)
	assert.Regexp(t, `1\.29\.6 +1\.30\.3 +1\.30\.3 +meshup upgrade 1\.30\.3`, out)

	t.Log("and its undo goes through the canary's rollback")
	out, _ = s.meshup(0, "history"+onStaging)
	assert.Regexp(t, `\n3 .* upgrade 1\.30\.3.* done`, out)
	s.meshup(0, "undo --yes --gate readiness -f staging/meshup.yaml"+onStaging)
	for _, namespace := range []string{"shop", "istio-ingress"} {
		for _, pod := range staging.List("v1", "Pod", namespace, "") {
			if pod.GetDeletionTimestamp() == nil {
				assert.Equal(t, "1-29-6", pod.GetAnnotations()["istio.io/rev"], pod.GetName())
			}
		}
	}
	s.meshup(0, "plan --detailed-exitcode -f staging/meshup.yaml"+onStaging)
	s.meshup(0, "status"+onStaging)
}
