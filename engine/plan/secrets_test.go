package plan

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/source"
	"meshup/engine/text"
	"meshup/engine/values"
)

var transforms = []string{
	"b64enc", "b32enc", "urlquery", "html", "js", "upper", "lower", "title", "swapcase", "quote", "squote", "toYaml", "toJson", "sha1sum",
	"snakecase", "camelcase", "nospace", "shuffle", "trunc 14", "substr 1 16", "repeat 2", "indent 2", "nindent 4", "wrapWith 7 \"\\n\"", `replace "" "-"`,
	`printf "%x"`, `printf "user:%s@db"`, `splitList "" | reverse | join ""`, `dict "dsn" | toYaml`, `list "a" | toJson`, `regexReplaceAll "^" "" | cat`,
}

// places are where a chart may put what it made of a secret.
var places = []string{
	`data: {v: {{ toJson $v }} }`,
	`data: {v: {{ printf "level: debug\nv = %s\nport: 80\n" $v | toJson }} }`,
	`data: { {{ printf "k%s" $v | b32enc | trunc 60 | toJson }}: plain }`,
	`args: [--fast, {{ printf "--v=%s" $v | toJson }}]`,
	`env: [{name: MODE, value: fast}, {name: V, value: {{ toJson $v }} }]`,
	`{{ fail (printf "cannot use %s" $v) }}`,
}

func planWithSecret(t require.TestingT, chartDir, template, secret string) *Plan {
	require.NoError(t, os.MkdirAll(filepath.Join(chartDir, "templates"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(chartDir, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(chartDir, "templates", "all.yaml"), []byte(template), 0o600))

	planner := &Planner{Source: source.New(source.Options{}), Masker: &text.Masker{}, KubeVersion: "v1.34.0", Inventory: &record.Inventory{}}
	planned, err := planner.Plan(context.Background(), Request{Components: []component.Component{{Name: "app", Release: &component.Release{
		Name: "app", Namespace: "app", Chart: source.Ref{Path: chartDir}, Values: []values.Layer{{SecretPath: "v", Secret: &secret}},
	}}}})
	require.NoError(t, err)
	return planned
}

func allOutput(p *Plan) string {
	step := p.Step("app")
	document, _ := json.Marshal([]any{p.AllProblems(), step.ValueLines()})
	shown := p.AllProblems().Report() + string(document)
	for _, change := range step.All() {
		shown += change.Title() + step.Diff(change) + step.YAML(change.Wanted)
	}
	return shown
}

// The output may have no piece of the secret, nor any piece that the chart made of it and would not have made of another.
func TestNoSecretReachesAnyOutputThroughTemplateFunctions(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	require.NoError(t, flag.Set("rapid.checks", "300"))
	require.NoError(t, flag.Set("rapid.shrinktime", "3s"))
	dir := t.TempDir()

	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[g-zG-Z2-9]{9}([ &"'%:=é\n][g-zG-Z2-9]{3,12}){0,9}`).Draw(t, "secret")
		chain := strings.Join(rapid.SliceOfN(rapid.SampledFrom(transforms), 1, 4).Draw(t, "chain"), " | ")
		start := fmt.Sprintf("{{ $v := .Values.v | %s }}\napiVersion: example.com/v1\nkind: Thing\nmetadata: {name: thing}\n", chain)
		template := start + rapid.SampledFrom(places).Draw(t, "place")
		shown := allOutput(planWithSecret(t, dir, template, secret))

		made := func(secret string) string {
			rendered := planWithSecret(t, dir, start+"v: {{ toJson $v }}", secret).Step("app").Content.Objects
			require.Len(t, rendered, 1)
			return object.Text(rendered[0].Object, "v")
		}
		derived, public := made(secret), made("00000000000000000000")
		for _, form := range []string{secret, derived} {
			const piece = 8
			for i := 0; i+piece <= len(form); i++ {
				if part := form[i : i+piece]; !strings.Contains(public, part) && !strings.Contains(part, "  ") {
					require.NotContains(t, shown, part)
				}
			}
		}
	})
}

func TestOnlyWhatComesFromASecretIsHidden(t *testing.T) {
	p := planWithSecret(t, t.TempDir(), `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  mode: fast
  file: |
    level: debug
    key: {{ urlquery .Values.v }}
    port: 80
---
apiVersion: v1
kind: ConfigMap
metadata: {name: innocent, annotations: {checksum: {{ sha256sum .Values.v }} }}
data: {drawn: {{ randAlpha 20 }} }
`, "a b&c/d e+f")

	require.Contains(t, allOutput(p), "  file: |\n    level: debug\n    key: (secret)\n    port: 80\n  mode: fast\n")
	require.Equal(t, "logged (secret)", p.Masker.Mask("logged a+b%26c%2Fd+e%2Bf"))
	require.Len(t, p.AllProblems(), 1)
	require.Contains(t, p.AllProblems()[0].Cause, "puts a secret into an object that is not a Secret")
	require.Equal(t, []string{"ConfigMap app/settings"}, p.AllProblems()[0].Evidence)
}

func TestAChartThatTakesNoStandInIsHiddenWhole(t *testing.T) {
	p := planWithSecret(t, t.TempDir(), `
{{ if not (hasPrefix "sk-" .Values.v) }}{{ fail "not a key" }}{{ end }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {v: {{ upper .Values.v }} }}`, "sk-hunter")

	require.NotContains(t, allOutput(p), "HUNTER")
	require.Contains(t, allOutput(p), "its chart takes no stand-in")
}

func TestAnErrorThatOwesNothingToASecretIsShownWhole(t *testing.T) {
	p := planWithSecret(t, t.TempDir(), `{{ required "host is needed" .Values.host }}`, "hunter2hunter2")
	require.Contains(t, p.AllProblems().Report(), "host is needed")
}
