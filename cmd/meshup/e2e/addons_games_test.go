//go:build full

package e2e

import (
	"encoding/base64"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// generatedSecrets returns what every Secret holds, Helm's and meshup's records aside.
func generatedSecrets(u *opstest.User) map[string]string {
	data := map[string]string{}
	for _, secret := range u.List("v1", "Secret", "", "owner!=helm") {
		for key := range object.Map(secret.Object, "data") {
			if value, _ := base64.StdEncoding.DecodeString(object.Text(secret.Object, "data", key)); secret.GetNamespace() != "meshup-system" {
				data[secret.GetNamespace()+"/"+secret.GetName()+"/"+key] = string(value)
			}
		}
	}
	return data
}

func TestFullGamesAndFunctionsExample(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	example := opstest.Example(t, "games-and-functions.yaml")
	u.Do(u.Config(example))

	lastWritten := func(ref object.Ref) int {
		version, err := strconv.Atoi(u.Get(ref).GetResourceVersion()) // the sandbox has one etcd, so these are in order
		require.NoError(t, err)
		return version
	}
	router := object.Ref{APIVersion: "v1", Kind: "ServiceAccount", Namespace: "functions", Name: "fission-router"}
	assert.Less(t, lastWritten(object.CRD("functions.fission.io")), lastWritten(router), "Fission's CRDs go first")
	for _, namespace := range []string{"default", "team-a", "team-b"} {
		reviews := u.Cluster.Typed.AuthorizationV1().SubjectAccessReviews()
		review, err := reviews.Create(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:functions:fission-router",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: "fission.io", Resource: "functions"},
		}}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.True(t, review.Status.Allowed, namespace)
	}
	u.RequireSettled()

	// An upgrade of both releases changes no key, and a cert-manager that arrives later takes over none.
	before := generatedSecrets(u)
	u.Do(u.Config(strings.NewReplacer("maxPort: 7900", "maxPort: 7950", "value: 1}", "value: 2}", "addons:", "addons:\n  certManager: {}").Replace(example)))
	assert.Subset(t, generatedSecrets(u), before)
	assert.Empty(t, u.List("cert-manager.io/v1", "Certificate", "", ""))

	u.Create("{apiVersion: fission.io/v1, kind: Function, metadata: {name: hello, namespace: team-a}, " +
		"spec: {InvokeStrategy: {}, environment: {name: go, namespace: team-a}, package: {packageref: {name: hello, namespace: team-a}}}}")
	assert.Contains(t, u.Refusal(ops.Uninstall(nil, ops.Flags{})), "Function team-a/hello")
	assert.Contains(t, u.Refusal(u.Config(strings.Replace(example, "team-a", "team-c", 1))), "no longer lists team-a, whose Functions would stop working")
}

func TestFullAgonesUpgradeAndKeys(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	config := func(settings string) ops.Intent {
		return u.Config("addons:\n  agones: {set: [agones.allocator.generateTLS=false], " + settings + "}")
	}
	u.Do(config("version: 1.59.0, gameServerNamespaces: [default, arena]"))
	before := generatedSecrets(u)
	u.Do(config("version: 1.60.0, gameServerNamespaces: [default, arena]"))
	assert.Equal(t, before, generatedSecrets(u))
	u.RequireSettled()

	chart, err := helm.OpenPath(filepath.Join(u.Options.Mirror, "agones.dev/chart/stable/agones-1.60.0.tgz"))
	require.NoError(t, err)
	for _, name := range []string{"server.crt", "server.key", "allocator/server.crt", "allocator/server.key", "allocator/client-ca/ca.crt"} {
		public, found := chart.File("certs/" + name)
		require.True(t, found, name)
		for key, value := range before {
			assert.NotEqual(t, strings.TrimSpace(string(public)), strings.TrimSpace(value), key)
		}
	}

	// A new address renews the allocator's certificate, under the CA that its clients already trust.
	u.Do(config("gameServerNamespaces: [default, arena], allocatorAddress: 192.0.2.7"))
	after := generatedSecrets(u)
	for trusted, held := range map[string]string{
		"allocator-tls-ca/tls-ca.crt":       "agones-system/allocator-tls",
		"allocator-client-ca/client-ca.crt": "arena/allocator-client.default",
	} {
		roots, err := pki.ParseBundle([]byte(before["agones-system/"+trusted]))
		require.NoError(t, err)
		pair, err := pki.Parse([]byte(after[held+"/tls.crt"]), []byte(after[held+"/tls.key"]))
		require.NoError(t, err)
		assert.NoError(t, pki.Verify(pair.Cert, roots, nil, time.Now()), held)
		assert.Equal(t, strings.HasSuffix(held, "-tls"), pair.Cert.VerifyHostname("192.0.2.7") == nil, held)
	}

	server := object.Ref{APIVersion: "agones.dev/v1", Kind: "GameServer", Namespace: "arena", Name: "match"}
	u.Create("{apiVersion: agones.dev/v1, kind: GameServer, metadata: {name: match, namespace: arena}, " +
		"spec: {template: {spec: {containers: [{name: game, image: game}]}}}}")
	opstest.Eventually(t, "the server to be Ready", func() bool { return object.Text(u.Get(server).Object, "status", "state") == "Ready" })
	assert.Contains(t, u.Refusal(config("gameServerNamespaces: [default]")), "no longer lists arena")
	assert.Contains(t, u.Refusal(ops.Uninstall(nil, ops.Flags{DeleteData: true})), "finalizers")
	u.Patch(server, `{"status": {"state": "Allocated"}}`)
	assert.Contains(t, u.Refusal(ops.Uninstall(nil, ops.Flags{})), "GameServer arena/match")
	u.Delete(server)
	opstest.Eventually(t, "the server to go", func() bool { return u.Get(server) == nil })
	u.Do(ops.Uninstall(nil, ops.Flags{}))
	assert.Nil(t, u.Get(object.Ref{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService", Name: "v1.allocation.agones.dev"}))
}

func TestFullExistingCertManagerIsUsed(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	chart := filepath.Join(u.Options.Mirror, "charts.jetstack.io/cert-manager-v1.20.3.tgz")
	u.Helm("install", "cert-manager", chart, "-n", "cert-manager", "--create-namespace", "--set", "crds.enabled=true")
	u.Do(u.Config("addons: {certManager: {}, fission: {}}"))
	assert.Len(t, u.List("v1", "Secret", "cert-manager", "owner=helm"), 1, "its release is left alone")
	assert.Len(t, u.List("cert-manager.io/v1", "Certificate", "fission", ""), 1)
	u.RequireSettled()

	u.Do(u.Config("addons: {jaeger: {chart: jaeger-operator}}", ops.Flags{Prune: true}))
	assert.NotNil(t, u.Get(opstest.Deployment("cert-manager", "cert-manager")))
	assert.Len(t, u.List("jaegertracing.io/v1", "Jaeger", "", ""), 1)

	u.Do(u.Config("addons: {jaeger: {}}", ops.Flags{Prune: true}))
	assert.Empty(t, u.List("jaegertracing.io/v1", "Jaeger", "", ""))
	assert.NotNil(t, u.Get(opstest.Deployment("observability", "jaeger")))
}

func TestFullKnativeMovesOneMinorAtATime(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	u.Do(u.Config("addons: {knative: {version: v1.22.3, spec: {version: '1.21'}}}"))
	assert.Contains(t, u.Refusal(u.Config("addons: {knative: {version: v1.23.0}}")), "apply a 1.22 version first")
	u.Do(u.Config("addons: {knative: {version: v1.22.3}}"))
	u.Do(u.Config("addons: {knative: {version: v1.23.0}}"))
	assert.Equal(t, "1.23.0", object.Text(u.List("operator.knative.dev/v1beta1", "KnativeServing", "", "")[0].Object, "status", "version"))
	u.RequireSettled()
}
