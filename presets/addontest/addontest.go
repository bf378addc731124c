// Package addontest holds the checks that every add-on's tests make of what it renders.
package addontest

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/jsonpath"

	"meshup/engine/plan"
	"meshup/presets/catalogue"
	"meshup/presets/ops/opstest"
)

// Stack sets every stack-wide setting, with one label that selectors also use. Put it after the rest of a config.
const Stack = `
domain: example.com
labels: {team: platform, app.kubernetes.io/name: stack}
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
imageRegistry: mirror.example.com/all
imagePullSecrets: [pull]
`

// EachVersion runs a test on every tested version of a catalogue entry.
func EachVersion(t *testing.T, listing string, test func(t *testing.T, version string)) {
	t.Parallel()
	require.NotEmpty(t, catalogue.All()[listing].Tested)
	for _, version := range catalogue.All()[listing].Tested {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// Render renders a config with VERSION filled in, and checks that each chart knows every top-level key it was given.
func Render(t *testing.T, version, config string) *plan.Plan {
	t.Helper()
	p := opstest.Render(t, strings.ReplaceAll(config, "VERSION", version))
	for _, step := range p.Steps {
		if chart := step.Content.Chart; chart != nil {
			known := chart.TopLevelKeys()
			for _, name := range step.Release.ChartValues { // the chart answers for its own files
				file, err := chart.ValuesFile(name)
				require.NoError(t, err)
				known = slices.Concat(known, slices.Collect(maps.Keys(file)))
			}
			assert.Subset(t, known, slices.Collect(maps.Keys(step.Content.Values)), step.Name)
		}
	}
	return p
}

// Field reads "KIND/NAME JSONPATH" from what a plan renders. A field that is not there reads "".
func Field(t *testing.T, p *plan.Plan, query string) string {
	t.Helper()
	subject, path, _ := strings.Cut(query, " ")
	kind, name, _ := strings.Cut(subject, "/")
	parser := jsonpath.New(query).AllowMissingKeys(true)
	require.NoError(t, parser.Parse("{"+path+"}"))
	var out strings.Builder
	require.NoError(t, parser.Execute(&out, opstest.Find(t, p, kind, name).Object))
	return out.String()
}

// Expect checks Fields against their values.
func Expect(t *testing.T, p *plan.Plan, fields map[string]string) {
	t.Helper()
	for query, want := range fields {
		assert.Equal(t, want, Field(t, p, query), query)
	}
}

// Env is the Field of a Deployment's environment variable.
func Env(deployment, name string) string {
	return "Deployment/" + deployment + ` .spec.template.spec.containers[0].env[?(@.name=="` + name + `")].value`
}

// Step returns a component's step.
func Step(t *testing.T, p *plan.Plan, name string) *plan.Step {
	t.Helper()
	i := slices.IndexFunc(p.Steps, func(s *plan.Step) bool { return s.Name == name })
	require.GreaterOrEqual(t, i, 0, "there is no component %s", name)
	return p.Steps[i]
}

// Names lists the names of the rendered objects of a kind.
func Names(p *plan.Plan, kind string) (names []string) {
	for _, o := range opstest.Objects(p) {
		if o.GetKind() == kind {
			names = append(names, o.GetName())
		}
	}
	return names
}

// Refuses checks that each setting, alone on line 4 of a file in the add-on's block, is refused
// at that line for a cause with the given text, and with a remedy. rest ends the file.
func Refuses(t *testing.T, addon, rest string, causes map[string]string) {
	t.Helper()
	for setting, cause := range causes {
		_, err := opstest.TryRender(t, "addons:\n  "+addon+":\n    "+setting+"\n"+rest)
		for _, want := range []string{"meshup.yaml:4:", cause, "next: "} {
			assert.ErrorContains(t, err, want, setting)
		}
	}
}
