package istio_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/config"
	"meshup/presets/ops/opstest"
	"meshup/presets/spec"
)

// meshConfigProblems builds a config that has the given meshConfig on line 7.
func meshConfigProblems(t *testing.T, version, meshConfig string) problem.List {
	t.Helper()
	text := opstest.Header + "istio:\n  revisions: [{version: " + version + "}]\n  istiod:\n    values:\n      meshConfig:\n        " + meshConfig + "\n"
	cfg, err := config.Load(opstest.Write(t, t.TempDir(), "meshup.yaml", text))
	require.NoError(t, err)
	return cfg.Build(t.Context(), spec.World{Facts: kube.Facts{Version: "v1.34.0"}, Inventory: &record.Inventory{}}).Problems
}

func TestAMeshConfigThatIstiodCannotReadIsRefused(t *testing.T) {
	for meshConfig, want := range map[string]string{
		"connectTimeout: 10":                                    "value meshConfig.connectTimeout: istiod cannot read this value.*\n.*such as 10s",
		"accessLogFiel: /dev/stdout":                            "is not a key of Istio.*\n.*did you mean \"accessLogFile\"",
		"outboundTrafficPolicy: {mode: REGISTRY}":               "write one of REGISTRY_ONLY, ALLOW_ANY",
		"defaultConfig: {proxyMetadata: {DNS: true}}":           "in quotes",
		"extensionProviders: [{name: a, zipkin: {port: http}}]": `extensionProviders\[0\].zipkin.port: istiod cannot read`,
		"discoverySelectors: {matchLabels: {a: b}}":             "write a list",
	} {
		refusal := meshConfigProblems(t, "1.30.3", meshConfig).Errors().Error()
		assert.Contains(t, refusal, "meshup.yaml:7:", meshConfig)
		assert.Regexp(t, want, refusal)
	}

	assert.Empty(t, meshConfigProblems(t, "1.30.3", `{connectTimeout: 1m, access_log_file: /dev/stdout, enableTracing: null, enablePrometheusMerge: false,
          discoverySelectors: [{matchLabels: {a: b}}], defaultConfig: {concurrency: 2, proxyMetadata: {DNS: "true"}, tracing: {sampling: 0.5}}}`))
}

func TestAMeshConfigKeyThatAnotherIstioMayHaveOnlyWarns(t *testing.T) {
	for version, meshConfig := range map[string]string{"1.99.0": "brandNew: true", "1.28.10": "disablePolicyChecks: true"} {
		problems := meshConfigProblems(t, version, meshConfig)
		assert.Empty(t, problems.Errors())
		assert.Contains(t, problems.Error(), "is not a key of Istio")
	}
	assert.NotEmpty(t, meshConfigProblems(t, "1.99.0", "connectTimeout: 10").Errors())
}

func TestMeshConfigIsCheckedByTheNewestTestedIstio(t *testing.T) {
	newest := catalogue.All()["istiod"].Tested[0]
	modules, err := os.ReadFile("../../../go.mod")
	require.NoError(t, err)
	assert.Contains(t, string(modules), "istio.io/api v"+versions.Minor(newest)+".")
	assert.Contains(t, meshConfigProblems(t, newest, "brandNew: true").Errors().Error(), "Istio "+versions.Minor(newest)+"'s")
}

func TestJaegersProviderJoinsTheUsersOwn(t *testing.T) {
	t.Parallel()
	for _, block := range []string{
		"values: {meshConfig: {extensionProviders: [{name: mine, envoyFileAccessLog: {path: /dev/stdout}}]}}",
		"set: ['meshConfig.extensionProviders[0].name=mine,meshConfig.extensionProviders[0].envoyFileAccessLog.path=/dev/stdout']",
	} {
		p := opstest.Render(t, "istio: {revisions: [{name: blue, version: 1.30.3}], istiod: {"+block+"}}\naddons: {jaeger: {}}")
		meshConfig := shown(t, p, "ConfigMap", "istio-blue")
		assert.Regexp(t, `path: /dev/stdout\s+name: mine\s+- name: jaeger\s+opentelemetry:\s+port: 4317\s+service: jaeger`, meshConfig)
	}
}
