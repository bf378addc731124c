//go:build full

package linkerd_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

var (
	anchorRef   = object.Secret("linkerd", "linkerd-trust-anchor")
	issuerRef   = object.Secret("linkerd", "linkerd-identity-issuer")
	injectorRef = object.Secret("linkerd", "linkerd-proxy-injector-k8s-tls")
	shop        = opstest.App("shop", "cart", "app:1", "") + opstest.App("shop", "till", "app:1", "")
)

func newUser(t *testing.T) *opstest.User {
	t.Parallel()
	return opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
}

func runShop(t *testing.T, u *opstest.User) {
	t.Helper()
	u.AwaitInjection("shop")
	u.Create(shop)
	opstest.Eventually(t, "the shop", func() bool { return len(u.List("v1", "Pod", "shop", "")) == 2 && len(u.Status().Rollouts) == 0 })
}

func roots(u *opstest.User, namespace string) string {
	return object.Text(u.Get(object.ConfigMap(namespace, "linkerd-identity-trust-roots")).Object, "data", "ca-bundle.crt")
}

// store puts a certificate and its key in a Secret by hand.
func store(u *opstest.User, secret object.Ref, certKey, keyKey string, pair *pki.Pair) {
	encode := base64.StdEncoding.EncodeToString
	u.Patch(secret, fmt.Sprintf(`{"data": {%q: %q, %q: %q}}`, certKey, encode(pair.CertPEM), keyKey, encode(pair.KeyPEM)))
}

// templates maps each Deployment to its pod template, a change to which is a restart.
func templates(u *opstest.User) map[string]string {
	all := map[string]string{}
	for _, d := range u.List("apps/v1", "Deployment", "", "") {
		all[d.GetNamespace()+"/"+d.GetName()] = object.YAML(object.PodTemplate(d))
	}
	return all
}

func proxyVersions(u *opstest.User, namespace string) []string {
	versions := map[string]bool{}
	for _, pod := range u.List("v1", "Pod", namespace, "") {
		if pod.GetDeletionTimestamp() == nil {
			versions[object.Annotation(pod, "linkerd.io/proxy-version")] = true
		}
	}
	return slices.Sorted(maps.Keys(versions))
}

func TestFullExampleAppliesAndPlansClean(t *testing.T) {
	u := newUser(t)
	u.Do(u.Config(opstest.Example(t, "full-linkerd.yaml")))
	applied := time.Now()
	standing := func() map[string]any {
		all := map[string]any{"roots": roots(u, "linkerd")}
		for _, namespace := range []string{"linkerd", "linkerd-viz"} {
			for _, o := range slices.Concat(u.List("v1", "Secret", namespace, ""), u.List("apps/v1", "Deployment", namespace, "")) {
				all[object.RefOf(o).String()] = []any{o.GetGeneration(), o.Object["data"]}
			}
		}
		return all
	}
	anchor, before := certIn(t, u.Get(anchorRef)), standing()
	require.WithinDuration(t, applied.Add(17520*time.Hour), anchor.NotAfter, time.Hour)
	for _, namespace := range []string{"linkerd-viz", "observability"} {
		require.Equal(t, []string{"edge-26.6.3"}, proxyVersions(u, namespace), namespace)
	}
	picture := u.Status()
	require.True(t, picture.Healthy, picture.Findings.Report())
	require.Empty(t, picture.Findings)
	fromSecrets, err := u.Session().Certificates(t.Context())
	require.NoError(t, err)
	require.Len(t, fromSecrets, 7)
	require.ElementsMatch(t, fromSecrets, picture.Certificates, "the monitor knows them without reading a Secret")

	// The mesh goes wrong in ways that no pod shows.
	injector := u.Get(object.Ref{
		APIVersion: "admissionregistration.k8s.io/v1",
		Kind:       "MutatingWebhookConfiguration",
		Name:       "linkerd-proxy-injector-webhook-config",
	})
	u.Delete(object.RefOf(injector))
	u.Create(opstest.Namespace("labelled", "linkerd.io/inject: enabled"))
	report := u.Status().Findings.Report()
	require.Contains(t, report, "new pods silently get no proxy")
	require.Contains(t, report, "Namespace labelled")
	injector.SetResourceVersion("")
	u.Create(object.Manifest([]object.Object{injector}))

	// The second apply must come over a minute later. A test that mostly waits takes up most of that time.
	t.Run("an injector that fails open and cannot be reached fails the install", unreachableInjector)
	time.Sleep(time.Until(applied.Add(time.Minute + time.Second)))
	u.RequireSettled()
	require.Equal(t, before, standing())
}

func TestFullUpgradeUninstallAndReinstall(t *testing.T) {
	u := newUser(t)
	config := func(version, inject string) ops.Intent {
		return u.Config("linkerd:\n  version: " + version + "\n  cni: {}\n  extensions: {multicluster: {}}\n  inject: [" + inject + "]\n")
	}
	u.Do(config("2025.9.4", "shop"))
	runShop(t, u)
	published := roots(u, "linkerd")
	require.Contains(t, u.Refusal(config("2026.6.3", "shop")), "go 2025.9.4 → 2025.10.7 → 2026.6.3")
	require.Equal(t, "2025.9.4", u.Plan(ops.RotateIssuer()).Plan.Step("linkerd-control-plane").Version, "a rotation does not upgrade")

	u.Sandbox.ResetRequests()
	result := u.Do(config("2025.10.7", "shop"))
	var order []int
	for _, release := range []string{"crds", "cni", "control-plane", "multicluster"} {
		order = append(order, slices.IndexFunc(u.Writes(), func(w string) bool { return strings.HasSuffix(w, "sh.helm.release.v1.linkerd-"+release+".v2") }))
	}
	require.True(t, order[0] >= 0 && slices.IsSorted(order), "%v", order)
	require.Equal(t, []string{"edge-25.9.4"}, proxyVersions(u, "shop"))
	require.Contains(t, u.Refusal(config("2026.6.3", "shop")), "too far ahead of the proxies")
	config("2025.10.7", "shop")
	require.NotNil(t, result.Offer)
	u.Do(*result.Offer)
	require.Equal(t, []string{"edge-25.10.7"}, proxyVersions(u, "shop"))
	require.Equal(t, published, roots(u, "linkerd"))
	require.Contains(t, u.Refusal(config("2025.9.4", "shop")), "--allow-downgrade")

	require.Contains(t, u.Refusal(ops.Uninstall(nil, ops.Flags{})), "still needed by 2 meshed pods")
	u.Do(config("2025.10.7", ""))
	u.Do(ops.Restart([]string{"shop"}, ops.Flags{}))
	u.Do(ops.Uninstall(nil, ops.Flags{}))
	require.Nil(t, u.Get(opstest.Deployment("linkerd", "linkerd-identity")))
	u.Do(u.Config("linkerd: {version: 2025.10.7}"))
	require.Equal(t, published, roots(u, "linkerd"), "the anchor outlives an uninstall")

	// An anchor that is lost, or has expired, is never made anew behind the proxies' backs.
	u.Delete(anchorRef)
	require.Contains(t, u.Plan(u.Again()).Plan.Problems.Report(), "the issuer cannot be renewed")
	u.RequireSettled()
	require.Contains(t, u.Refusal(ops.RotateIssuer()), "certs rotate anchor")
}

func unreachableInjector(t *testing.T) {
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.LateWebhook, MatchService: func(s *corev1.Service) bool { return s.Name == "linkerd-proxy-injector" }})
	result := u.Fail(u.Config("linkerd: {timeout: 30s, extensions: {viz: {}}}"))
	require.Contains(t, opstest.Outcome(t, result, "linkerd-control-plane"), "a firewall probably blocks the control plane from port 8443")
	require.Contains(t, opstest.Outcome(t, result, "linkerd-viz"), "blocked")
}

func TestFullWithCertManager(t *testing.T) {
	u := newUser(t)
	// cert-manager's pods are ready, and its webhook is not.
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.LateWebhook, MatchService: func(s *corev1.Service) bool { return s.Name == "cert-manager-webhook" }})
	defer heal()
	go func() {
		for t.Context().Err() == nil && !u.Said("cert-manager's webhook to answer") {
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(20 * time.Second)
		heal()
	}()
	u.Do(u.Config("linkerd: {extensions: {viz: {}}, inject: [shop]}\naddons: {certManager: {}}"))
	require.True(t, u.Said("cert-manager's webhook to answer"))
	u.RequireSettled()
	require.NoError(t, trusts(roots(u, "linkerd"), certIn(t, u.Get(issuerRef))))
	for _, certificate := range u.Status().Certificates {
		require.Equal(t, certificate.Name != "trust anchor", certificate.RenewedBy == "cert-manager", certificate.Name)
	}
	require.Len(t, u.Status().Certificates, 7)
	runShop(t, u)
	rotateLeaves(t, u, "linkerd")
	rotateAnchor(t, u, "linkerd")
}

// imported writes the config file as `meshup import` does, and returns the intent to apply it.
func imported(t *testing.T, u *opstest.User) ops.Intent {
	t.Helper()
	require.NoError(t, os.Remove(u.Options.File))
	result, err := u.Session().Import(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, result.Warnings)
	text := string(result.Config.Doc.Bytes())
	require.NotContains(t, text, "PEM")
	return u.Config(text)
}

func TestFullAdoptsAHelmRelease(t *testing.T) {
	u := newUser(t)
	anchor := issue(t, pki.Root, 400*day, nil)
	issuer := issue(t, pki.Intermediate, 100*day, anchor)
	files(t, u.Dir, anchor.CertPEM, issuer.CertPEM, issuer.KeyPEM)
	chart := func(name string) string {
		return filepath.Join(u.Options.Mirror, "helm.linkerd.io", "edge", name+"-2026.6.3.tgz")
	}
	u.Helm("install", "crds", chart("linkerd-crds"), "-n", "mesh", "--create-namespace")
	u.Helm("install", "plane", chart("linkerd-control-plane"), "-n", "mesh", "--wait", "--set", "controllerLogLevel=debug", "--set-file", fmt.Sprintf(
		"identityTrustAnchorsPEM=%[1]s/ca.crt,identity.issuer.tls.crtPEM=%[1]s/issuer.crt,identity.issuer.tls.keyPEM=%[1]s/issuer.key", u.Dir))
	u.Helm("install", "linkerd-viz", chart("linkerd-viz"), "-n", "linkerd-viz", "--create-namespace", "--wait", "--set", "linkerdNamespace=mesh")
	u.Reconnect()
	u.Create("{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {linkerd.io/inject: enabled}}}")
	runShop(t, u)
	require.Equal(t, issuer.Cert.NotAfter, u.Status().Certificates[1].NotAfter, "the monitor knows an issuer that meshup did not make")
	require.Contains(t, u.Refusal(u.Config("linkerd: {}")), "set `releaseName: plane` and `namespace: mesh`")

	secrets := func() (data []any) {
		for _, ref := range []object.Ref{
			object.Secret("mesh", issuerRef.Name),
			object.Secret("mesh", injectorRef.Name),
			object.Secret("linkerd-viz", "tap-k8s-tls"),
		} {
			data = append(data, u.Get(ref).GetUID(), u.Get(ref).Object["data"])
		}
		return append(data, roots(u, "mesh"))
	}
	before, kept := templates(u), secrets()
	stop := u.KeepCreatingPods("shop")
	u.Do(imported(t, u))
	require.Equal(t, before, templates(u), "nothing restarts")
	require.Equal(t, kept, secrets())
	require.Contains(t, before["mesh/linkerd-identity"], "-identity-scheme=linkerd.io/tls")
	u.RequireSettled()
	require.Contains(t, u.Refusal(ops.RotateIssuer()), "does not hold the trust anchor's key")

	// An issuer that its owner renews by hand stays in use, and out of the release.
	renewed := issue(t, pki.Intermediate, 100*day, anchor)
	store(u, object.Secret("mesh", issuerRef.Name), "crt.pem", "key.pem", renewed)
	kept = secrets()
	u.Do(u.Again())
	require.Equal(t, kept, secrets())
	require.Equal(t, before, templates(u), "nothing restarts")
	require.NotContains(t, u.Helm("get", "values", "plane", "-n", "mesh"), strings.Split(string(renewed.KeyPEM), "\n")[2])

	// Rotations hand every certificate to meshup, and take the last key out of the release.
	u.Do(ops.RotateWebhooks())
	require.Positive(t, stop())
	rotateAnchor(t, u, "mesh")
	require.NotContains(t, u.Helm("get", "values", "plane", "-n", "mesh"), "PRIVATE KEY")
	u.Do(ops.RotateIssuer())
	u.RequireSettled()
}

func TestFullLeavesOthersIdentityAlone(t *testing.T) {
	u := newUser(t)
	u.Create(opstest.Namespace("linkerd", "") + strings.Replace(opstest.App("linkerd", "linkerd-identity", "app:1", ""),
		`namespace: "linkerd"}`, `namespace: "linkerd", labels: {linkerd.io/control-plane-component: identity, app.kubernetes.io/version: edge-26.6.3}}`, 1))
	_, err := u.Session().Import(t.Context(), "")
	require.ErrorContains(t, err, "--version 2026.6.3 -n linkerd --take-ownership")
	require.Contains(t, u.Refusal(u.Config("linkerd: {}")), "--version 2026.6.3 -n linkerd --take-ownership")
	u.Delete(opstest.Deployment("linkerd", "linkerd-identity"))

	anchor := issue(t, pki.Root, 400*day, nil)
	issuer := issue(t, pki.Intermediate, 100*day, anchor)
	served, err := pki.Issue(pki.Request{Hosts: pki.ServiceHosts("linkerd-proxy-injector", "linkerd"), Lifetime: 100 * day}, anchor, time.Now())
	require.NoError(t, err)
	u.Create(object.Manifest([]object.Object{
		object.New(injectorRef, map[string]any{"type": "kubernetes.io/tls", "data": map[string][]byte{"tls.crt": served.CertPEM, "tls.key": served.KeyPEM}}),
		object.New(object.ConfigMap("linkerd", "linkerd-identity-trust-roots"),
			map[string]any{"data": map[string]string{"ca-bundle.crt": string(anchor.CertPEM)}}),
		object.New(issuerRef, map[string]any{
			"type": "kubernetes.io/tls",
			"data": map[string][]byte{"tls.crt": issuer.CertPEM, "tls.key": issuer.KeyPEM, "ca.crt": anchor.CertPEM},
		}),
	}))
	planeChart := filepath.Join(u.Options.Mirror, "helm.linkerd.io", "edge", "linkerd-control-plane-2026.6.3.tgz")
	u.Helm("install", "linkerd-control-plane", planeChart, "-n", "linkerd", "--wait",
		"--set", "identity.externalCA=true,identity.issuer.scheme=kubernetes.io/tls,proxyInjector.externalSecret=true",
		"--set-file", "proxyInjector.caBundle="+opstest.Write(t, u.Dir, "ca.crt", string(anchor.CertPEM)))
	versions := func() []string {
		return []string{u.Get(issuerRef).GetResourceVersion(), u.Get(injectorRef).GetResourceVersion()}
	}
	before, untouched := templates(u), versions()
	u.Do(u.Config("linkerd: {}"))
	require.Equal(t, before, templates(u), "nothing restarts")
	require.Equal(t, untouched, versions())
	u.RequireSettled()
	require.Contains(t, u.Refusal(ops.RotateAnchor(ops.Flags{})), "something else writes")
}
