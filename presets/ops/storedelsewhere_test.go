package ops_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/catalogue"
	"meshup/presets/ops/opstest"
)

// copyRecords copies a release's Helm records to another namespace, and returns the originals.
func copyRecords(u *opstest.User, release, from, to string) []object.Object {
	records := u.List("v1", "Secret", from, "owner=helm,name="+release)
	for _, record := range records {
		copied := object.New(object.Secret(to, record.GetName()), map[string]any{"type": record.Object["type"], "data": record.Object["data"]})
		copied.SetLabels(record.GetLabels())
		u.Create(object.Manifest([]object.Object{copied}))
	}
	return records
}

func moveRecords(u *opstest.User, release, from, to string) {
	for _, record := range copyRecords(u, release, from, to) {
		u.Delete(object.RefOf(record))
	}
}

func TestApplyRefusesObjectsOfAReleaseStoredElsewhere(t *testing.T) {
	for namespace, release := range map[string]string{"same-name": "note", "other-name": "other-name-note"} {
		t.Run(namespace, func(t *testing.T) {
			u := opstest.Shared(t)
			storage := namespace + "-flux"
			u.Create(opstest.Namespace(storage, ""))
			u.Chart("note", "1.0.0", files{"note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"})
			u.Helm("install", release, filepath.Join(u.Dir, "note"), "-n", namespace, "--create-namespace")
			moveRecords(u, release, namespace, storage)
			held := "ConfigMap " + namespace + "/note: belongs to Helm release " + namespace + "/" + release + ", which is stored in namespace " + storage

			refusal := u.Refusal(u.Config("releases: [{name: note, chart: ./note, namespace: " + namespace + "}]"))
			assert.Contains(t, refusal, held)
			assert.Contains(t, refusal, "2. kubectl delete secret -n "+storage+" -l owner=helm,name="+release+"\n")

			originals := copyRecords(u, release, storage, namespace)
			named := u.Config("releases: [{name: note, chart: ./note, namespace: " + namespace + ", releaseName: " + release + "}]")
			assert.Contains(t, u.Refusal(named), held, "a move that is half done leaves two releases too")

			u.Delete(object.RefOf(originals[0]))
			u.Do(u.Again())
			u.RequireSettled()
			for _, request := range u.Sandbox.Requests() {
				assert.NotEqual(t, "/api/v1/secrets", request.Path, "a settled plan searches no other namespace")
			}
		})
	}
}

func TestANamesakeInAnotherNamespaceHoldsNothing(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("twin", "1.0.0", files{"twin.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: twin}}"})
	for _, namespace := range []string{"twin-a", "twin-b"} {
		u.Helm("install", "twin", filepath.Join(u.Dir, "twin"), "-n", namespace, "--create-namespace")
	}
	assert.True(t, u.Plan(u.Config("releases: [{name: twin, chart: ./twin, namespace: twin-a}]")).Plan.Step("twin").Adopts)

	// Whoever may not search every namespace still adopts, and is still stopped by a release beside theirs.
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Path == "/api/v1/secrets" {
			return http.StatusForbidden
		}
		return 0
	})
	assert.True(t, u.Plan(u.Again()).Plan.Step("twin").Adopts)
	assert.Contains(t, u.Refusal(u.Config("releases: [{name: other, chart: ./twin, namespace: twin-a}]")), "belongs to Helm release twin-a/twin\n")
}

func TestImportListsEveryMoveOfRecordsAndBlocksOnEach(t *testing.T) {
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Create(opstest.GitOpsKinds() + opstest.Namespace("flux-system", "") + `---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: certs, namespace: flux-system}, spec: {targetNamespace: pki}}`)
	byFlux := func(key, version, namespace, release string) {
		listing := catalogue.All()[key]
		archive := filepath.Join(u.Options.Mirror, strings.TrimPrefix(listing.Repo, "https://"), listing.Chart+"-"+version+".tgz")
		u.Helm("install", release, archive, "-n", namespace, "--create-namespace", "--no-hooks", "--disable-openapi-validation")
		moveRecords(u, release, namespace, "flux-system")
	}
	byFlux("istio-base", "1.29.6", "istio-system", "istio-system-base")
	byFlux("istiod", "1.29.6", "istio-system", "istio-system-istiod")
	byFlux("cert-manager", "v1.20.3", "pki", "pki-certs")

	const base, istiod = "release istio-system/istio-system-base revision 1", "release istio-system/istio-system-istiod revision 1"
	const certs = "release pki/pki-certs revision 1"
	subjects := func(problems problem.List) (objects []string) {
		for _, p := range problems {
			objects = append(objects, p.Object)
		}
		return objects
	}
	refusal := func() problem.List {
		_, err := u.Session().Import(t.Context(), "")
		return problem.From(err)
	}

	first := refusal()
	assert.Equal(t, []string{base, istiod}, subjects(first.Errors()))
	assert.Equal(t, []string{certs}, subjects(first.Warnings()), "an add-on may stay with Flux")

	moveRecords(u, "istio-system-istiod", "flux-system", "istio-system")
	assert.Equal(t, []string{base}, subjects(refusal().Errors()))

	moveRecords(u, "istio-system-base", "flux-system", "istio-system")
	imported, err := u.Session().Import(t.Context(), "")
	require.NoError(t, err)
	assert.Len(t, imported.Releases, 2)
	assert.Contains(t, subjects(imported.Warnings), certs)

	u.Delete(object.Ref{APIVersion: "helm.toolkit.fluxcd.io/v2", Kind: "HelmRelease", Namespace: "flux-system", Name: "certs"})
	assert.Equal(t, []string{certs}, subjects(refusal().Errors()), "once Flux has let go, nothing manages it")
}
