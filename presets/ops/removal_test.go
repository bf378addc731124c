package ops_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestRemovalIsInReverseOrderAndOnlyWhenAskedFor(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("tier", "1.0.0", files{"app.yaml": opstest.App("", "{{ .Release.Name }}", "app:1", "")})
	const db, api, ui = "{name: db, chart: ./tier}", "{name: api, chart: ./tier, needs: [db]}", "{name: ui, chart: ./tier, needs: [api]}"
	u.Do(u.Config("releases: [" + db + "," + api + "," + ui + "]"))
	assert.Contains(t, u.Refusal(ops.Uninstall([]string{"db"}, ops.Flags{})), "db: cannot be removed while api needs it")
	assert.Contains(t, u.Refusal(ops.Uninstall([]string{"bd"}, ops.Flags{})), "name one of: api, db, releases, ui")

	assert.Contains(t, u.Plan(u.Config("releases: ["+db+"]")).Plan.AllProblems().Report(), "ui: is installed but no longer in the file")
	u.Do(u.Again())
	require.NotNil(t, u.Get(opstest.Deployment("ui", "ui")))

	u.Sandbox.ResetRequests()
	u.Do(u.Again(ops.Flags{Prune: true}))
	assert.Equal(t, []string{"DELETE /apis/apps/v1/namespaces/ui/deployments/ui", "DELETE /apis/apps/v1/namespaces/api/deployments/api"},
		slices.DeleteFunc(u.Writes(), func(write string) bool { return !strings.Contains(write, "deployments") }))
	assert.Empty(t, u.List("v1", "Secret", "ui", "owner=helm"))
	u.RequireSettled()
	assert.False(t, u.Plan(ops.Uninstall([]string{"ui"}, ops.Flags{})).Writes(), "removing it again is no error")
}

func TestDataOutlivesItsComponentUnlessItIsToGo(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("store", "1.0.0", files{"all.yaml": crd("store.test", "") + `
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: store, name: store}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: store}, spec: {selector: {app: store}, ports: [{port: 443}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}` +
		opstest.App("", "store", "app:1", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")})
	u.Do(u.Config("releases: [{name: store, chart: ./store}]"))
	u.Create(`
{apiVersion: store.test/v1, kind: Widget, metadata: {name: mine, namespace: default}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: registered-by-the-operator}
webhooks: [{name: check.store.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: store, name: store}}}]`)
	definition := object.CRD("widgets.store.test")
	data := []object.Ref{
		definition, object.Namespace("store"), {APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "store", Name: "data"},
		{APIVersion: "store.test/v1", Kind: "Widget", Namespace: "default", Name: "mine"},
	}
	uids := func() (uids []string) {
		for _, ref := range data {
			if found := u.Get(ref); found != nil {
				uids = append(uids, string(found.GetUID()))
			}
		}
		return uids
	}
	before := uids()
	require.Len(t, before, len(data))

	assert.Regexp(t, `(?s)^Done: uninstall .*: 1 removed\n.*Kept: the namespaces, and 2 objects`, u.Do(ops.Uninstall(nil, ops.Flags{})).Summary())
	assert.Equal(t, before, uids())
	assert.Nil(t, u.Get(opstest.Deployment("store", "store")))
	assert.Nil(t, u.Get(object.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: diff.ValidatingWebhooks, Name: "registered-by-the-operator"}))
	assert.Empty(t, object.Backends(u.Get(definition)))

	u.Do(u.Again())
	assert.Equal(t, before, uids())
	assert.NotEmpty(t, object.Backends(u.Get(definition)))
	u.RequireSettled()

	everything := ops.Uninstall(nil, ops.Flags{DeleteData: true})
	report := u.Plan(everything).Plan.AllProblems().Report()
	assert.Contains(t, report, "CustomResourceDefinition widgets.store.test: takes 1 object with it\n  | Widget default/mine")
	u.Do(everything)
	assert.Empty(t, uids())
	opstest.Eventually(t, "the records to go", func() bool { return u.Get(object.Namespace(record.Namespace)) == nil })
}

func TestAStatefulSetsVolumesAreItsComponentsData(t *testing.T) {
	u := opstest.Shared(t)
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	u.Chart("ledger", "1.0.0", files{
		"set.yaml": strings.Replace(opstest.App("", "ledger", "app:1", ""), "Deployment", "StatefulSet", 1) +
			"  volumeClaimTemplates: [{metadata: {name: data}, " + claim + "}]\n",
		"hook.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: once, annotations: {helm.sh/hook: pre-install}}}",
	})
	u.Create(opstest.Namespace("accounts", "") +
		"---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: accounts, name: data-ledger-backup-0}, " + claim + "}")
	claims := func() (names []string) {
		for _, o := range u.List("v1", "PersistentVolumeClaim", "accounts", "") {
			names = append(names, o.GetName())
		}
		return names
	}
	install := u.Config("releases: [{name: ledger, namespace: accounts, chart: ./ledger}]")
	everything := ops.Uninstall(nil, ops.Flags{DeleteData: true})

	u.Do(install)
	u.Do(ops.Uninstall(nil, ops.Flags{}))
	assert.Equal(t, []string{"data-ledger-0", "data-ledger-backup-0"}, claims())
	u.Do(u.Again())

	t.Log("a removal that stops once the StatefulSet is gone still knows its claim")
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if r.Write && strings.Contains(r.Path, "/persistentvolumeclaims/") {
			return http.StatusGone
		}
		return 0
	})
	u.Fail(everything)
	require.Empty(t, u.List("apps/v1", "StatefulSet", "accounts", ""))
	u.Sandbox.Intercept(nil)
	u.Do(everything)
	assert.Equal(t, []string{"data-ledger-backup-0"}, claims())
	assert.Nil(t, u.Get(object.ConfigMap("accounts", "once")), "what a hook left goes too")
	opstest.Eventually(t, "the records to go", func() bool { return u.Get(object.Namespace(record.Namespace)) == nil })
}
