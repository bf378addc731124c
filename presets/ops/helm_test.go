package ops_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/source"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

const drawnConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: drawn}, data: {drawn: x{{ randAlpha 12 }} }}"

func TestAChangeToHooksAloneIsStored(t *testing.T) {
	u := opstest.Shared(t)
	chart := func(image, comment string) {
		u.Chart("farewell", "1.0.0", files{
			"drawn.yaml": drawnConfigMap + comment,
			"hook.yaml":  hook("pre-delete", "bye-{{ randAlpha 5 | lower }}-{{ .Release.Revision }}", image),
		})
	}
	chart("bye:1", "")
	u.Do(u.Config("releases: [{name: farewell, chart: ./farewell}]"))
	drawn := u.Get(object.ConfigMap("farewell", "drawn"))

	chart("bye:1", " # the chart differs, but not what it renders")
	u.RequireSettled()

	chart("bye:2", "")
	assert.Equal(t, "update: no object changes, but its hooks have changed", u.Plan(u.Again()).Plan.Step("farewell").Headline())
	u.Do(u.Again())
	assert.Contains(t, u.Helm("get", "hooks", "farewell", "-n", "farewell"), "bye:2")
	assert.Equal(t, drawn, u.Get(object.RefOf(drawn)))
	u.RequireSettled()
}

func TestANewKindIsNoticedThoughAVariableNamesIt(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("asker", "1.0.0", files{
		"drawn.yaml": drawnConfigMap,
		"asks.yaml": `{{ $kind := printf "%s/v1" "asked.test" }}{{ if .Capabilities.APIVersions.Has $kind }}` +
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: answer}}{{ end }}",
	})
	u.Do(u.Config("releases: [{name: asker, chart: ./asker}]"))
	u.RequireSettled()

	u.Borrow(crd("asked.test", ""))
	opstest.Eventually(t, "the plan to see the kind", func() bool { return u.Plan(u.Again()).Plan.Writes() })
	assert.Equal(t, "update: 1 added", u.Plan(u.Again()).Plan.Step("asker").Headline())
	u.Do(u.Again())
	u.RequireSettled()
}

func TestAHookThatGoesAtOnceIsStillJudged(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("brief", "1.0.0", files{
		"drawn.yaml": drawnConfigMap,
		"hook.yaml":  strings.Replace(hook("pre-install", "brief", "brief:1"), "backoffLimit: 0", "backoffLimit: 0\n  ttlSecondsAfterFinished: 0", 1),
	})
	config := u.Config("releases: [{name: brief, chart: ./brief, timeout: 20s}]")
	// The shared watch never shows the Job, as when it comes and goes between two looks.
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Method == http.MethodGet && strings.HasSuffix(r.Path, "/jobs") && !strings.Contains(r.Query, "metadata.name") {
			return http.StatusServiceUnavailable
		}
		return 0
	})

	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.FailJob, Match: opstest.PodsOf("brief")})
	assert.Contains(t, opstest.Outcome(t, u.Fail(config), "brief"), "pre-install hook failed: Job has reached the specified backoff limit")
	heal()
	u.Do(config)
	assert.True(t, u.Said("clearing away its pre-install hooks"))
	assert.False(t, u.Said("deleting its objects"))
}

func TestABindingWaitsForItsOwnRoleOnly(t *testing.T) {
	u := opstest.Shared(t)
	const rbac = "\n---\n{apiVersion: rbac.authorization.k8s.io/v1, "
	u.Chart("bound", "1.0.0", files{
		"drawn.yaml": drawnConfigMap,
		"rbac.yaml":  rbac + "kind: Role, metadata: {name: r}}" + rbac + "kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}}",
	})

	// The Role is refused three times, which would be time enough for a binding that did not wait.
	var refusals atomic.Int32
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Write && strings.HasSuffix(r.Path, "/roles") && refusals.Add(1) <= 3 {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	u.Sandbox.ResetRequests()
	u.Do(u.Config("releases: [{name: bound, chart: ./bound}]"))

	order := regexp.MustCompile(`bound/(roles|rolebindings|configmaps)`).FindAllString(strings.Join(u.Writes(), " "), -1)
	assert.Equal(t, []string{"bound/roles", "bound/rolebindings"}, order[len(order)-2:])
}

func TestImpersonationLimitsWhatMeshupMayDo(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("other", "1.0.0", files{"drawn.yaml": drawnConfigMap})
	config := u.Config("releases: [{name: impersonated, chart: ./other}]")

	u.Options.Connection.As = "ann"
	assert.Contains(t, u.Refusal(config), `User "ann" cannot`)
	u.Options.Connection.AsGroups = []string{"system:masters"}
	u.Plan(config)
}

// publish adds a version of a chart to a repository's folder.
func publish(u *opstest.User, folder, name, version string) {
	u.Chart(name, version, files{"drawn.yaml": drawnConfigMap})
	u.Helm("package", filepath.Join(u.Dir, name), "-d", folder)
	u.Helm("repo", "index", folder)
}

func repository(t *testing.T, u *opstest.User) (folder, url string) {
	folder = t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(folder)))
	t.Cleanup(server.Close)
	u.Options.Mirror = ""
	return folder, server.URL
}

func TestARangeStaysAtTheInstalledVersion(t *testing.T) {
	u := opstest.Shared(t)
	folder, url := repository(t, u)
	within := func(versions string) ops.Intent {
		return u.Config(fmt.Sprintf("releases: [{name: ranged, repo: %q, chart: ranged, version: %q}]", url, versions))
	}

	publish(u, folder, "ranged", "1.1.0")
	u.Do(within("^1.0"))
	publish(u, folder, "ranged", "1.2.0")
	u.RequireSettled()
	assert.Equal(t, "1.2.0", u.Plan(within("^1.2")).Plan.Step("ranged").Version)
}

func TestAnAddOnsRangeTakesATestedVersion(t *testing.T) {
	rendered := opstest.Render(t, "addons: {certManager: {version: ~1.20}}")
	assert.Equal(t, "v1.20.3", rendered.Step("cert-manager").Version)

	_, err := opstest.TryRender(t, "addons: {certManager: {version: ^9}}")
	assert.ErrorContains(t, err, "no tested version of cert-manager is in the range ^9")
}

func TestAStaleDigestIsAcceptedByName(t *testing.T) {
	u := opstest.Shared(t)
	folder, url := repository(t, u)
	publish(u, folder, "stale", "1.0.0")
	index, err := os.ReadFile(filepath.Join(folder, "index.yaml"))
	require.NoError(t, err)
	opstest.Write(t, folder, "index.yaml", strings.Replace(string(index), "digest: ", "digest: a", 1))

	config := u.Config(fmt.Sprintf("releases: [{name: stale, repo: %q, chart: stale, version: 1.0.0}]", url))
	for range 2 { // a cached copy would pass the second time
		assert.Contains(t, u.Refusal(config), "--accept chart-digest")
	}
	u.Do(u.Again(ops.Flags{Accept: []problem.Check{source.CheckDigest}}))
	u.RequireSettled()
}

func TestWhatFluxOrArgoCDManagesIsRefusedUntilItLetsGo(t *testing.T) {
	u := opstest.Shared(t)
	u.Borrow(opstest.GitOpsKinds())
	u.Chart("synced", "1.0.0", files{"drawn.yaml": drawnConfigMap})
	config := u.Config("releases: [{name: synced, chart: ./synced}]")

	u.Create(opstest.Namespace("synced", "") + `
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop, namespace: default}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: drawn, namespace: synced, annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:synced/drawn"}}`)
	refusal := u.Refusal(config)
	assert.Contains(t, refusal, "ConfigMap synced/drawn: is managed by Argo CD's Application default/shop")
	assert.Contains(t, refusal, "argocd app delete default/shop --cascade=false")
	u.Delete(object.Ref{APIVersion: "argoproj.io/v1alpha1", Kind: "Application", Namespace: "default", Name: "shop"})
	u.Do(config)

	u.Create("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: synced, namespace: synced}}")
	for _, intent := range []ops.Intent{config, ops.Uninstall(nil, ops.Flags{})} {
		assert.Contains(t, u.Refusal(intent), "release synced/synced: is managed by Flux's HelmRelease synced/synced")
	}
	u.Delete(object.Ref{APIVersion: "helm.toolkit.fluxcd.io/v2", Kind: "HelmRelease", Namespace: "synced", Name: "synced"})
	u.RequireSettled()
}

func TestADamagedReleaseRecordIsNamed(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("scuffed", "1.0.0", files{"drawn.yaml": drawnConfigMap})
	u.Do(u.Config("releases: [{name: scuffed, chart: ./scuffed}]"))
	ref := object.Secret("scuffed", "sh.helm.release.v1.scuffed.v1")
	whole := object.Text(u.Get(ref).Object, "data", "release")

	for _, damaged := range []string{"", "bm90IGJhc2U2NA==", whole[:16*(len(whole)/32)]} {
		u.Patch(ref, fmt.Sprintf(`{"data": {"release": %q}}`, damaged))
		require.Contains(t, u.Refusal(u.Again()), "scuffed/sh.helm.release.v1.scuffed.v1: is a damaged record of a Helm release")
	}
	u.Patch(ref, fmt.Sprintf(`{"data": {"release": %q}}`, whole))
	u.RequireSettled()
}
