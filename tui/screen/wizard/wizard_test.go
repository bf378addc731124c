package wizard

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/impact"
	"meshup/engine/kube"
	"meshup/presets/ops"
	"meshup/presets/ops/interview"
	"meshup/presets/ops/opstest"
	"meshup/tui/internal/screentest"
	"meshup/tui/widget/nav"
)

// asking returns a wizard whose cluster has answered. With a file, that cluster runs the file's mesh.
func asking(t *testing.T, file string) (*Screen, *[]nav.Move) {
	dir := t.TempDir()
	env, moves := screentest.Env(t)
	env.Session = ops.New(ops.Options{
		File: filepath.Join(dir, ops.DefaultFile), Connection: kube.Connection{Kubeconfig: opstest.Write(t, dir, "kubeconfig", "")},
	})
	look := &ops.Look{Cluster: screentest.Cluster, Facts: kube.Facts{Version: "v1.34.0"}, Serves: func(string, string) bool { return false }}
	if file != "" {
		opstest.Write(t, dir, ops.DefaultFile, opstest.Header+file)
		look.Managed, look.Mesh = true, "Istio"
	}
	s, err := New(env, nav.OpenWizard{})
	require.NoError(t, err)
	s.survey.look = look
	s.learn()
	screentest.Draw(s, 80, 24)
	return s, moves
}

func (s *Screen) config() string { return string(s.interview.Config().Doc.Bytes()) }

func TestFrames(t *testing.T) {
	screentest.Golden(t, func(t *testing.T, frames screentest.Frames) {
		s, _ := asking(t, "")
		screentest.Press(s, "6", "down", "space", "down", "down", "space")
		istiod := impact.Cost{Pods: 1, MilliCPU: 500, MemoryBytes: 2 << 30}
		s.price = price{config: s.config(), bill: bill{items: []item{{"istiod", istiod}, {"kiali", impact.Cost{Pods: 1}}}, total: istiod, loadBalancers: 1}}
		frames.Take(t, "addons", s)
		screentest.Press(s, "right")
		frames.Take(t, "settings", s)
	})
}

func TestKialiGoesWithIstio(t *testing.T) {
	s, _ := asking(t, "")
	screentest.Press(s, "6", "/kiali", "enter", "space")
	assert.Contains(t, s.config(), "kiali")
	screentest.Press(s, "2", "down", "enter", "6")
	assert.Contains(t, s.config(), "linkerd")
	assert.NotContains(t, s.config(), "kiali")
	assert.NotContains(t, screentest.Draw(s, 120, 36), "] Kiali")
}

func TestASettingIsFoundAndChanged(t *testing.T) {
	s, moves := asking(t, "")
	screentest.Press(s, "7", "/access", "enter", "enter")
	require.Len(t, *moves, 1)
	setting := (*moves)[0].(nav.Ask)
	setting.Key(screentest.Keys("down")[0])
	over, _ := setting.Key(screentest.Keys("enter")[0])
	assert.True(t, over)
	assert.Contains(t, s.config(), "accessLogs: json")
	assert.True(t, s.State().Unsaved)
}

func TestAnAnswerThatIsTypedIsCheckedAndItsLettersAreNoCommands(t *testing.T) {
	s, moves := asking(t, "")
	screentest.Press(s, "5", "queue_1", "enter")
	assert.Regexp(t, `(?s)queue_1.*✗`, screentest.Draw(s, 80, 24))
	screentest.Press(s, "ctrl+u", "kafka,zoo", "down")
	assert.Regexp(t, `(?s)kafka.*zoo`, s.config())
	assert.Empty(t, *moves)
}

func TestAnotherVersionOfALiveMeshLeadsToTheCanary(t *testing.T) {
	s, moves := asking(t, "istio: {revisions: [{version: 1.29.6}]}\n")
	screentest.Press(s, "2", "up", "enter")
	require.Len(t, *moves, 1)
	(*moves)[0].(nav.Ask).Key(screentest.Keys("y")[0])
	assert.Equal(t, nav.OpenCanary{Version: "1.30.3"}, (*moves)[1])
	assert.NotContains(t, s.config(), "1.30.3")
}

func TestTheFilesOwnVersionIsNoUpgrade(t *testing.T) {
	s, moves := asking(t, "istio: {revisions: [{version: 1.29.6}]}\n")
	screentest.Press(s, "2", "down", "space", "up", "space")
	assert.Empty(t, *moves)
	assert.Contains(t, s.config(), "1.29.6")
}

func TestTheCanaryIsNotOfferedForAnotherCluster(t *testing.T) {
	s, moves := asking(t, "context: here\nistio: {revisions: [{version: 1.29.6}]}\n")
	const kubeconfig = "contexts: [{name: here, context: {}}, {name: there, context: {}}]\ncurrent-context: here\n"
	s.env.Session.Connection.Kubeconfig = opstest.Write(t, t.TempDir(), "kubeconfig", kubeconfig)
	s.startFrom(nil)
	require.NoError(t, s.interview.Answer(interview.ContextKey, "there"))
	s.survey.context = "there"

	screentest.Press(s, "3", "up", "enter")
	assert.Empty(t, *moves, "the canary screen would open on the context that the file names now")
	assert.Contains(t, screentest.Draw(s, 120, 36), "meshup canary")
	assert.NotContains(t, s.config(), "1.30.3")
}

func TestEnterAloneGetsThroughThePlainQuestions(t *testing.T) {
	for _, enter := range []string{"\n", "\r\n"} {
		s, _ := asking(t, "istio: {revisions: [{version: 1.29.6}]}\naddons: {jaeger: {}}\n")
		questions, err := s.env.Session.Interview(nil)
		require.NoError(t, err)

		var out strings.Builder
		in := &lineReader{from: strings.NewReader(strings.Repeat(enter, len(questions.Questions())))}
		require.NoError(t, askAll(t.Context(), s.env.Session, questions, in, &out))
		assert.Equal(t, s.config(), string(questions.Config().Doc.Bytes()))
	}
}
