package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// inFolder writes files in a new working directory.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

const sharedConfig = `apiVersion: meshup/v1
istio:
  revisions: [{version: 1.29.6}]
  gateway: {serviceType: NodePort}
  istiod:
    valuesFiles: [istiod.yaml]
    values: {pilot: {cpu: 1, memory: 2}, path: not/a/file}
addons:
  kiali: {}
  jaeger: {}
releases: [{name: own, chart: charts/own}, {name: theirs, repo: "oci://example.com", chart: theirs}]
`

func TestAFileGoesOverThoseThatItExtends(t *testing.T) {
	inFolder(t, map[string]string{
		"shared/base.yaml": sharedConfig,
		"shared/eu.yaml":   "extends: base.yaml\ndomain: eu.example.com\nlabels: {region: eu}\n",
		"team.yaml":        "labels: {team: mesh}\n",
		"prod/meshup.yaml": "extends: [../shared/eu.yaml, ../team.yaml]\naddons: {kiali: null}\nistio:\n  istiod: {values: {pilot: {cpu: 4, memory: null}}}\n",
	})
	cfg, err := Load("prod/meshup.yaml")
	require.NoError(t, err)
	_, problems := cfg.Decode()
	require.NoError(t, problems.Err())

	assert.YAMLEq(t, `
apiVersion: meshup/v1
domain: eu.example.com
labels: {region: eu, team: mesh}
istio:
  revisions: [{version: 1.29.6}]
  gateway: {serviceType: NodePort}
  istiod:
    valuesFiles: [../shared/istiod.yaml]
    values: {pilot: {cpu: 4, memory: null}, path: not/a/file}
addons: {jaeger: {}}
releases: [{name: own, chart: ../shared/charts/own}, {name: theirs, repo: "oci://example.com", chart: theirs}]
`, cfg.flatText())
	for key, want := range map[string]string{
		"istio.gateway.serviceType": "shared/base.yaml:4", "domain": "shared/eu.yaml:2", "istio.istiod.values.pilot.cpu": "prod/meshup.yaml:4",
	} {
		assert.Equal(t, want, cfg.Doc.At(yamldoc.P(key)).String(), key)
	}
}

func TestEditsGoOnlyIntoTheClustersOwnFile(t *testing.T) {
	inFolder(t, map[string]string{"base.yaml": sharedConfig, "meshup.yaml": "# staging\nextends: base.yaml\n"})
	cfg, err := Load("meshup.yaml")
	require.NoError(t, err)
	doc := cfg.Doc
	edit := func(edited *yamldoc.Doc, err error) {
		t.Helper()
		require.NoError(t, err)
		doc = edited
	}

	edit(doc.Set(yamldoc.P("istio.gateway.serviceType"), "NodePort")) // it is so already
	edit(doc.Set(yamldoc.P("istio.revisions.0.role"), "stable"))
	edit(doc.Set(yamldoc.P("istio.istiod.values.pilot"), map[string]int{"cpu": 8, "memory": 2}))
	edit(doc.Delete(yamldoc.P("istio.gateway")))
	edit((&spec.Survey{Doc: doc}).Turn("addons.kiali", false))
	require.NoError(t, cfg.With(doc).Save())

	saved, err := os.ReadFile("meshup.yaml")
	require.NoError(t, err)
	assert.Contains(t, string(saved), "# staging\n")
	assert.YAMLEq(t, `
extends: base.yaml
istio: {revisions: [{version: 1.29.6, role: stable}], istiod: {values: {pilot: {cpu: 8}}}, gateway: null}
addons: {kiali: {enabled: false}}
`, string(saved))
	shared, err := os.ReadFile("base.yaml")
	require.NoError(t, err)
	assert.Equal(t, sharedConfig, string(shared))
}

func TestABaseThatCannotBeUsedIsNamedByItsLine(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"b.yaml:1: extends: goes round in a cycle: meshup.yaml → a.yaml → b.yaml → a.yaml": {"a.yaml": "extends: b.yaml", "b.yaml": "extends: ./a.yaml"},
		"meshup.yaml:1: extends: a.yaml does not exist":                                    {},
		"a.yaml is not a config":                      {"a.yaml": "- one\n"},
		"a.yaml is empty":                             {"a.yaml": "# nothing yet\n"},
		"a.yaml:1: extends: must name a file":         {"a.yaml": "extends: {file: b.yaml}"},
		"a.yaml:2: istio.mdoe: unknown key":           {"a.yaml": "apiVersion: meshup/v1\nistio: {mdoe: ambient}"},
		"a.yaml:2: istio.istiod.values.tag: this unq": {"a.yaml": "apiVersion: meshup/v1\nistio: {istiod: {values: {tag: 1.30}}}"},
	} {
		files["meshup.yaml"] = "extends: a.yaml\n"
		inFolder(t, files)
		cfg, err := Load("meshup.yaml")
		if err == nil {
			_, problems := cfg.Decode()
			err = problems.Err()
		}
		assert.ErrorContains(t, err, want)
	}
}

func TestAnImportKeepsAResourcesSecretsInAFileThatGitIgnores(t *testing.T) {
	const stored = `apiVersion: meshup/v1
istio: {}
addons:
  kiali:
    spec:
      external_services: {grafana: {auth: {type: basic, password: hunter2-grafana}}}
      deployment: {custom_envs: [{name: MODE, value: plain}, {name: API_TOKEN, value: hunter2-token}]}
`
	path := filepath.Join(t.TempDir(), "meshup.yaml")
	restored, err := Restore(&record.Config{Text: stored}, path)
	require.NoError(t, err)
	withheld, problems := restored.WithoutSecretSettings()
	require.NoError(t, problems.Err())
	_, err = withheld.SaveAnew(false)
	require.NoError(t, err)

	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(written), "hunter2")
	assert.FileExists(t, filepath.Join(filepath.Dir(path), "meshup-secrets", ".gitignore"))

	loaded, err := Load(path)
	require.NoError(t, err)
	before, _ := restored.Doc.Values(yamldoc.P("addons"))
	for _, cfg := range []*Config{withheld, loaded} {
		after, _ := cfg.Doc.Values(yamldoc.P("addons"))
		assert.Equal(t, before, after, "nothing is lost")
	}
}
