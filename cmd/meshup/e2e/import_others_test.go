//go:build full

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/presets/catalogue"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func istioCharts(u *opstest.User) string {
	return filepath.Join(u.Options.Mirror, strings.TrimPrefix(catalogue.All()["istiod"].Repo, "https://"))
}

// shell runs a command line in the user's folder, against the sandbox.
func shell(t *testing.T, u *opstest.User, line string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-ec", line)
	command.Dir = u.Dir
	command.Env = append(os.Environ(), "KUBECONFIG="+u.Sandbox.KubeconfigPath(), "KUBECACHEDIR="+t.TempDir(),
		"PATH="+filepath.Dir(u.HelmCommand().Path)+":"+os.Getenv("PATH"))
	out, err := command.CombinedOutput()
	require.NoError(t, err, "%s: %s", line, out)
	u.Reconnect()
}

var (
	commandStep    = regexp.MustCompile(`^\d+\. ((helm|kubectl|jq|rm) .*)`)
	fromRepository = regexp.MustCompile(`(\S+) --repo \S+ --version '?([^' ]+)'?`)
)

// refusedImport returns the refusal of an import.
func refusedImport(t *testing.T, u *opstest.User) problem.Problem {
	t.Helper()
	_, err := u.Session().Import(t.Context(), "")
	require.Error(t, err)
	return problem.From(err).Errors()[0]
}

// follow runs the commands among a refusal's steps as they are printed, but with the charts from the mirror.
func follow(t *testing.T, u *opstest.User, refusal problem.Problem) {
	t.Helper()
	for _, step := range refusal.Evidence {
		if command := commandStep.FindStringSubmatch(step); command != nil {
			shell(t, u, fromRepository.ReplaceAllString(command[1], istioCharts(u)+"/$1-$2.tgz"))
		}
	}
}

func TestFullAWrapperChartIsNamedWithStepsThatWork(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	opstest.Write(t, u.Dir, "mesh/Chart.yaml", fmt.Sprintf(`
apiVersion: v2
name: mesh
version: 0.1.0
dependencies:
  - {name: base, alias: istio-base, version: 1.29.6, repository: %[1]s}
  - {name: istiod, version: ~1.29, repository: %[1]s}
  - {name: gateway, version: 1.29.6, repository: %[1]s}
`, catalogue.All()["istiod"].Repo))
	opstest.Write(t, u.Dir, "mesh/values.yaml", "istiod: {meshConfig: {accessLogFile: /dev/stdout}}")
	shell(t, u, "mkdir mesh/charts; cp "+istioCharts(u)+"/{base,istiod,gateway}-1.29.6.tgz mesh/charts")
	shell(t, u, "helm install platform ./mesh -n istio-system --create-namespace --set global.meshID=ours --disable-openapi-validation")
	awaitInjection(t, u)
	shell(t, u, "kubectl delete pod -n istio-system -l app=platform --wait=false") // it came before the injector
	root := u.Get(object.Secret("istio-system", "istio-ca-secret")).GetUID()

	refusal := refusedImport(t, u)
	assert.Contains(t, refusal.Cause, "is part of release istio-system/platform, whose chart mesh wraps")
	follow(t, u, refusal)
	u.AwaitRest()

	file := takeOver(t, u)
	assert.Contains(t, file, "accessLogFile: /dev/stdout")
	assert.Contains(t, file, "meshID: ours")
	assert.NotContains(t, file, "_internal_defaults")
	assert.Equal(t, root, u.Get(object.Secret("istio-system", "istio-ca-secret")).GetUID())
	assert.Len(t, u.List("apps/v1", "Deployment", "istio-system", ""), 2, "the gateway kept its name")
}

func TestFullImportOfWhatFluxInstalledFromACopyOfTheChartsValues(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.Create(opstest.GitOpsKinds() + opstest.Namespace("flux-system", "") + `
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istiod, namespace: flux-system}
spec: {targetNamespace: istio-system}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, namespace: flux-system}}`)
	byHelm(t, u, "istio-base", "1.29.6", "istio-system", "istio-base", "")

	// Flux adds the source's digest to the version, writes valuesFiles into the chart,
	// labels each object, and stores the release beside the HelmRelease.
	shell(t, u, "tar xzf "+istioCharts(u)+`/istiod-1.29.6.tgz
		sed 's/autoscaleMax: 5/autoscaleMax: 7/' istiod/values.yaml > copy.yaml
		sed -i 's/^version: .*/&+0123456789ab/' istiod/Chart.yaml
		echo 'traceSampling: 9' >> istiod/values.yaml`)
	renderer := opstest.Write(t, u.Dir, "render", `#!/bin/sh
sed 's|^  labels:$|&\n    helm.toolkit.fluxcd.io/name: istiod\n    helm.toolkit.fluxcd.io/namespace: flux-system|'`)
	require.NoError(t, os.Chmod(renderer, 0o700))
	shell(t, u, `helm install istio-system-istiod ./istiod -n istio-system -f copy.yaml --post-renderer ./render --disable-openapi-validation
		records="secret -n istio-system -l name=istio-system-istiod"
		kubectl get $records -o json | jq '.items[].metadata |= {name, labels}' | kubectl create -n flux-system -f -
		kubectl delete $records`)
	awaitInjection(t, u)

	assert.Contains(t, u.Refusal(u.Config("istio: {}")), "is managed by Flux's HelmRelease flux-system/istiod")
	require.NoError(t, os.Remove(u.Options.File))
	refusal := refusedImport(t, u)
	assert.Contains(t, refusal.Evidence[0], "flux suspend helmrelease istiod -n flux-system")
	u.Delete(object.Ref{APIVersion: "helm.toolkit.fluxcd.io/v2", Kind: "HelmRelease", Namespace: "flux-system", Name: "istiod"})
	follow(t, u, refusal)

	file := takeOver(t, u)
	assert.Contains(t, file, "autoscaleMax: 7")
	assert.Contains(t, file, "traceSampling: 9")
	assert.NotContains(t, file, "_internal_defaults")
	assert.NotContains(t, file, "tag: 1.29.6", "the copied tag would hold the next version back")
	assert.Empty(t, object.Label(u.Get(opstest.Deployment("istio-system", "istiod")), "helm.toolkit.fluxcd.io/name"))

	// The apps' namespaces stay with Flux.
	u.ApplyAs("kustomize-controller", opstest.Namespace("shop",
		"istio-injection: enabled, kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system"))
	u.Do(ops.CanaryStart("1.30.3", ops.Flags{}))
	shift := ops.CanaryShift([]string{"shop"}, ops.Flags{})
	const letGo = "kubectl annotate namespace shop kustomize.toolkit.fluxcd.io/reconcile=disabled"
	putBack := "Namespace shop: has istio-injection from Flux's Kustomization flux-system/apps, which would put that back\n  | " + letGo
	assert.Contains(t, u.Refusal(shift), putBack)
	shell(t, u, letGo)
	u.Do(shift)
}

func TestFullAMeshFromArgoCDIsRefusedWithStepsThatWork(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.Create(opstest.GitOpsKinds() + opstest.Namespace("istio-system", "") +
		"---\n{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: mesh, namespace: default}}")
	values := opstest.Write(t, u.Dir, "values.yaml", "meshConfig: {accessLogFile: /dev/stdout}")
	for release, chart := range map[string]string{"crds": "base", "mesh": "istiod"} { // Argo CD only renders, and applies the result
		u.Create(u.Helm("template", release, filepath.Join(istioCharts(u), chart+"-1.29.6.tgz"), "-n", "istio-system", "-f", values))
	}
	istiod := opstest.Deployment("istio-system", "istiod")
	u.Patch(istiod, `{"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "mesh:apps/Deployment:istio-system/istiod"}}}`)
	awaitInjection(t, u)
	pods := object.PodTemplate(u.Get(istiod))

	refusal := refusedImport(t, u)
	assert.Contains(t, refusal.Cause, "is managed by Argo CD's Application default/mesh")
	assert.Contains(t, refusal.Error(), "argocd app delete default/mesh --cascade=false")
	u.Delete(object.Ref{APIVersion: "argoproj.io/v1alpha1", Kind: "Application", Namespace: "default", Name: "mesh"})
	follow(t, u, refusal)

	assert.Contains(t, takeOver(t, u), "accessLogFile: /dev/stdout")
	assert.Equal(t, pods, object.PodTemplate(u.Get(istiod)))
}
