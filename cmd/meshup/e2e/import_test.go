//go:build full

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/sandbox"
	"meshup/presets/catalogue"
	"meshup/presets/mesh/istio"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// byHelm installs one of the catalogue's charts with the helm command.
func byHelm(t *testing.T, u *opstest.User, listing, version, namespace, release, values string, flags ...string) {
	t.Helper()
	entry := catalogue.All()[listing]
	archive := filepath.Join(u.Options.Mirror, strings.TrimPrefix(entry.Repo, "https://"), entry.Chart+"-"+version+".tgz")
	file := opstest.Write(t, t.TempDir(), "values.yaml", values)
	u.Helm(append([]string{"install", release, archive, "-n", namespace, "--create-namespace", "-f", file, "--disable-openapi-validation"}, flags...)...)
	u.Reconnect()
}

func awaitInjection(t *testing.T, u *opstest.User) {
	opstest.Eventually(t, "every injector to have its CA", func() bool {
		for _, injector := range u.List("admissionregistration.k8s.io/v1", diff.MutatingWebhooks, "", "app=sidecar-injector") {
			if object.Text(object.Maps(injector.Object, "webhooks")[0], "clientConfig", "caBundle") == "" {
				return false
			}
		}
		return true
	})
}

// running is what a takeover must leave as it is: every pod template, and every Secret that is not a record.
func running(u *opstest.User) map[string]any {
	state := map[string]any{}
	for _, kind := range []string{"Deployment", "DaemonSet", "StatefulSet"} {
		for _, o := range u.List("apps/v1", kind, "", "") {
			state[object.RefOf(o).String()] = object.PodTemplate(o)
		}
	}
	for _, secret := range u.List("v1", "Secret", "", "owner!=helm") {
		if secret.GetNamespace() != "meshup-system" {
			state[object.RefOf(secret).String()] = secret.Object["data"]
		}
	}
	return state
}

// takeOver imports and applies, checks that nothing restarted and only the Secrets in added are new, and returns the file.
func takeOver(t *testing.T, u *opstest.User, added ...object.Ref) string {
	t.Helper()
	before := running(u)
	u.Sandbox.ResetRequests()
	imported, err := u.Session().Import(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, u.Writes())
	_, err = imported.Config.SaveAnew(false)
	require.NoError(t, err)
	file := string(imported.Config.Doc.Bytes())
	require.Empty(t, imported.Warnings, file)
	warnings := u.Plan(u.Again()).Plan.AllProblems().Error()
	assert.NotContains(t, warnings, "adopting it drops")
	assert.Equal(t, u.HelmProgram == "helm4", strings.Contains(warnings, "applied server-side by Helm 4"))
	u.Do(u.Again())
	after := running(u)
	for _, ref := range added {
		assert.Contains(t, after, ref.String())
		delete(after, ref.String())
	}
	for name, now := range after {
		assert.Equal(t, before[name], now, name)
		delete(before, name)
	}
	assert.Empty(t, before)
	u.RequireSettled()
	return file
}

func TestFullImportOfAnIstioWithoutRevisionsThenACanary(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	const token = "s3cr3t-tok3n-4-istiod"
	byHelm(t, u, "istio-base", "1.29.6", "istio-system", "base", "")
	renderer := opstest.Write(t, t.TempDir(), "render", "#!/bin/sh\nsed 's/^      serviceAccountName: .*/&\\n      hostname: edge/'\n")
	require.NoError(t, os.Chmod(renderer, 0o700))
	values := fmt.Sprintf("{global: {tag: 1.29.6}, meshConfig: {accessLogFile: /dev/stdout}, env: {VAULT_TOKEN: %s}}", token)
	byHelm(t, u, "istiod", "1.29.6", "istio-system", "control", values, "--post-renderer", renderer)
	awaitInjection(t, u)
	byHelm(t, u, "istio-gateway", "1.29.6", "edge", "public-ingress", "service: {type: NodePort}", "--post-renderer", renderer)
	byHelm(t, u, "istio-gateway", "1.29.6", "edge", "egress", "service: {type: ClusterIP}")
	byHelm(t, u, "istio-gateway", "1.29.6", "edge", "istio-partnersgateway", "revision: default")
	u.Create(opstest.Namespace("shop", "istio-injection: enabled") + opstest.App("shop", "cart", "cart:1", ""))
	injector := object.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: diff.MutatingWebhooks, Name: "istio-sidecar-injector"}
	uid := u.Get(injector).GetUID()
	stop := u.KeepCreatingPods("shop")

	assert.Contains(t, u.Refusal(u.Config("istio: {}")), "meshup import")
	require.NoError(t, os.Remove(u.Options.File))
	file := takeOver(t, u)
	assert.Contains(t, file, "accessLogFile: /dev/stdout")
	assert.Contains(t, file, "autoscaleMin: null # as installed")
	assert.NotContains(t, file, "hub", "what meshup would set the same is not pinned")
	assert.Contains(t, file, "hostname: edge")
	assert.Regexp(t, `(?s)extraGateways:.*name: egress\s+kind: egress.*name: partners\s+kind: ingress`, file)
	assert.NotContains(t, file, "releases:")
	assert.NotContains(t, file, token)

	revisions := func() (names []string) {
		for _, pod := range u.List("v1", "Pod", "", "sidecar.istio.io/inject=true") {
			if pod.GetDeletionTimestamp() == nil {
				names = append(names, object.Annotation(pod, "istio.io/rev"))
			}
		}
		return names
	}
	u.Do(ops.CanaryStart("1.30.3", ops.Flags{}))
	assert.Contains(t, u.Helm("get", "values", "istiod-1-30-3", "-n", "istio-system"), token, "the canary has the stable revision's secret")
	assert.Equal(t, "docker.io/istio/pilot:1.30.3", object.Containers(u.Get(opstest.Deployment("istio-system", "istiod-1-30-3")))[0]["image"])
	u.Do(ops.CanaryPromote(ops.Flags{}))
	assert.NotContains(t, revisions(), "default")
	u.Do(ops.CanaryRollback(ops.Flags{}))
	assert.NotContains(t, revisions(), "1-30-3")
	u.Do(ops.CanaryPromote(ops.Flags{}))
	u.Do(ops.CanaryRetire())
	assert.Positive(t, stop())
	assert.NotContains(t, u.Helm("list", "-n", "edge"), "1.29.6", "every gateway's chart follows")
	assert.Nil(t, u.Get(opstest.Deployment("istio-system", "istiod")))
	assert.Equal(t, uid, u.Get(injector).GetUID())
	assert.Equal(t, "1-30-3", object.Label(u.Get(injector), "istio.io/rev"))
	u.RequireSettled()
}

func TestFullImportOfRevisionsTagsAndAddons(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	const password, hook, signingKey = "hunter2-hunter2", "https://hooks.slack.com/services/T0/B0/xyzzy", "0123456789abcdef"
	byHelm(t, u, "istio-base", "1.29.6", "istio-system", "istio-base", "defaultRevision: blue")
	byHelm(t, u, "istiod", "1.28.10", "istio-system", "istio-istiod-blue",
		"{revision: blue, revisionTags: [default, prod, payments], pilot: {autoscaleMin: 3, cni: {enabled: true}}}")
	byHelm(t, u, "istiod", "1.29.6", "istio-system", "istio-istiod-green", "{revision: green, revisionTags: [next]}")
	byHelm(t, u, "istio-cni", "1.28.10", "kube-system", "cni", "")
	awaitInjection(t, u)
	byHelm(t, u, "istio-gateway", "1.28.10", "istio-ingress", "istio-ingressgateway", "revision: blue")
	byHelm(t, u, "istio-gateway", "1.28.10", "istio-egress", "istio-egressgateway", "revision: blue")
	byHelm(t, u, "cert-manager", "v1.20.3", "certs", "cm", "crds: {enabled: true}")
	byHelm(t, u, "prometheus", "88.5.3", "metrics", "kps", fmt.Sprintf(`
grafana: {adminPassword: %s}
alertmanager: {config: {receivers: [{name: "null", slack_configs: [{api_url: %q}]}]}}`, password, hook))
	byHelm(t, u, "kiali", "2.29.0", "kiali-operator", "kiali",
		"cr: {create: true, namespace: istio-system, spec: {login_token: {signing_key: "+signingKey+"}, server: {web_root: /k}}}")
	byHelm(t, u, "jaeger", "4.11.1", "tracing", "traces", "")
	byHelm(t, u, "agones", "1.60.0", "agones-system", "games", "gameservers: {minPort: 7100}")
	byHelm(t, u, "knative", "v1.23.0", "knative-operator", "knative-operator", "")
	u.Create(opstest.Namespace("serving", "") +
		"---\n{apiVersion: operator.knative.dev/v1beta1, kind: KnativeServing, metadata: {name: knative-serving, namespace: serving}, " +
		"spec: {ingress: {kourier: {enabled: true}}}}")
	byHelm(t, u, "fission", "1.27.0", "functions", "fission", "")
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod") + opstest.Namespace("pay", "istio.io/rev: payments") +
		opstest.Namespace("lab", "istio.io/rev: next"))
	resources := func() (specs []any) {
		for _, kind := range [][2]string{{"kiali.io/v1alpha1", "Kiali"}, {"operator.knative.dev/v1beta1", "KnativeServing"}} {
			for _, o := range u.List(kind[0], kind[1], "", "") {
				specs = append(specs, o.GetUID(), o.Object["spec"])
			}
		}
		return specs
	}
	before, stop := resources(), u.KeepCreatingPods("shop", "pay", "lab")

	file := takeOver(t, u)
	for _, secret := range []string{password, hook, signingKey} {
		assert.NotContains(t, file, secret)
	}
	kept := u.Helm("get", "values", "kps", "-n", "metrics")
	assert.Contains(t, kept, password)
	assert.Contains(t, kept, hook)
	assert.Equal(t, before, resources())
	assert.NotContains(t, file, "releases:", "each has a block of its own")

	u.Do(ops.CanaryPromote(ops.Flags{}))
	assert.Positive(t, stop())
	assert.Contains(t, u.Refusal(ops.CanaryRetire()), "Namespace pay names payments")

	// A colleague gets the same file from the cluster.
	colleague := opstest.NewUserWithCharts(t, u.Sandbox)
	imported, err := colleague.Session().Import(t.Context(), "")
	require.NoError(t, err)
	current, err := os.ReadFile(u.Options.File)
	require.NoError(t, err)
	assert.Equal(t, string(current), string(imported.Config.Doc.Bytes()))
}

func TestFullImportLeavesLinkerdsTracesWithItsOwnJaeger(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	anchor, err := pki.Issue(pki.Request{Role: pki.Root, CommonName: "root", Lifetime: 9000 * time.Hour}, nil, time.Now())
	require.NoError(t, err)
	issuer, err := pki.Issue(pki.Request{Role: pki.Intermediate, CommonName: "issuer", Lifetime: 3000 * time.Hour}, anchor, time.Now())
	require.NoError(t, err)
	identity := fmt.Sprintf("{identityTrustAnchorsPEM: %q, identity: {issuer: {tls: {crtPEM: %q, keyPEM: %q}}}}", anchor.CertPEM, issuer.CertPEM, issuer.KeyPEM)
	byHelm(t, u, "linkerd-crds", "2025.9.4", "linkerd", "linkerd-crds", "installGatewayAPI: true")
	byHelm(t, u, "linkerd-control-plane", "2025.9.4", "linkerd", "linkerd-control-plane", identity, "--wait")
	byHelm(t, u, "linkerd-jaeger", "2025.9.4", "linkerd-jaeger", "linkerd-jaeger", "", "--wait")
	byHelm(t, u, "jaeger", "4.11.1", "tracing", "traces", "")

	const webhookCA = "linkerd-webhook-ca" // added for later renewals
	takeOver(t, u, object.Secret("linkerd", webhookCA), object.Secret("linkerd-jaeger", webhookCA))
	assert.NotNil(t, u.Get(opstest.Deployment("linkerd-jaeger", "jaeger")))
	assert.NotContains(t, object.YAML(u.Get(object.ConfigMap("linkerd-jaeger", "collector-config")).Object), ".tracing.svc")
}

func TestFullImportGivesAGatewayTheRoleOfItsTag(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	byHelm(t, u, "istiod", "1.29.6", "istio-system", "blue", "{revision: blue, revisionTags: [prod-stable, default]}")
	byHelm(t, u, "istiod", "1.30.3", "istio-system", "green", "{revision: green, revisionTags: [prod-canary], global: {hub: docker.io/istio}}")
	awaitInjection(t, u)
	u.Create(opstest.Namespace("shop", "istio-injection: enabled"))
	for tag, role := range map[string]string{"prod-canary": "canary", "prod-stable": "", "": ""} {
		byHelm(t, u, "istio-gateway", "1.29.6", "istio-ingress", "istio-ingressgateway", "revision: "+strconv.Quote(tag))
		imported, err := u.Session().Import(t.Context(), "")
		require.NoError(t, err)
		assert.Empty(t, imported.Warnings, tag)
		assert.Equal(t, role, istio.Read(imported.Config.Doc).Gateway.Role, tag)
		u.Helm("uninstall", "istio-ingressgateway", "-n", "istio-ingress")
	}
	blueAndGreen := u.Config("istio: {revisions: [{name: blue, releaseName: blue, version: 1.29.6, role: stable}, " +
		"{name: green, releaseName: green, version: 1.30.3, role: canary}]}")
	assert.Contains(t, u.Plan(blueAndGreen).
		Plan.Step("istio-tag-default").Changes[0].Title(), "(adopted from release istio-system/blue)")
}

func TestFullImportGetsBackAMeshThatLeftTheFile(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	opstest.Write(t, u.Dir, "secret", "two words")
	u.Do(u.Config("istio: {gateway: {}, istiod: {secretValues: {env.PHRASE: {file: secret}}}}"))
	u.Do(u.Config("domain: example.com"))
	require.NoError(t, os.Remove(u.Options.File))
	assert.Contains(t, u.Refusal(ops.CanaryRetire()), "has no mesh in the config that was last applied")
	assert.NotContains(t, takeOver(t, u), "two words")
	assert.Contains(t, u.Refusal(ops.CanaryRetire()), "no old-stable or canary revision")
}

func TestFullAMeshWithoutHelmIsRefusedWithStepsThatWork(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	charts := filepath.Join(u.Options.Mirror, strings.TrimPrefix(catalogue.All()["istiod"].Repo, "https://"))
	u.Create(opstest.Namespace("istio-system", ""))
	for _, chart := range []string{"base", "istiod"} { // istioctl renders the same charts, and applies the result
		u.Create(u.Helm("template", "istio", filepath.Join(charts, chart+"-1.29.6.tgz"), "-n", "istio-system"))
	}
	awaitInjection(t, u)
	_, err := u.Session().Import(t.Context(), "")
	handOver := "helm install istiod istiod --repo https://blob.istio.io/istio-release/charts --version 1.29.6 -n istio-system --take-ownership"
	require.ErrorContains(t, err, handOver)
	assert.Contains(t, u.Refusal(u.Config("istio: {revisions: [{name: default, version: 1.29.6}]}")), "was not installed by Helm")
	require.NoError(t, os.Remove(u.Options.File))

	root := u.Get(object.Secret("istio-system", "istio-ca-secret")).GetUID()
	byHelm(t, u, "istio-base", "1.29.6", "istio-system", "istio-base", "defaultRevision: default", "--take-ownership")
	byHelm(t, u, "istiod", "1.29.6", "istio-system", "istiod", "", "--take-ownership")
	takeOver(t, u)
	assert.Equal(t, root, u.Get(object.Secret("istio-system", "istio-ca-secret")).GetUID())
}

func TestFullImportOfAnAmbientMeshThatHelm4Installed(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.HelmProgram = "helm4"
	byHelm(t, u, "istio-base", "1.29.6", "istio-system", "istio-base", "")
	byHelm(t, u, "istiod", "1.29.6", "istio-system", "istiod", "profile: ambient")
	byHelm(t, u, "istio-cni", "1.29.6", "istio-system", "istio-cni", "profile: ambient")
	byHelm(t, u, "ztunnel", "1.29.6", "istio-system", "ztunnel", "")
	awaitInjection(t, u)
	assert.Contains(t, takeOver(t, u), "mode: ambient")
	assert.Regexp(t, `(?s)superseded.*deployed`, u.Helm("history", "istiod", "-n", "istio-system"))
}

func TestFullAnotherVendorsChartIsLeftOut(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.Chart("cert-manager", "v1.21.1", map[string]string{"c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"})
	u.Helm("install", "theirs", filepath.Join(u.Dir, "cert-manager"))
	_, err := u.Session().Import(t.Context(), "")
	assert.ErrorContains(t, err, "release default/theirs revision 1: is left out: its chart is not the one at https://charts.jetstack.io")
}
