package ops_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestPlainManifestsAreARelease(t *testing.T) {
	u := opstest.Shared(t)
	const note = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\ndata: {text: '{{ .Values.kept }}'}\n"
	noteRef, deepRef := object.ConfigMap("plain", "note"), object.ConfigMap("plain", "deep")
	folder := t.TempDir()
	opstest.Write(t, folder, "note.yaml", "\ufeff---\r\n# a note\n"+note+"---\n")
	opstest.Write(t, folder, "README.md", "not YAML: [")
	opstest.Write(t, folder, ".git/x.yaml", "hidden")
	deep := opstest.Write(t, folder, "more/deep.json", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "deep"}}`)
	opstest.Write(t, u.Dir, "first.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}")

	u.Do(u.Config("releases:\n- {name: plain, manifests: [" + folder + "/], needs: [plain-first]}\n- {name: plain-first, manifests: [first.yaml]}"))
	assert.Equal(t, "{{ .Values.kept }}", object.Text(u.Get(noteRef).Object, "data", "text"))
	assert.NotNil(t, u.Get(deepRef))
	assert.Contains(t, u.Helm("get", "manifest", "plain", "-n", "plain"), "name: note")
	u.RequireSettled()

	t.Log("the cluster's copy carries the folder, and restores it beside the config")
	stored, err := record.ReadConfig(t.Context(), u.Cluster)
	require.NoError(t, err)
	restored, err := config.Restore(stored, filepath.Join(t.TempDir(), ops.DefaultFile))
	require.NoError(t, err)
	_, err = restored.SaveAnew(false)
	require.NoError(t, err)
	reloaded, err := config.Load(restored.Path)
	require.NoError(t, err)
	assert.NotContains(t, string(reloaded.Doc.Bytes()), folder)
	assert.False(t, u.Plan(ops.Apply(reloaded, ops.Flags{})).Plan.Writes())

	for content, want := range map[string]string{
		"# values\n---\n\nreplicas: 3\n": "bad.yaml:4: this document is not a Kubernetes object\n  next: ",
		"a: b\n c: d\n":                  "bad.yaml:2: ",
		note:                             "ConfigMap note: is also at ",
	} {
		bad := opstest.Write(t, folder, "bad.yaml", content)
		assert.Contains(t, u.Refusal(u.Again()), want)
		require.NoError(t, os.Remove(bad))
	}

	t.Log("drift is mended, and what leaves the files leaves the cluster")
	u.Patch(noteRef, `{"data": {"text": "edited"}}`)
	require.NoError(t, os.Remove(deep))
	u.Do(u.Again())
	assert.Equal(t, "{{ .Values.kept }}", object.Text(u.Get(noteRef).Object, "data", "text"))
	assert.Nil(t, u.Get(deepRef))

	assert.Contains(t, u.Refusal(u.Config("releases: [{name: plain, manifests: ["+folder+"/more]}]")), "holds no Kubernetes object")
	assert.Contains(t, u.Refusal(u.Config("releases: [{name: plain, manifests: [first.yaml], values: {a: b}}]")), "is for a chart")
	u.Do(ops.Uninstall(nil, ops.Flags{}))
	assert.Nil(t, u.Get(noteRef))
}
