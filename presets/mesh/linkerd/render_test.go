package linkerd_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/plan"
	"meshup/engine/versions"
	"meshup/presets/addontest"
	"meshup/presets/config"
	"meshup/presets/ops/interview"
	"meshup/presets/ops/opstest"
	"meshup/presets/spec"
)

const listing = "linkerd-control-plane"

// direct returns an object that a plan writes outside Helm.
func direct(t *testing.T, p *plan.Plan, kind, name string) object.Object {
	t.Helper()
	for _, step := range p.Steps {
		for _, change := range step.Direct {
			marked := change.Wanted != nil && len(change.Wanted.GetLabels())+len(change.Wanted.GetAnnotations()) > 0
			if change.Ref.Kind == kind && change.Ref.Name == name && (kind != "Namespace" || marked) {
				return change.Wanted
			}
		}
	}
	require.Fail(t, "nothing writes "+kind+" "+name)
	return nil
}

func TestEverySettingReachesTheManifests(t *testing.T) {
	addontest.EachVersion(t, listing, func(t *testing.T, version string) {
		old, jaeger := !versions.AtLeast(version, "2025.10.1"), ""
		if old {
			jaeger = "jaeger: {}"
		}
		p := addontest.Render(t, version, `
platform: gke
linkerd:
  version: VERSION
  namespace: mesh
  ha: true
  priorityClassName: system-cluster-critical
  clusterNetworks: [10.0.0.0/8, 240.0.0.0/4]
  cni: {}
  identity: {anchorValidity: 2400h, issuerValidity: 240h, webhookValidity: 48h}
  inject: [shop]
  extensions:
    viz: {prometheusUrl: "http://thanos:9090"}
    multicluster: {serviceType: NodePort}
    `+jaeger+`
addons: {jaeger: {}}`+addontest.Stack)
		addontest.Expect(t, p, map[string]string{
			"Deployment/linkerd-identity .metadata.namespace":                                               "mesh",
			"Deployment/linkerd-identity .spec.replicas":                                                    "3",
			"Deployment/linkerd-identity .spec.template.spec.priorityClassName":                             "system-cluster-critical",
			"Deployment/linkerd-identity .spec.template.spec.initContainers[0].name":                        "linkerd-network-validator",
			"MutatingWebhookConfiguration/linkerd-proxy-injector-webhook-config .webhooks[0].failurePolicy": "Fail",
			"DaemonSet/linkerd-cni .spec.template.spec.priorityClassName":                                   "system-cluster-critical",
			`DaemonSet/linkerd-cni .spec.template.spec.volumes[?(@.name=="cni-bin-dir")].hostPath.path`:     "/home/kubernetes/bin",
			"Deployment/tap .spec.replicas":                                                                 "3",
			"Deployment/linkerd-gateway .spec.replicas":                                                     "3",
			"Service/linkerd-gateway .spec.type":                                                            "NodePort",
			"ResourceQuota/linkerd-critical-pods .spec.scopeSelector.matchExpressions[0].values[0]":         "system-cluster-critical",
		})
		args := addontest.Field(t, p, "Deployment/linkerd-destination .spec.template.spec.containers[*].args")
		assert.Contains(t, args, "-cluster-networks=10.0.0.0/8,240.0.0.0/4")
		metrics := addontest.Field(t, p, "Deployment/metrics-api .spec.template.spec.containers[0].args")
		assert.Contains(t, metrics, "-prometheus-url=http://thanos:9090")
		assert.Contains(t, metrics, "-controller-namespace=mesh")
		assert.NotContains(t, addontest.Names(p, "Deployment"), "prometheus")
		assert.Empty(t, slices.Concat(addontest.Names(p, "CronJob"), addontest.Names(p, "Job")), "no heartbeat, and no Job to label a namespace")
		assert.NotContains(t, addontest.Field(t, p, "ConfigMap/linkerd-config .data.values"), "name: cr.l5d.io", "the injector's images")

		const collector = "jaeger.observability.svc.cluster.local:4317"
		if old {
			assert.Contains(t, addontest.Field(t, p, "ConfigMap/collector-config .data"), collector)
			assert.NotContains(t, addontest.Field(t, p, "ConfigMap/collector-config .data"), "14250")
		} else {
			environment := addontest.Field(t, p, "Deployment/linkerd-destination ..env[*].value")
			assert.Contains(t, environment, collector)
			assert.Contains(t, environment, "jaeger.observability.serviceaccount.identity.mesh.cluster.local")
		}

		assert.Equal(t, map[string]string{
			"linkerd.io/is-control-plane":          "true",
			"linkerd.io/control-plane-ns":          "mesh",
			"config.linkerd.io/admission-webhooks": "disabled",
			spec.PodSecurityLabel:                  "restricted",
		}, direct(t, p, "Namespace", "mesh").GetLabels())
		assert.Equal(t, map[string]string{
			"linkerd.io/extension": "viz",
			spec.PodSecurityLabel:  "restricted",
		}, direct(t, p, "Namespace", "linkerd-viz").GetLabels())
		assert.Equal(t, "http://thanos:9090", object.Annotation(direct(t, p, "Namespace", "linkerd-viz"), "viz.linkerd.io/external-prometheus"))
		assert.Equal(t, "privileged", object.Label(direct(t, p, "Namespace", "linkerd-cni"), spec.PodSecurityLabel))
		assert.Equal(t, "enabled", object.Annotation(direct(t, p, "Namespace", "shop"), "linkerd.io/inject"))

		for secret, lifetime := range map[string]time.Duration{"linkerd-trust-anchor": 100 * day, "linkerd-identity-issuer": 10 * day, "tap-k8s-tls": 2 * day} {
			assert.WithinDuration(t, time.Now().Add(lifetime), certIn(t, direct(t, p, "Secret", secret)).NotAfter, time.Hour, secret)
		}
		issuer := certIn(t, direct(t, p, "Secret", "linkerd-identity-issuer"))
		require.NoError(t, trusts(addontest.Field(t, p, `ConfigMap/linkerd-identity-trust-roots .data.ca-bundle\.crt`), issuer))
		for secret, bundle := range map[string]string{
			"linkerd-proxy-injector-k8s-tls":   "MutatingWebhookConfiguration/linkerd-proxy-injector-webhook-config ..caBundle",
			"linkerd-sp-validator-k8s-tls":     "ValidatingWebhookConfiguration/linkerd-sp-validator-webhook-config ..caBundle",
			"linkerd-policy-validator-k8s-tls": "ValidatingWebhookConfiguration/linkerd-policy-validator-webhook-config ..caBundle",
			"tap-k8s-tls":                      "APIService/v1alpha1.tap.linkerd.io ..caBundle",
			"tap-injector-k8s-tls":             "MutatingWebhookConfiguration/linkerd-tap-injector-webhook-config ..caBundle",
		} {
			assert.NoError(t, trusts(string(decoded(t, addontest.Field(t, p, bundle))), certIn(t, direct(t, p, "Secret", secret))), secret)
		}
		validator := direct(t, p, "Secret", "linkerd-policy-validator-k8s-tls")
		assert.Contains(t, string(decoded(t, object.Text(validator.Object, "data", "tls.key"))), "BEGIN PRIVATE KEY")
		for _, step := range p.Steps {
			assert.NotContains(t, object.YAML(step.Content.Values), "PRIVATE KEY", step.Name)
			holdsKey := func(o object.Object) bool { return o.GetKind() == "Secret" && o.Object["data"] != nil }
			assert.False(t, slices.ContainsFunc(step.Content.Objects, holdsKey), "%s has a key in its release", step.Name)
		}
	})
}

func TestDefaultsAndOwnFiles(t *testing.T) {
	t.Parallel()
	anchor := issue(t, pki.Root, 100*day, nil)
	issuer := issue(t, pki.Intermediate, 10*day, anchor)
	p := addontest.Render(t, "", "linkerd: {extensions: {viz: {}}, identity: "+files(t, t.TempDir(), anchor.CertPEM, issuer.CertPEM, issuer.KeyPEM)+"}")
	addontest.Expect(t, p, map[string]string{
		"Deployment/linkerd-identity .spec.replicas":                             "1",
		"Deployment/linkerd-identity .spec.template.spec.initContainers[0].name": "linkerd-init",
		"Deployment/prometheus .metadata.namespace":                              "linkerd-viz",
		`ConfigMap/linkerd-identity-trust-roots .data.ca-bundle\.crt`:            strings.TrimSpace(string(anchor.CertPEM)),
	})
	assert.True(t, issuer.Cert.Equal(certIn(t, direct(t, p, "Secret", "linkerd-identity-issuer"))))
	assert.NotContains(t, object.YAML(addontest.Step(t, p, listing).Content.Values), "PRIVATE KEY")
	assert.Equal(t, "privileged", object.Label(direct(t, p, "Namespace", "linkerd"), spec.PodSecurityLabel))
}

func TestAnswersReachTheManifests(t *testing.T) {
	t.Parallel()
	base, err := config.Load(opstest.Write(t, t.TempDir(), "meshup.yaml",
		opstest.Header+"linkerd: {}\naddons: {certManager: {}, prometheus: {url: \"http://thanos:9090\"}}\n"))
	require.NoError(t, err)
	wizard := interview.New(base, true, nil, "")
	for _, answer := range [][2]string{
		{"more", "true"}, {"linkerd.version", "2025.9.4"}, {"linkerd.extensions.jaeger", "true"}, {"linkerd.version", "2026.8.3"},
		{"linkerd.extensions.viz", "true"}, {"linkerd.identity.anchorValidity", "96h"}, {"linkerd.identity.issuerValidity", "72h"}, {"linkerd.inject", "a, b"},
	} {
		require.NoError(t, wizard.Answer(answer[0], answer[1]), answer[0])
	}
	assert.ErrorContains(t, wizard.Answer("linkerd.identity.issuerValidity", "97h"), "would outlive")
	assert.ErrorContains(t, wizard.Answer("linkerd.inject", "kube-system"), "must stay out")

	p := opstest.Render(t, string(wizard.Config().Doc.Bytes()))
	addontest.Expect(t, p, map[string]string{
		"Certificate/linkerd-identity-issuer .spec.duration":       "72h0m0s",
		"Certificate/linkerd-identity-issuer .spec.issuerRef.name": "linkerd-trust-anchor",
		"Certificate/tap-k8s-tls .spec.dnsNames[*]":                "tap.linkerd-viz.svc",
	})
	assert.Contains(t, addontest.Field(t, p, "Deployment/metrics-api ..args"), "-prometheus-url=http://thanos:9090")
	assert.Contains(t, addontest.Step(t, p, "linkerd-certs").Needs, "cert-manager")
}

func TestBadInputIsRefusedAtItsLine(t *testing.T) {
	t.Parallel()
	anchor, other := issue(t, pki.Root, 100*day, nil), issue(t, pki.Root, 100*day, nil)
	issuer, leaf, stranger := issue(t, pki.Intermediate, day, anchor), issue(t, pki.Server, day, anchor), issue(t, pki.Intermediate, day, other)
	expired := issueAt(t, pki.Intermediate, day, anchor, time.Now().Add(-2*day))
	own := func(anchor, cert, key []byte) string { return "identity: " + files(t, t.TempDir(), anchor, cert, key) }
	for setting, cause := range map[string]string{
		"identity: {anchorValidity: 24h, issuerValidity: 48h}": "would outlive its trust anchor: 48h against 24h",
		"identity: {webhookValidity: 5m}":                      "less than an hour",
		"identity: {managedBy: cert-manager}":                  "which the cluster does not have",
		"identity: {managedBy: external}":                      "no trust anchor to keep",
		"identity: {anchorFile: ca.crt}":                       "three files",
		"version: edge-26.6.3":                                 "is not a chart's version",
		"version: 2.14.10":                                     "is not a chart's version",
		"clusterNetworks: [10.0.0.0]":                          "is not a range",
		"inject: [kube-system]":                                "never injects",
		"inject: [Shop]":                                       "not a valid name",
		"crds: {enabled: false}":                               "cannot run without it",
		"extensions: {jaeger: {}}":                             "has no jaeger extension",
		"extensions: {viz: {namespace: linkerd}}":              "is the control plane's",
		"extensions: {viz: {prometheusUrl: thanos}}":           "not an http",

		"values: {identityTrustAnchorsPEM: x}\n  identity: {managedBy: meshup}": "conflicts with",

		own(anchor.CertPEM, stranger.CertPEM, stranger.KeyPEM):                           "not signed by any trust anchor",
		own(anchor.CertPEM, issuer.CertPEM, stranger.KeyPEM):                             "is not the key of",
		own(anchor.CertPEM, leaf.CertPEM, leaf.KeyPEM):                                   "is not a CA",
		own(anchor.CertPEM, expired.CertPEM, expired.KeyPEM):                             "expired",
		own([]byte("text"), issuer.CertPEM, issuer.KeyPEM):                               "not a PEM certificate",
		own(slices.Concat(anchor.CertPEM, anchor.KeyPEM), issuer.CertPEM, issuer.KeyPEM): "holds a private key",
	} {
		_, err := opstest.TryRender(t, "linkerd:\n  "+setting+"\n")
		for _, want := range []string{"meshup.yaml:3:", cause, "next: "} {
			assert.ErrorContains(t, err, want, setting)
		}
	}
	_, err := opstest.TryRender(t, "istio: {}\nlinkerd: {}\n")
	assert.ErrorContains(t, err, "meshup.yaml:3:")
	assert.ErrorContains(t, err, "a cluster takes one mesh")
}

func TestTheWizardKeepsLinkerdsOwnNamespacesOutOfTheMesh(t *testing.T) {
	t.Parallel()
	base, err := config.Load(opstest.Write(t, t.TempDir(), "meshup.yaml", opstest.Header+"linkerd: {namespace: mesh, cni: {namespace: agents}}\n"))
	require.NoError(t, err)

	wizard := interview.New(base, true, nil, "")
	for _, name := range []string{"mesh", "agents", "linkerd-cni"} {
		assert.ErrorContains(t, wizard.Answer("linkerd.inject", "shop, "+name), name+" must stay out of the mesh")
	}
	assert.NoError(t, wizard.Answer("linkerd.inject", "shop"))
}
