package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
)

func TestRestoreWritesOnlyBesideTheFileAndLosesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "project")
	file := filepath.Join(dir, "meshup.yaml")
	restored, err := Restore(&record.Config{
		Text:  "istio:\n  istiod:\n    valuesFiles: [./values/a.yaml, ../b.yaml, .git/config] # ours\n",
		Files: map[string]string{"./values/a.yaml": "a: 1", "../b.yaml": "b: 1", ".git/config": "c: 1"},
	}, file)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(file, []byte("mine"), 0o600))

	_, err = restored.SaveAnew(false)
	require.ErrorContains(t, err, "already exists")
	assert.NoDirExists(t, filepath.Join(dir, "values"))

	movedAside, err := restored.SaveAnew(true)
	require.NoError(t, err)
	assert.Equal(t, []string{file + ".old"}, movedAside)
	for name, wanted := range map[string]string{
		"meshup.yaml":     "istio:\n  istiod:\n    valuesFiles: [./values/a.yaml, meshup-files/1-b.yaml, meshup-files/3-config] # ours\n",
		"meshup.yaml.old": "mine", "values/a.yaml": "a: 1", "meshup-files/1-b.yaml": "b: 1", "meshup-files/3-config": "c: 1",
	} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, wanted, string(content))
	}
	assert.NoFileExists(t, filepath.Join(dir, "..", "b.yaml"))
}
