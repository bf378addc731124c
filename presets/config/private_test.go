package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/engine/yamldoc"
)

func TestAnImportKeepsCredentialsAndSecretManifestsPrivate(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2-manifest}}"
	stored := &record.Config{
		Text: `apiVersion: meshup/v1
addons:
  certManager: {version: v1.21.1, repo: "https://bob:hunter2-repo@charts.example.com"}
rollout:
  gate: {command: [./smoke.sh, --token=hunter2-flag]}
releases:
  - {name: a, chart: a, version: 1.10, repo: "https://charts.example.com/?token=hunter2-query", valuesFiles: [a.yaml]}
  - {name: b, manifests: [plain.yaml, policies]}
`,
		Files: map[string]string{"a.yaml": "replicas: 2", "plain.yaml": "# nothing", "policies/secret.yaml": secret, "policies/other.yaml": "# other"},
	}
	dir := t.TempDir()
	cfg, err := Restore(stored, filepath.Join(dir, "meshup.yaml"))
	require.NoError(t, err)
	cfg, problems := cfg.WithoutSecretManifests()
	require.NoError(t, problems.Err())
	cfg, problems = cfg.WithoutSecretSettings()
	require.NoError(t, problems.Err())
	_, err = cfg.SaveAnew(false)
	require.NoError(t, err)

	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(filepath.Join(dir, name)); !strings.HasPrefix(name, privateFolder) {
			assert.NotContains(t, string(content), "hunter2", name)
		}
		return err
	}))
	assert.FileExists(t, filepath.Join(dir, privateFolder, "policies", "secret.yaml"))
	assert.FileExists(t, filepath.Join(dir, privateFolder, "policies", "other.yaml"))

	loaded, err := Load(cfg.Path)
	require.NoError(t, err)
	for key, wanted := range map[string]string{
		"addons.certManager.repo":  "https://bob:hunter2-repo@charts.example.com",
		"rollout.gate.command.0":   "./smoke.sh",
		"rollout.gate.command.1":   "--token=hunter2-flag",
		"releases.0.version":       "1.10",
		"releases.0.valuesFiles.0": "./a.yaml",
		"releases.1.manifests.0":   "./plain.yaml",
		"releases.1.manifests.1":   "./meshup-secrets/policies",
	} {
		found, _ := loaded.Doc.Text(yamldoc.P(key))
		assert.Equal(t, wanted, found, key)
	}
}

func TestAnEditDoesNotCopyAnInheritedSecret(t *testing.T) {
	for revision, refused := range map[string]bool{
		"{version: 1.29.6, values: {env: {DB_PASSWORD: hunter2}}}":        true,
		"{version: 1.29.6, secretValues: {env.DB_PASSWORD: {env: PASS}}}": false,
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "base.yaml"), []byte("istio: {revisions: ["+revision+"]}"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "meshup.yaml"), []byte("apiVersion: meshup/v1\nextends: base.yaml\n"), 0o600))
		cfg, err := Load(filepath.Join(dir, "meshup.yaml"))
		require.NoError(t, err)

		edited, err := cfg.Doc.Set(yamldoc.P("istio.revisions.0.role"), "stable")
		require.NoError(t, err)
		assert.Equal(t, refused, cfg.With(edited).CopiedSecret(cfg) != nil, revision)
	}
}
