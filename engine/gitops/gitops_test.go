package gitops

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
)

func parsed(t *testing.T, manifest string) []object.Object {
	objects, err := object.Parse([]byte(manifest))
	require.NoError(t, err)
	return objects
}

// finderOf is for a cluster that serves only the kinds in the manifest.
func finderOf(t *testing.T, manifest string) *Finder {
	f := &Finder{lists: map[string]func() (owners, error){}}
	for kind := range apiVersions {
		var found owners
		for _, o := range parsed(t, manifest) {
			if o.GetKind() == kind {
				found = owners{all: append(found.all, o), known: true}
			}
		}
		f.lists[kind] = func() (owners, error) { return found, nil }
	}
	return f
}

func resource(kind, name, fields string) string {
	return "{apiVersion: " + apiVersions[kind] + ", kind: " + kind + ", metadata: {name: " + name + ", namespace: git}, " + fields + "}"
}

func nameOf(t *testing.T) func(*Owner, error) string {
	return func(owner *Owner, err error) string {
		require.NoError(t, err)
		if owner == nil {
			return ""
		}
		return owner.String()
	}
}

const (
	byKustomization = "kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: git"
	byHelmRelease   = "labels: {helm.toolkit.fluxcd.io/name: apps, helm.toolkit.fluxcd.io/namespace: git}"
)

func TestWhoManagesAnObject(t *testing.T) {
	tracked := func(id string) string { return "annotations: {" + trackingAnnotation + ": '" + id + "'}" }
	listing := func(server string) string {
		return resource(Application, "apps", "spec: {destination: {server: '"+server+"'}}, "+
			"status: {resources: [{group: apps, kind: Deployment, namespace: shop, name: cart}]}")
	}
	for name, c := range map[string]struct{ marks, cluster, owner string }{
		"nobody":                      {"", "", ""},
		"a HelmRelease":               {byHelmRelease, resource(HelmRelease, "apps", ""), "Flux's HelmRelease git/apps"},
		"one that may be resumed":     {byHelmRelease, resource(HelmRelease, "apps", "spec: {suspend: true}"), "Flux's HelmRelease git/apps"},
		"one that is gone":            {byHelmRelease, resource(HelmRelease, "other", ""), ""},
		"one in another cluster":      {byHelmRelease, "", "Flux's HelmRelease git/apps"},
		"a Kustomization":             {"labels: {" + byKustomization + "}", "", "Flux's Kustomization git/apps"},
		"one told to keep off":        {"labels: {" + byKustomization + "}, annotations: {" + reconcileMark + ": disabled}", "", ""},
		"Argo CD elsewhere":           {tracked("team_apps:apps/Deployment:shop/cart"), "", "Argo CD's Application team/apps"},
		"a copied annotation":         {tracked("apps:x.io/Shop:shop/cart"), "", ""},
		"an Application that is gone": {tracked("old:apps/Deployment:shop/cart"), resource(Application, "apps", ""), ""},
		"Argo CD 2":                   {"", listing("https://kubernetes.default.svc"), "Argo CD's Application git/apps"},
		"its twin in another cluster": {"", listing("https://other.example"), ""},
	} {
		live := parsed(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: cart, namespace: shop, "+c.marks+"}}")[0]
		assert.Equal(t, c.owner, nameOf(t)(finderOf(t, c.cluster).Of(live)), name)
	}
}

func TestAKustomizationOwnsOnlyWhatItsInventoryLists(t *testing.T) {
	const (
		settled = "lastAppliedRevision: a, lastAttemptedRevision: a, "
		other   = "inventory: {entries: [{id: _other__Namespace}]}"
		owned   = "Flux's Kustomization git/apps"
	)
	marked := func(apiVersion, kind, name string) object.Object {
		return parsed(t, "{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: '"+name+"', labels: {"+byKustomization+"}}}")[0]
	}
	shop, role := marked("v1", "Namespace", "shop"), marked("rbac.authorization.k8s.io/v1", "ClusterRole", "shop:read")

	for name, c := range map[string]struct {
		live          object.Object
		status, owner string
	}{
		"listed":                {shop, settled + "inventory: {entries: [{id: _shop__Namespace}]}", owned},
		"a role with a colon":   {role, settled + "inventory: {entries: [{id: _shop__read_rbac.authorization.k8s.io_ClusterRole}]}", owned},
		"taken out of Git":      {shop, settled + other, ""},
		"nothing left in Git":   {shop, settled + "inventory: {entries: []}", ""},
		"no inventory":          {shop, settled, owned},
		"never applied":         {shop, other, owned},
		"a commit half applied": {shop, "lastAppliedRevision: a, lastAttemptedRevision: b, " + other, owned},
		"another spec":          {shop, settled + "observedGeneration: 7, " + other, owned},
	} {
		finder := finderOf(t, resource(Kustomization, "apps", "status: {"+c.status+"}"))
		assert.Equal(t, c.owner, nameOf(t)(finder.Of(c.live)), name)
	}

	object.Annotate(shop, trackingAnnotation, "next:/Namespace:/shop")
	finder := finderOf(t, resource(Kustomization, "apps", "status: {"+settled+other+"}"))
	assert.Equal(t, "Argo CD's Application next", nameOf(t)(finder.Of(shop)), "Flux's old labels hide the new owner")
}

func TestWhichReleaseAHelmReleaseStandsFor(t *testing.T) {
	for spec, want := range map[string][2]string{
		"{}":                      {"git", "web"},
		"{targetNamespace: shop}": {"shop", "shop-web"},
		"{targetNamespace: shop, releaseName: cart}": {"shop", "cart"},
	} {
		finder := finderOf(t, resource(HelmRelease, "web", "spec: "+spec))
		assert.NotEmpty(t, nameOf(t)(finder.OfRelease(want[0], want[1])), spec)
		assert.Empty(t, nameOf(t)(finder.OfRelease("shop", "web")), spec)
	}
	remote := finderOf(t, resource(HelmRelease, "web", "spec: {kubeConfig: {secretRef: {name: other}}}"))
	assert.Empty(t, nameOf(t)(remote.OfRelease("git", "web")))
}

func TestOnlyTheLabelsFromGitAreTheOwners(t *testing.T) {
	const revision = "istio.io/rev"
	namespace := parsed(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, managedFields: "+
		"[{manager: argocd-controller, fieldsV1: {'f:metadata': {'f:labels': {'f:"+revision+"': {}}}}}]}}")[0]
	app := func(rules, options string) *Finder {
		return finderOf(t, resource(Application, "apps", "spec: {destination: {name: in-cluster, namespace: shop}, "+
			"ignoreDifferences: ["+rules+"], syncPolicy: {managedNamespaceMetadata: {}, syncOptions: ["+options+"]}}"))
	}

	assert.Empty(t, nameOf(t)(app("", "").OfLabels(namespace, []string{"team"})))
	owner, err := app("", "").OfLabels(namespace, []string{revision})
	require.NoError(t, err)

	steps := owner.LabelRefusal(object.RefOf(namespace), []string{revision}).Evidence
	_, rule, _ := strings.Cut(steps[0], ": ")
	_, option, _ := strings.Cut(steps[1], ": ")
	assert.NotEmpty(t, nameOf(t)(app(rule, "").OfLabels(namespace, []string{revision})), "a sync would still write the label")
	assert.Empty(t, nameOf(t)(app(rule, option).OfLabels(namespace, []string{revision})))
}
