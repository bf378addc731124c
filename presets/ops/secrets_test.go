package ops_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// preview is all that a plan shows of one component.
func preview(t *testing.T, p *plan.Plan, name string) string {
	t.Helper()
	step := p.Step(name)
	document, err := json.Marshal([]any{step.ValueLines(), step.PatchViews(), p.AllProblems()})
	require.NoError(t, err)

	shown := string(document)
	for _, change := range step.All() {
		shown += step.Diff(change)
	}
	for _, o := range step.Rendered() {
		shown += step.YAML(o)
	}
	return shown
}

func TestATransformedSecretStaysHiddenThroughAReleasesLife(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("morph", "1.0.0", files{"all.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  mode: {{ .Values.mode }}
  {{- with .Values.v }}
  shout: {{ upper . | quote }}
  file: |
    {{- dict "level" "debug" "v" (upper .) | toYaml | nindent 4 }}
  {{- end }}
---
{apiVersion: v1, kind: Service, metadata: {name: svc},
  spec: {type: {{ if eq .Values.mode "bad" }}{{ upper .Values.v | quote }}{{ else }}ClusterIP{{ end }}, ports: [{port: 80}]}}`})
	const config = "releases: [{name: morph, chart: ./morph, secretValues: {v: {env: MORPH}}, values: {mode: %s}}]"
	shown := ""
	show := func(intent ops.Intent) string {
		latest := preview(t, u.Plan(intent).Plan, "morph")
		shown += latest
		return latest
	}

	t.Setenv("MORPH", strings.Repeat("walrus ", 20)+"tusk")
	assert.Contains(t, show(u.Config(fmt.Sprintf(config, "fast"))), "not a Secret")
	u.Do(u.Again())

	u.Patch(object.ConfigMap("morph", "c"), `{"data": {"shout": "by-hand", "mode": "edited"}}`)
	assert.Regexp(t, `(?s)-  mode: edited\n.*\+  shout: \(changed secret\)`, show(u.Again()))

	t.Setenv("MORPH", "narwhal-horn")
	assert.Contains(t, show(u.Config(fmt.Sprintf(config, "slow"))), "level: debug")
	show(u.Config("releases: [{name: morph, chart: ./morph, values: {mode: fast}}]"))
	show(ops.Uninstall(nil, ops.Flags{}))

	refused := opstest.Outcome(t, u.Fail(u.Config(fmt.Sprintf(config, "bad"))), "morph")
	assert.Contains(t, refused, "Unsupported value")
	shown += refused + fmt.Sprint(u.Events())
	logs, err := filepath.Glob(filepath.Join(u.Options.LogDir, "*"))
	require.NoError(t, err)
	for _, path := range logs {
		content, _ := os.ReadFile(path)
		shown += string(content)
	}

	for _, secret := range []string{"walrus", "tusk", "narwhal", "by-hand"} {
		assert.NotContains(t, strings.ToLower(shown), secret)
	}
}

func TestASecretInAPatchOrInAMistypedSetIsNotShown(t *testing.T) {
	u := opstest.Shared(t)
	withToken := strings.Replace(opstest.App("", "patched", "app:1", ""), "name: app,", "name: app, env: [{name: API_TOKEN, value: none}],", 1)
	u.Chart("patched", "1.0.0", files{"all.yaml": withToken +
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: s}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {token: none}}"})
	shown := preview(t, u.Plan(u.Config(`
releases:
  - name: patched
    chart: ./patched
    patches:
      - {target: {kind: Deployment}, patch: '[{op: replace, path: /spec/template/spec/containers/0/env/0/value, value: walrus-1}]'}
      - {target: {kind: ConfigMap}, patch: '[{op: replace, path: /data/token, value: "wal\x72us-2"}]'}
      - patch: '{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {anything: walrus-3}}'
`)).Plan, "patched")
	u.Do(u.Again())

	u.Patch(object.ConfigMap("patched", "c"), `{"data": {"token": "walrus-4"}}`)
	shown += preview(t, u.Plan(u.Config("releases: [{name: patched, chart: ./patched}]")).Plan, "patched")

	failed, err := u.Session().Plan(t.Context(), u.Config(`
releases:
  - {name: patched, chart: ./patched, patches: [{target: {kind: Job}, patch: '[{op: replace, path: /spec/env/0/value, value: walrus-5}]'}]}
`), ops.Observer{})
	require.NoError(t, err)
	shown += preview(t, failed.Plan, "patched")
	assert.NotRegexp(t, `us-\d`, shown)

	for _, set := range []string{"[DB_PASSWORD=abc,walrus]", "['DB_PASSWORD=abc,walrus']"} {
		refusal := u.Refusal(u.Config("releases: [{name: patched, chart: ./patched, set: " + set + "}]"))
		assert.Contains(t, refusal, "meshup.yaml:2")
		assert.NotContains(t, refusal, "walrus")
	}
}

func TestAPasswordThatAChartLooksUpStaysAsRotated(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("rotated", "1.0.0", files{"all.yaml": `
{{ $live := lookup "v1" "Secret" .Release.Namespace "db" }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: {{ dig "data" "password" (randAlpha 12 | b64enc) $live }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {mode: fast, tabbed: "\tfoo\nbar\n"}}`})
	u.Do(u.Config("releases: [{name: rotated, chart: ./rotated}]"))
	secret, settings := object.Secret("rotated", "db"), object.ConfigMap("rotated", "c")

	u.Patch(secret, `{"data": {"password": "cm90YXRlZA=="}}`)
	u.RequireSettled()

	u.Patch(settings, `{"data": {"mode": "edited"}}`)
	u.Do(u.Again())
	assert.Equal(t, "cm90YXRlZA==", object.Text(u.Get(secret).Object, "data", "password"))
	assert.Equal(t, map[string]any{"mode": "fast", "tabbed": "\tfoo\nbar\n"}, u.Get(settings).Object["data"])
	u.Helm("upgrade", "rotated", filepath.Join(u.Dir, "rotated"), "-n", "rotated")
}

func TestAnInstallThatIsTriedAgainKeepsWhatItsHooksDrew(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("retried", "1.0.0", files{"all.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {helm.sh/hook: pre-install}}, stringData: {password: {{ randAlpha 12 }} }}
---
{apiVersion: v1, kind: Service, metadata: {name: early, annotations: {helm.sh/hook: pre-install}}, spec: {type: {{ .Values.early }}, ports: [{port: 80}]}}` +
		opstest.App("", "retried", "app:{{ .Values.tag }}", "")})
	const config = "releases: [{name: retried, chart: ./retried, values: {early: %s, tag: %s}}]"
	secret := object.Secret("retried", "db")

	u.Fail(u.Config(fmt.Sprintf(config, "Wrong", "missing")))
	drawn := u.Get(secret).Object["data"]
	u.Fail(u.Config(fmt.Sprintf(config, "ClusterIP", "missing")))
	assert.Equal(t, drawn, u.Get(secret).Object["data"], "the hooks had not all run, so they ran again")

	made := u.Get(secret).GetUID()
	u.Do(u.Config(fmt.Sprintf(config, "ClusterIP", "good")))
	assert.Equal(t, made, u.Get(secret).GetUID(), "they had all run")
}

func TestImportKeepsTheStoredConfigsSecretsOutOfItsFilesAndLosesNone(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("inline", "1.0.0", files{"all.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {all: {{ toJson .Values | quote }} }}" +
		strings.Replace(opstest.App("", "inline", "app:1", ""), "name: app,", "name: app, env: [{name: API_TOKEN, value: none}],", 1)})
	opstest.Write(t, u.Dir, "more.yaml", "# ours\ndsn: host=db password=walrus-1\nsize: 3\nDB_PASS: walrus-replaced\n")
	u.Do(u.Config(`
releases:
  - name: inline
    chart: ./inline
    valuesFiles: [more.yaml]
    values:
      repo: &repo https://walrus-2@git.example.com/shop
      mirrors: [https://example.com, *repo]
    set:
      - mode=fast,DB_PASS=walrus-3\,x
      - env[0].name=API_TOKEN
      - env[0].value=walrus-4
    setString: ["hooks={https://a.example.com,https://b.example.com/?token=walrus-5}"]
    patches:
      - patch: '{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {more: walrus-6}}'
      - {target: {kind: Deployment}, patch: '[{op: replace, path: /spec/template/spec/containers/0/env/0/value, value: walrus-8}]'}
  - {name: paused, chart: ./inline, enabled: false, values: {password: walrus-7}}
`))
	installed := u.Get(object.Secret("inline", "s")).Object["data"]

	colleague := opstest.NewUser(t, u.Sandbox)
	require.NoError(t, os.CopyFS(filepath.Join(colleague.Dir, "inline"), os.DirFS(filepath.Join(u.Dir, "inline"))))
	_, err := colleague.Session().ImportAndSave(t.Context(), "")
	require.NoError(t, err)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(colleague.Dir, name))
		require.NoError(t, err)
		return string(content)
	}
	assert.NotContains(t, read("meshup.yaml"), "walrus")
	assert.Equal(t, "# ours\nsize: 3\n", read("more.yaml"))
	assert.Equal(t, "walrus-7", read("meshup-secrets/releases_1_password"))
	assert.Equal(t, "*\n", read("meshup-secrets/.gitignore"))

	colleague.Do(colleague.Again())
	assert.Equal(t, installed, u.Get(object.Secret("inline", "s")).Object["data"])
}
