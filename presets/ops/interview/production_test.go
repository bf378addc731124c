package interview_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"meshup/engine/yamldoc"
	"meshup/presets/config"
	"meshup/presets/ops/interview"
	"meshup/presets/ops/opstest"
)

// answer takes keys and answers in turn, and returns the file that results.
func answer(t *testing.T, wizard *interview.Interview, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		require.NoError(t, wizard.Answer(pairs[i], pairs[i+1]), pairs[i])
	}
	return string(wizard.Config().Doc.Bytes())
}

func TestTheWizardWritesTheProductionExample(t *testing.T) {
	var example map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(opstest.Example(t, "production-istio.yaml")), &example))
	delete(example, "rollout")
	want, err := yaml.Marshal(example)
	require.NoError(t, err)

	wizard := newInterview(false)
	assert.YAMLEq(t, string(want), answer(t, wizard,
		"istio.stable", "1.29.6", "addons", "addons.jaeger", "istio.inject", "staging, shop", "more", "true",
		"istio.extraGateways", "internal, egress", "istio.mtls", "strict", "istio.accessLogs", "json", "istio.tracing.sampling", "5"))

	dir := folderWithCA(t)
	answer(t, wizard, "istio.ca.rootFile", filepath.Join(dir, "root.pem"))
	require.Error(t, wizard.Answer("istio.ca.certFile", ""))
	withCA := answer(t, wizard, "istio.ca.certFile", filepath.Join(dir, "ca.pem"), "istio.ca.keyFile", filepath.Join(dir, "ca-key.pem"))
	assert.NotNil(t, opstest.Find(t, opstest.Render(t, withCA), "Secret", "cacerts"))
	assert.YAMLEq(t, string(want), answer(t, wizard, "istio.ca.rootFile", ""))

	for _, bad := range []string{"partners", "internal,internal", "ingress", "Big=egress"} {
		assert.Error(t, wizard.Answer("istio.extraGateways", bad), bad)
	}
	assert.Error(t, wizard.Answer("istio.tracing.sampling", "101"))
}

func TestTheWizardKeepsAGatewaysSettings(t *testing.T) {
	const head = opstest.Header + "istio:\n  extraGateways:\n"
	doc, err := yamldoc.Parse("meshup.yaml", []byte(head+"    - {name: a, kind: ingress, namespace: edge}\n    - {name: egress, kind: egress}\n"))
	require.NoError(t, err)
	wizard := interview.New(config.Blank("meshup.yaml").With(doc), true, nil, "")

	assert.YAMLEq(t, head+"    - {name: a, kind: ingress, namespace: edge, enabled: false}\n    - {name: b, kind: internal}\n",
		answer(t, wizard, "more", "true", "istio.extraGateways", "b=internal"))
}

func TestTheWizardTakesLinkerdsOwnCertificates(t *testing.T) {
	dir := folderWithCA(t)
	file := answer(t, newInterview(false), "mesh", "linkerd", "more", "true", "linkerd.identity.anchorValidity", "720h",
		"linkerd.identity.anchorFile", filepath.Join(dir, "root.pem"),
		"linkerd.identity.issuerCertFile", filepath.Join(dir, "ca.pem"),
		"linkerd.identity.issuerKeyFile", filepath.Join(dir, "ca-key.pem"))
	assert.Contains(t, file, "issuerKeyFile: ")
	assert.NotNil(t, opstest.Find(t, opstest.Render(t, file), "Secret", "linkerd-identity-issuer"))
}
