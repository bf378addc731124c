package interview_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/pki"
	"meshup/engine/problem"
	"meshup/presets/config"
	"meshup/presets/ops/interview"
	"meshup/presets/ops/opstest"
	"meshup/presets/spec"
)

func newInterview(importable bool) *interview.Interview {
	wizard := interview.New(config.Blank("meshup.yaml"), false, nil, "")
	wizard.Learn(kube.Facts{Version: "v1.34.0"}, func(string, string) bool { return false }, importable)
	return wizard
}

func TestEveryStarterRenders(t *testing.T) {
	for _, starter := range config.Starters() {
		t.Run(starter.Name, func(t *testing.T) {
			t.Parallel()
			cfg, err := config.FromStarter(starter.Name, "meshup.yaml")
			require.NoError(t, err)
			rendered := opstest.Render(t, string(cfg.Doc.Bytes()))
			assert.NotEmpty(t, rendered.Steps)
			assert.Empty(t, rendered.AllProblems())
		})
	}
}

// typed is what people type into a text field, whatever it asks for. The question's own check picks among them.
var typed = []string{"", "shop", "a-1,b-2", "example.com", "registry.example.com/x", "30d", "720h", "20Gi", "7500", "9000", "tier=web", "192.0.2.7", "10.0.0.0/8", "http://prom:9090", "130", "no", "Not valid",
	"internal,egress", "a=ingress", "0.5"}

// caFiles says which of opstest.WriteCA's files answers a question, by the end of its key.
var caFiles = map[string]string{
	"rootFile": "root.pem", "certFile": "ca.pem", "keyFile": "ca-key.pem", "chainFile": "root.pem",
	"anchorFile": "root.pem", "issuerCertFile": "ca.pem", "issuerKeyFile": "ca-key.pem",
}

func folderWithCA(t *testing.T) string {
	dir, root := t.TempDir(), opstest.Issue(t, pki.Root, "root", 10*pki.Year, nil)
	opstest.WriteCA(t, dir, root, opstest.Issue(t, pki.Intermediate, "mesh", pki.Year, root))
	return dir
}

func randomAnswer(random *rand.Rand, q interview.Asked, caFolder string) string {
	if file, asksForOne := caFiles[strings.TrimPrefix(filepath.Ext(q.Key), ".")]; asksForOne {
		return []string{"", filepath.Join(caFolder, file)}[random.IntN(2)]
	}
	switch q.Kind {
	case spec.Bool, spec.Toggle:
		return spec.Answer(random.IntN(2) == 0)
	case spec.Select:
		return q.Options[random.IntN(len(q.Options))].Value
	case spec.Multi:
		var chosen []string
		for _, option := range q.Options {
			if option.Unavailable == "" && random.IntN(3) == 0 {
				chosen = append(chosen, option.Value)
			}
		}
		return strings.Join(chosen, ",")
	}
	return typed[random.IntN(len(typed))]
}

func TestWhateverTheWizardAcceptsRenders(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, wizard := rand.New(rand.NewPCG(seed, 0)), newInterview(false)
			caFolder := folderWithCA(t)
			for i := 0; i < len(wizard.Questions()); i++ {
				q := wizard.Questions()[i]
				for tries := 0; wizard.Answer(q.Key, randomAnswer(random, q, caFolder)) != nil; tries++ {
					require.Less(t, tries, 200, "%s takes no answer", q.Key)
				}
			}
			text := string(wizard.Config().Doc.Bytes())
			_, err := opstest.TryRender(t, text)
			assert.Empty(t, problem.From(err).Errors(), text)
		})
	}
}

func TestImportIsSuggestedWhereThereIsAMesh(t *testing.T) {
	assert.False(t, newInterview(false).Imports())
	wizard := newInterview(true)
	assert.True(t, wizard.Imports())
	require.Len(t, wizard.Questions(), 1)
	require.NoError(t, wizard.Answer("starter", "none"))
	assert.False(t, wizard.Imports())
	assert.Greater(t, len(wizard.Questions()), 1)
}

func TestAChoiceThatNoLongerAppliesIsDropped(t *testing.T) {
	wizard := newInterview(false)
	require.NoError(t, wizard.Answer("addons", "addons.prometheus,addons.kiali"))
	require.NoError(t, wizard.Answer("mesh", "linkerd"))
	assert.Contains(t, wizard.Stack(), "Prometheus and Grafana")
	assert.NotContains(t, wizard.Stack(), "Kiali")

	require.NoError(t, wizard.Answer("mesh", "istio"))
	assert.Contains(t, wizard.Stack(), "Kiali", "the answer is back once it applies again")
}

// editing begins an interview on a file, and asks every question.
func editing(t *testing.T, file string) *interview.Interview {
	cfg, err := config.Load(opstest.Write(t, t.TempDir(), "meshup.yaml", opstest.Header+file))
	require.NoError(t, err)
	wizard := interview.New(cfg, true, nil, "")
	wizard.ListSettings()
	return wizard
}

func TestAMeshThatIsTurnedOnAgainKeepsItsSettings(t *testing.T) {
	const istio = "istio:\n  revisions: [{version: 1.28.10}]\n"
	const linkerd = "linkerd:\n  version: 2025.10.7\n"
	assert.Equal(t, opstest.Header+istio, answer(t, editing(t, istio+"  enabled: false\n"), "mesh", "istio"))
	assert.Equal(t, opstest.Header+linkerd, answer(t, editing(t, linkerd+"  enabled: false\n"), "mesh", "linkerd"))

	assert.Contains(t, answer(t, editing(t, "istio: {enabled: false, mtls: strict}\n"), "mesh", "istio"), "version:", "what it lacks is suggested")
	assert.Contains(t, answer(t, editing(t, "istio: {enabled: false}\n"), "mesh", "istio"), "gateway:")
}

func TestCommentsStayWithTheirListItems(t *testing.T) {
	const head = "istio:\n  revisions: [{version: 1.29.6}]\n  inject:\n"
	const shop, billing, added = "    - shop # the shop\n", "    - billing # money\n", "    - new\n"
	for typed, want := range map[string]string{
		"new,shop,billing": shop + billing + added,
		"billing,new":      billing + added,
		"billing,shop":     shop + billing,
		"new":              added,
	} {
		assert.Equal(t, opstest.Header+head+want, answer(t, editing(t, head+shop+billing), "istio.inject", typed), typed)
	}
}
