package ops_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

const oneGigabyte = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"

func accepting(check problem.Check) ops.Flags { return ops.Flags{Accept: []problem.Check{check}} }

func ownedBy(owner object.Object) string {
	return fmt.Sprintf(`"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q}]`,
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func TestARemovalListsAllThatGoesWithIt(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("attic", "1.0.0", files{"crds/w.yaml": crd("attic.test", ""), "app.yaml": opstest.App("", "attic", "app:1", "")})
	u.Do(u.Config("releases: [{name: attic, chart: ./attic}]"))
	u.Create("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: attic, name: child, " + ownedBy(u.Get(opstest.Deployment("attic", "attic"))) + "}}")
	u.Create("{apiVersion: v1, kind: Secret, metadata: {namespace: attic, name: grandchild, " + ownedBy(u.Get(object.ConfigMap("attic", "child"))) + "}}")

	report := u.Plan(ops.Uninstall(nil, ops.Flags{})).Plan.AllProblems().Report()
	assert.Contains(t, report, "Deployment attic/attic: takes 2 objects with it\n  | ConfigMap attic/child\n  | Secret attic/grandchild\n")
	u.Do(ops.Uninstall(nil, ops.Flags{}))

	u.Create(`
{apiVersion: attic.test/v1, kind: Widget, metadata: {namespace: default, name: mine}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: attic, name: mine}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: meshup-system, name: mine}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: attic, name: mine}, ` + oneGigabyte + `}`)
	wanted := []string{"Widget default/mine", "Role attic/mine", "Secret meshup-system/mine", "PersistentVolumeClaim attic/mine"}
	for i := range 12 {
		u.Create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: attic, name: note-%d}}", i))
		wanted = append(wanted, fmt.Sprintf("ConfigMap attic/note-%d", i))
	}
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if strings.HasSuffix(r.Path, "/cronjobs") {
			return http.StatusForbidden
		}
		return 0
	})
	everything := ops.Uninstall(nil, ops.Flags{DeleteData: true})
	previewed := u.Plan(everything)
	report = previewed.Plan.AllProblems().Report()
	for _, name := range wanted {
		assert.Contains(t, report, "| "+name+"\n")
	}
	assert.Regexp(t, `not checked.*\n  \| batch: cronjobs`, report)
	assert.NotRegexp(t, `kube-root-ca|ServiceAccount|meshup-inventory`, report)

	t.Log("what appears after the preview is not deleted unseen")
	u.Create("{apiVersion: v1, kind: Secret, metadata: {namespace: attic, name: late}}")
	_, err := u.Session().Run(t.Context(), previewed, func(event.Event) {})
	require.ErrorIs(t, err, ops.ErrStale)
	u.Do(everything)
	opstest.Eventually(t, "the records to go", func() bool { return u.Get(object.Namespace(record.Namespace)) == nil })
}

func TestWhatIsCalledKeptOutlivesItsOwner(t *testing.T) {
	for name, takeAway := range map[string]func(*opstest.User){
		"uninstalled": func(u *opstest.User) { u.Do(ops.Uninstall(nil, ops.Flags{})) },
		"upgraded": func(u *opstest.User) {
			u.Chart("vault", "2.0.0", files{"c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}"})
			u.Do(u.Again())
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := opstest.Shared(t)
			u.Chart("vault", "1.0.0", files{
				"set.yaml": strings.Replace(opstest.App("", "vault", "app:1", ""), "Deployment", "StatefulSet", 1) +
					"  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}\n" +
					"  volumeClaimTemplates: [{metadata: {name: data}, " + oneGigabyte + "}]\n",
				"key.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {helm.sh/resource-policy: keep}}}",
			})
			u.Do(u.Config("releases: [{name: vault, namespace: " + name + ", chart: ./vault}]"))
			claim := object.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: name, Name: "data-vault-0"}
			key := object.Secret(name, "key")
			opstest.Eventually(t, "the set to own its claim", func() bool { return len(u.Get(claim).GetOwnerReferences()) > 0 })
			u.Patch(key, `{"metadata": {`+ownedBy(u.List("apps/v1", "StatefulSet", name, "")[0])+`}}`)

			takeAway(u)
			opstest.Eventually(t, "the pod to go", func() bool { return len(u.List("v1", "Pod", name, "")) == 0 })
			for _, ref := range []object.Ref{claim, key} {
				kept := u.Get(ref)
				require.NotNil(t, kept, ref)
				assert.Nil(t, kept.GetDeletionTimestamp(), ref)
				assert.Empty(t, kept.GetOwnerReferences(), ref)
			}
		})
	}
}

func TestSomeoneElsesCRDIsNotNarrowed(t *testing.T) {
	for _, folder := range []string{"crds", "templates"} {
		t.Run(folder, func(t *testing.T) {
			u := opstest.Shared(t)
			group := folder + ".theirs.test"
			u.Create(crd(group, "colour: {type: string}"))
			u.Chart("old", "1.0.0", files{folder + "/w.yaml": crd(group, "")})
			definition := object.CRD("widgets." + group)

			intent := u.Config("releases: [{name: old-" + folder + ", chart: ./old}]")
			assert.Regexp(t, `warning: .*widgets\S+: is left as it is.*\n  \| v1: spec.colour`, u.Plan(intent).Plan.AllProblems().Report())
			u.Do(intent)
			u.RequireSettled()
			assert.Contains(t, object.YAML(u.Get(definition).Object), "colour")
			assert.False(t, u.Plan(ops.Uninstall(nil, ops.Flags{DeleteData: true})).Plan.Deletes(definition))

			t.Log("the warning's next step hands it over")
			u.Patch(definition, `{"metadata": {"annotations": {"meshup.io/old-version": "0.0.0"}}}`)
			u.Do(u.Again())
			assert.NotContains(t, object.YAML(object.Map(u.Get(definition).Object, "spec")), "colour")
		})
	}
}

func TestAHookDoesNotReplaceSomeoneElsesObject(t *testing.T) {
	u := opstest.Shared(t)
	secret := object.Secret("squatted", "token")
	const theirs = "{apiVersion: v1, kind: Secret, metadata: {namespace: squatted, name: token}}"
	const config = "releases: [{name: squatted, chart: ./squatter}]"
	withPolicy := func(policy string) {
		u.Chart("squatter", "1.0.0", files{
			"h.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: token, " +
				"annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: " + policy + "}}}",
		})
	}
	u.Create(opstest.Namespace("squatted", ""))
	withPolicy("hook-failed")
	previewed := u.Plan(u.Config(config))
	u.Create(theirs)
	before := u.Get(secret).GetUID()

	result, err := u.Session().Run(t.Context(), previewed, func(event.Event) {})
	require.NoError(t, err)
	assert.Contains(t, result.Summary(), "Secret squatted/token: something else created it after the plan was made")
	for _, policy := range []string{"hook-failed", "before-hook-creation"} {
		withPolicy(policy)
		assert.Contains(t, u.Refusal(u.Again()), "Secret squatted/token: is not this release's, and a hook of the same name would replace it")
	}
	require.Equal(t, before, u.Get(secret).GetUID())

	u.Do(u.Again(accepting("hook-replaces-object")))
	assert.NotEqual(t, before, u.Get(secret).GetUID())
}

func TestALoadBalancersAddressIsNotGivenUpUnasked(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("door", "1.0.0", files{
		"s.yaml":      "{apiVersion: v1, kind: Service, metadata: {name: {{ .Values.name }} }, spec: {type: {{ .Values.type }}, ports: [{port: 80}]}}",
		"values.yaml": "{name: door, type: LoadBalancer}",
	})
	const config = "releases: [{name: door, chart: ./door, values: {%s}}]"
	u.Do(u.Config(fmt.Sprintf(config, "")))
	var address string
	opstest.Eventually(t, "an address", func() bool {
		for _, ingress := range object.Maps(u.List("v1", "Service", "door", "")[0].Object, "status", "loadBalancer", "ingress") {
			address = object.Text(ingress, "ip")
		}
		return address != ""
	})

	for _, values := range []string{"name: gate", "type: ClusterIP"} {
		assert.Contains(t, u.Refusal(u.Config(fmt.Sprintf(config, values))), "Service door/door: would lose its load balancer's address, "+address)
	}
	u.Do(u.Again(accepting("load-balancer-address")))
}
