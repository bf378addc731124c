package istio_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

const ownCA = "  ca: {rootFile: root.pem, certFile: ca.pem, keyFile: ca-key.pem}\n"

func TestOnlyAnIngressIsPublic(t *testing.T) {
	t.Parallel()
	for platform, private := range map[string]string{
		"gke":     "networking.gke.io/load-balancer-type: Internal",
		"eks":     "aws-load-balancer-scheme: internal",
		"aks":     `azure-load-balancer-internal: "true"`,
		"generic": "type: ClusterIP",
	} {
		p := opstest.Render(t, "platform: "+platform+`
istio:
  mode: ambient
  extraGateways:
    - {name: internal, kind: internal, shared: {}}
    - {name: egress, kind: egress}
    - {name: partners, kind: ingress, namespace: edge, serviceAnnotations: {team: net}}`)
		assert.Contains(t, shown(t, p, "Service", "istio-internalgateway"), private, platform)
		assert.NotContains(t, shown(t, p, "Service", "istio-internalgateway"), "backend-config", platform)
		assert.Contains(t, shown(t, p, "Gateway", "istio-internalgateway"), "istio: internalgateway")
		assert.Regexp(t, "(?s)namespace: istio-egress.*istio: egressgateway.*type: ClusterIP", shown(t, p, "Service", "istio-egressgateway"))
		assert.Regexp(t, "(?s)team: net.*namespace: edge.*type: LoadBalancer", shown(t, p, "Service", "istio-partnersgateway"))
		for _, agent := range []string{"istio-cni-node", "ztunnel"} {
			assert.Equal(t, platform == "eks" || platform == "aks", strings.Contains(shown(t, p, "DaemonSet", agent), "- fargate"), platform+" "+agent)
		}
	}
	assert.Contains(t, shown(t, opstest.Render(t, "platform: aks\nlinkerd: {cni: {}}"), "DaemonSet", "linkerd-cni"), "- virtual-kubelet")
}

func TestLogsSamplingAndMTLSReachOldAndNewCharts(t *testing.T) {
	t.Parallel()
	for version, sampling := range map[string]string{"1.20.2": "0.5", "1.30.3": "0"} {
		p := opstest.Render(t, fmt.Sprintf(
			"istio: {revisions: [{name: r, version: %s}], rootNamespace: root, mtls: strict, accessLogs: json, tracing: {sampling: %s}}", version, sampling))
		assert.Contains(t, shown(t, p, "Deployment", "istiod-r"), "PILOT_TRACE_SAMPLING\n          value: \""+sampling+`"`)
		assert.Regexp(t, `accessLogEncoding: JSON\s+accessLogFile: /dev/stdout`, shown(t, p, "ConfigMap", "istio-r"))
		assert.Regexp(t, "(?s)namespace: root.*mode: STRICT", shown(t, p, "PeerAuthentication", "default"))
	}
}

func TestBadProductionSettingsAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	const list = "istio:\n  gateway: {}\n  extraGateways:\n    - {name: a, kind: internal}\n    - "
	for config, want := range map[string]string{

		list + "{name: a, kind: egress}": "meshup.yaml:6: istio.extraGateways[1].name: two gateways are named a\n  next: ",

		list + "{name: ingress, kind: ingress}":                                       "two gateways are named ingress",
		list + "{name: b}":                                                            "meshup.yaml:6: istio.extraGateways[1]: has no kind",
		list + "{name: b, kind: egress, role: canary}":                                "no revision has the role canary",
		list + "{name: b, kind: internal, values: {labels: {istio: ingressgateway}}}": "each would serve the other's routes",

		"istio:\n  tracing: {sampling: 101}": "meshup.yaml:3: istio.tracing.sampling: 101 is not between 0 and 100\n  next: ",

		"istio:\n  tracing: {sampling: .nan}":                                      "is not between 0 and 100",
		"istio:\n  ca: {rootFile: root.pem}":                                       "meshup.yaml:3: istio.ca: your own CA takes three files",
		"istio: {mtls: strict, inject: [cert-manager]}\naddons: {certManager: {}}": "cannot be reached under strict mTLS",
	} {
		_, err := opstest.TryRender(t, config)
		assert.ErrorContains(t, err, want, config)
	}
}

func TestBadCAFilesAreRefusedWithTheirLine(t *testing.T) {
	t.Parallel()
	root := opstest.Issue(t, pki.Root, "root", pki.Year, nil)
	good := opstest.Issue(t, pki.Intermediate, "good", time.Hour, root)
	stranger := opstest.Issue(t, pki.Root, "stranger", pki.Year, nil)
	expired, err := pki.Issue(pki.Request{Role: pki.Intermediate, Lifetime: time.Hour}, root, time.Now().Add(-2*time.Hour))
	require.NoError(t, err)
	middle := opstest.Issue(t, pki.Root, "middle", pki.Year, root)

	try := func(intermediate, between *pki.Pair) error {
		dir := t.TempDir()
		opstest.WriteCA(t, dir, root, intermediate)
		chain := opstest.Write(t, dir, "chain.pem", "\ufeff"+strings.ReplaceAll(string(between.CertPEM), "\n", "\r\n"))
		_, err := opstest.TryRender(t, fmt.Sprintf("istio:\n  ca:\n    rootFile: %[1]s/root.pem\n    certFile: %[1]s/ca.pem\n"+
			"    keyFile: %[1]s/ca-key.pem\n    chainFile: %[2]s", dir, chain))
		return err
	}
	require.NoError(t, try(opstest.Issue(t, pki.Intermediate, "deep", time.Hour, middle), middle))

	for want, intermediate := range map[string]*pki.Pair{
		"6: istio.ca.keyFile: is not the key of":          {CertPEM: good.CertPEM, KeyPEM: root.KeyPEM},
		`5: istio.ca.certFile: \S+ is not a CA`:           opstest.Issue(t, pki.Server, "leaf", time.Hour, root),
		`5: istio.ca.certFile: \S+ expired on`:            expired,
		`5: istio.ca.certFile: \S+ is not valid under`:    opstest.Issue(t, pki.Intermediate, "other", time.Hour, stranger),
		`5: istio.ca.certFile: \S+ holds a private key`:   {CertPEM: []byte(string(good.CertPEM) + string(good.KeyPEM)), KeyPEM: good.KeyPEM},
		"5: istio.ca.certFile: proxies would reject what": opstest.Issue(t, pki.Intermediate, "too deep", time.Hour, good),
	} {
		assert.Regexp(t, "meshup.yaml:"+want+".*\n  next: ", try(intermediate, good))
	}
}

func TestProductionGatewaysKeepTheirGatewaysAndStayPrivate(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	with := func(gateways string) ops.Intent {
		return u.Config("platform: eks\nistio: {revisions: [{version: 1.30.3}], extraGateways: ["+gateways+"]}", ops.Flags{Prune: true})
	}
	const (
		partners = "{name: partners, kind: ingress}, "
		office   = "{name: office, kind: internal, serviceType: ClusterIP, shared: {}, values: {labels: {team: net}"
	)
	u.Do(with(partners + office + "}}"))
	gateway := func(name, selector string) string {
		return "---\n{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {namespace: default, name: " + name + "}, spec: {selector: {" + selector +
			"}, servers: [{hosts: ['*'], port: {name: http, number: 80, protocol: HTTP}}]}}\n"
	}
	u.Create(gateway("wiki", "istio: officegateway") + gateway("tools", "team: net"))

	const stranded = "istio-officegateway: would no longer serve 1 Gateway, whose traffic would stop\n  | Gateway default/"
	assert.Contains(t, u.Refusal(with(partners+office+", name: desk}}")), stranded+"wiki\n")
	assert.Contains(t, u.Refusal(with(partners+strings.Replace(office, "net", "web", 1)+"}}")), stranded+"tools\n")
	renamed := strings.Replace(office, "office", "desk", 1) + "}}"
	assert.Contains(t, u.Refusal(with(partners+renamed)), "istio-officegateway: is still needed by 1 Gateway\n  | Gateway default/wiki\n")

	t.Log("a new name with the old labels serves them still")
	u.Plan(with(partners + strings.Replace(office, "team: net", "team: net, istio: officegateway", 1) + ", name: desk}}"))

	assert.Contains(t, u.Refusal(with("{name: partners, kind: internal}, "+office+"}}")), "istio-partnersgateway: has a public load balancer")
}

func TestAMeshSignsWithYourOwnCAAndGoesStrict(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	root := opstest.Issue(t, pki.Root, "root", 10*pki.Year, nil)
	first := opstest.Issue(t, pki.Intermediate, "first", 30*24*time.Hour, root)
	cacerts := object.Secret("istio-system", "cacerts")
	awaitSigner := func(name string) {
		opstest.Eventually(t, name+" to sign", func() bool {
			published := u.Get(object.ConfigMap("shop", "istio-ca-root-cert"))
			return published != nil && object.Annotation(published, sandbox.SignedBy) == name
		})
	}

	const config = "istio:\n  revisions: [{version: 1.29.6}]\n  inject: [shop]\n" + ownCA
	u.Create(opstest.Namespace("shop", "") + opstest.App("shop", "old", "app:1", ""))
	opstest.Eventually(t, "a pod with no proxy", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
	opstest.WriteCA(t, u.Dir, root, first)
	u.Do(u.Config(config))
	awaitSigner("first")
	assert.Nil(t, u.Get(object.Secret("istio-system", "istio-ca-secret")), "istiod started before its CA was there")
	assert.Contains(t, u.Status().Findings.Report(), "Istio intermediate CA: expires in 29 days")

	keyLine := strings.Split(string(first.KeyPEM), "\n")[1]
	assert.NotContains(t, u.Helm("get", "all", "istiod-1-29-6", "-n", "istio-system"), keyLine)
	stored, err := record.ReadConfig(t.Context(), u.Cluster)
	require.NoError(t, err)
	assert.Contains(t, stored.Files, "ca.pem")
	assert.NotContains(t, fmt.Sprint(stored), keyLine)

	t.Log("a new intermediate restarts nothing, and a new root is refused")
	stop := u.KeepCreatingPods("shop")
	second := opstest.Issue(t, pki.Intermediate, "second", pki.Year, root)
	opstest.WriteCA(t, u.Dir, root, second)
	assert.Contains(t, u.Do(u.Again()).Headline(), "1 changed")
	awaitSigner("second")
	stop()
	certificates, err := u.Session().Certificates(t.Context())
	require.NoError(t, err)
	require.Len(t, certificates, 2)
	assert.True(t, certificates[0].NotAfter.Equal(root.Cert.NotAfter))
	assert.True(t, certificates[1].NotAfter.Equal(second.Cert.NotAfter))

	otherRoot := opstest.Issue(t, pki.Root, "other", pki.Year, nil)
	opstest.WriteCA(t, u.Dir, otherRoot, opstest.Issue(t, pki.Intermediate, "third", time.Hour, otherRoot))
	assert.Contains(t, u.Refusal(u.Again()), "istio.ca.rootFile: changes the root of a running mesh")

	t.Log("a colleague needs no key")
	opstest.WriteCA(t, u.Dir, root, second)
	require.NoError(t, os.Remove(filepath.Join(u.Dir, "ca-key.pem")))
	u.RequireSettled()

	t.Log("strict mTLS waits until every pod has its proxy")
	assert.Regexp(t, `1 pod with no proxy in a meshed namespace\n  \| Pod shop/old-`, u.Refusal(u.Config(config+"  mtls: strict\n")))
	u.Delete(object.RefOf(u.List("v1", "Pod", "shop", "")[0]))
	u.Do(u.Again())
	assert.Len(t, u.List("security.istio.io/v1", "PeerAuthentication", "istio-system", ""), 1)

	t.Log("a step needs no file at all")
	require.NoError(t, os.Remove(u.Options.File))
	u.Plan(ops.CanaryStart("1.30.3", ops.Flags{}))

	t.Log("a Secret that is someone else's is left alone")
	u.Patch(cacerts, `{"metadata": {"annotations": null}}`)
	opstest.WriteCA(t, u.Dir, root, first)
	assert.Contains(t, u.Refusal(u.Config(config)), "which meshup did not make and leaves alone")
	u.Do(u.Config(strings.TrimSuffix(config, ownCA)))
	assert.Equal(t, base64.StdEncoding.EncodeToString(second.CertPEM), object.Text(u.Get(cacerts).Object, "data", "ca-cert.pem"))
}
