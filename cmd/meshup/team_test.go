package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

var settingsChart = map[string]string{
	"settings.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {note: {{ .Values.note | toJson }} }}",
	"secret.yaml":   "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {dsn: '{{ .Values.db }}', salt: '{{ randAlpha 12 }}'}}",
}

func settingsOf(release string) object.Ref {
	return object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: release, Name: "settings"}
}

func (s shell) noteOf(release string) any {
	return s.Get(settingsOf(release)).Object["data"].(map[string]any)["note"]
}

func TestASavedPlanIsAppliedExactlyOrNotAtAll(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	t.Setenv("TILL_PASSWORD", "correct-horse")
	s.Chart("till", "1.0.0", settingsChart)
	const config = "releases: [{name: till, chart: ./till, values: {note: %s}, secretValues: {db: {env: TILL_PASSWORD}}}]"
	refusal := func() string {
		s.Sandbox.ResetRequests()
		_, errOut := s.meshup(1, "apply --yes --plan till.plan")
		assert.Empty(t, s.Writes())
		return errOut
	}

	s.Config(fmt.Sprintf(config, "one"))
	s.meshup(0, "plan --out till.plan")
	assert.NotContains(t, contentOf(t, "till.plan"), "correct-horse")
	require.NoError(t, os.Remove("meshup.yaml"))
	s.meshup(0, "apply --yes --plan till.plan")
	assert.Equal(t, "one", s.noteOf("till"))
	assert.NoFileExists(t, "meshup.yaml")
	assert.Contains(t, refusal(), "till: its release is at revision 1, and was at 0")

	s.Config(fmt.Sprintf(config, "two"))
	s.meshup(0, "plan --out till.plan")
	s.Patch(settingsOf("till"), `{"data": {"note": "by hand"}}`)
	assert.Contains(t, refusal(), "ConfigMap till/settings has changed in the cluster")

	s.meshup(0, "plan --out till.plan")
	require.NoError(t, os.Unsetenv("TILL_PASSWORD"))
	assert.Contains(t, refusal(), "the secret value db would come from the installed release")
	t.Setenv("TILL_PASSWORD", "correct-horse")

	opstest.Write(t, s.Dir, "till/templates/NOTES.txt", "new")
	assert.Contains(t, refusal(), "till: its chart has other files than it had")

	t.Log("a slip never replaces another file, and no secret is saved")
	_, errOut := s.meshup(1, "plan --out meshup.yaml")
	assert.Contains(t, errOut, "meshup.yaml: exists, and is not a saved plan")
	s.Config("releases: [{name: till, chart: ./till, values: {note: two, db: x, password: written-down}}]")
	_, errOut = s.meshup(1, "plan --out other.plan")
	assert.Contains(t, errOut, "has a secret written into it")
	assert.NoFileExists(t, "other.plan")

	opstest.Write(t, s.Dir, "till.plan", contentOf(t, "till.plan")[:200])
	assert.Contains(t, refusal(), "is not a whole plan")
}

func TestAMarkdownPlanKeepsTextAsTextAndFitsAComment(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	s.Chart("many", "1.0.0", map[string]string{"all.yaml": `
{{- range until 40 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: part-{{ . }} }, data: {note: {{ $.Values.note | toJson }} }}
{{- end }}`})
	s.Chart("blog", "1.0.0", map[string]string{"settings.yaml": settingsChart["settings.yaml"]})
	const config = "releases: [{name: blog, chart: ./blog, values: {note: %q}}, {name: many, chart: ./many, values: {note: %q}}]"
	s.Do(s.Config(fmt.Sprintf(config, "plain", "plain")))

	s.Config(fmt.Sprintf(config, "```\n</details> @everyone\n````", "plain"))
	out, _ := s.meshup(0, "plan -o markdown")
	assert.Regexp(t, "(?s)\n`````diff\n.*</details> @everyone.*\n`````\n", out)
	assert.NotContains(t, out, "many", "only what changes is shown")

	s.Config(fmt.Sprintf(config, "changed", strings.Repeat("a long line\n", 200)))
	out, _ = s.meshup(0, "plan -o markdown")
	assert.Less(t, len(out), 65536)
	assert.Contains(t, out, "| `many` |")
	assert.Contains(t, out, "+  note: changed")
	assert.Contains(t, out, "did not fit in this comment")
}

func TestHistoryAndUndo(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	s.Chart("wiki", "1.0.0", settingsChart)
	s.Chart("store", "1.0.0", map[string]string{
		"claim.yaml": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
	})
	const config = "releases:\n  - {name: wiki, chart: ./wiki, values: {password: hunter-%[1]d-two}, set: [note=n%[1]d]}\n"
	history := func() []ops.PastRun {
		out, _ := s.meshup(0, "history -o json")
		assert.NotContains(t, out, "hunter")
		var document struct{ Runs []ops.PastRun }
		require.NoError(t, json.Unmarshal([]byte(out), &document))
		return document.Runs
	}

	for run := 1; run <= record.KeptRuns+1; run++ {
		s.Do(s.Config(fmt.Sprintf(config, run)))
	}
	s.Do(s.Again())
	runs := history()
	require.Len(t, runs, record.KeptRuns, "the oldest is dropped, and a run that wrote nothing is not kept")
	assert.Equal(t, []any{21, "apply", record.Done}, []any{runs[0].ID, runs[0].Command, runs[0].Outcome})
	assert.NotEmpty(t, runs[0].Who)
	assert.NotContains(t, runs[0].Who, "unverified")
	assert.Regexp(t, `(?s)\n-.*note=n20.*\n\+.*note=n21`, runs[0].Diff)
	_, errOut := s.meshup(1, "undo 1 --yes")
	assert.Contains(t, errOut, "run 1: is not in the history")

	t.Log("an undo removes what the runs since added, but not their data, and leaves the file alone")
	s.Do(s.Config(fmt.Sprintf(config, 22) + "  - {name: store, chart: ./store}\n"))
	file := contentOf(t, "meshup.yaml")
	out, errOut := s.meshup(0, "undo 20 --yes")
	assert.Contains(t, out, "Done: undo 20 on ", "it is carried out as an apply, but that is not what was typed")
	assert.NotContains(t, out+errOut, "hunter")
	assert.Equal(t, "n19", s.noteOf("wiki"))
	assert.NotContains(t, s.Helm("list", "--all-namespaces"), "store")
	assert.NotNil(t, s.Get(object.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "store", Name: "data"}))
	assert.Equal(t, file, contentOf(t, "meshup.yaml"))
	assert.Contains(t, out+errOut, "meshup.yaml")

	t.Log("and can itself be undone")
	s.meshup(0, "undo --yes")
	assert.Equal(t, "n22", s.noteOf("wiki"))
	assert.Equal(t, "undo 23", history()[0].Command)
}

func TestAnUndoSaysWhatNoConfigCanTakeBack(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	const config = "releases: [{name: desk, chart: ./desk, values: {note: %s}, secretValues: {db: {env: DESK_PASSWORD}}}]"
	undoAfter := func(note string) string {
		s.Do(s.Config(fmt.Sprintf(config, note)))
		out, errOut := s.meshup(0, "undo --dry-run")
		assert.NotContains(t, out+errOut, "horse")
		return errOut
	}
	t.Setenv("DESK_PASSWORD", "first-horse")
	s.Chart("desk", "1.0.0", settingsChart)
	s.Do(s.Config(fmt.Sprintf(config, "one")))

	assert.NotContains(t, undoAfter("two"), "does not go back")

	t.Setenv("DESK_PASSWORD", "second-horse")
	assert.Contains(t, undoAfter("three"), "the secret value db has changed")

	opstest.Write(t, s.Dir, "desk/templates/NOTES.txt", "new")
	assert.Contains(t, undoAfter("four"), "the files of its chart have changed")

	s.Chart("desk", "1.1.0", settingsChart)
	assert.Contains(t, undoAfter("five"), "its version was 1.0.0, and will be 1.1.0")

	t.Log("a variable that is set is not called missing")
	s.meshup(0, "uninstall desk --yes")
	_, errOut := s.meshup(1, "undo --yes")
	assert.Contains(t, errOut, "environment variable DESK_PASSWORD is not read for the cluster's copy of the config")
}
