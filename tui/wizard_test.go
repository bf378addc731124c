package tui

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
	"meshup/tui/screen/wizard"
)

// silentCluster returns a session whose cluster takes connections and never answers.
func silentCluster(t *testing.T) *ops.Session {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dir := t.TempDir()
	kubeconfig := opstest.Write(t, dir, "kubeconfig", `
current-context: silent
clusters: [{name: silent, cluster: {server: "https://`+listener.Addr().String()+`"}}]
contexts: [{name: silent, context: {cluster: silent}}]
`)
	return ops.New(ops.Options{
		File: filepath.Join(dir, ops.DefaultFile), Connection: kube.Connection{Kubeconfig: kubeconfig}, Mirror: t.TempDir(), CacheDir: t.TempDir(),
	})
}

func TestNoKeyWaitsForTheCluster(t *testing.T) {
	term := open(t, silentCluster(t), Start{})
	term.press()
	for _, text := range []string{"Looking at silent", "step 1 of 8", "Your stack"} {
		assert.Contains(t, term.firstFrame(), text)
	}
	term.resize()
	term.press(slices.Repeat([]string{"enter"}, 40)...)
	term.see("Reading the cluster")
	term.press("a")
	term.see("Still planning")
	assert.NotContains(t, term.everShown(), "Plan:")
	term.press("ctrl+c")
	assert.Equal(t, Exit{Interrupted: true}, term.exit())
}

func TestEveryStarterIsDescribedInFull(t *testing.T) {
	term := open(t, silentCluster(t), Start{})
	for _, starter := range config.Starters() {
		term.press("down")
		term.see(starter.Summary[:40])
	}
}

func TestAnswersSurviveGoingBack(t *testing.T) {
	session := silentCluster(t)
	term := open(t, session, Start{Screen: Wizard, SaveOnly: true})
	term.press("4", "down", "space", "enter", "shop,quay", "enter")
	term.model.Send(tea.WindowSizeMsg{Width: 200, Height: 50})
	term.press("esc", "esc", "esc", "esc")
	term.see("step 1 of 7")
	term.press(":", "features", "enter")
	term.see("[ ] Ingress gateway")
	term.press("ctrl+c")
	term.see("Discard your changes?")
	term.press("esc", "ctrl+s")

	assert.Equal(t, Exit{Saved: session.File}, term.exit())
	saved, err := os.ReadFile(session.File)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)shop.*quay`, string(saved))
	assert.NotContains(t, string(saved), "gateway")
}

func TestAFailingClusterLeavesTheWizardUsable(t *testing.T) {
	session := silentCluster(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	session.Connection.Server = "https://" + listener.Addr().String()
	term := open(t, session, Start{})
	term.see("cannot be reached", "next:", "Start from")
	term.press("ctrl+s")
	term.see("No plan could be made", "next:")
	term.press("S")
	assert.Equal(t, Exit{Saved: session.File}, term.exit())
}

func TestPlainQuestions(t *testing.T) {
	user := opstest.NewUser(t, sandboxtest.Shared(t))
	var out bytes.Buffer
	_, err := wizard.AskPlainly(t.Context(), user.Session(), strings.NewReader("\n"), &out)
	require.ErrorContains(t, err, "nothing was saved")
	assert.NoFileExists(t, user.Options.File)

	// The second version on offer, and 0 to end the choice of add-ons.
	answers := "\n\n\n2\n\n\n\n\n\n0\n\n"
	exit, err := wizard.AskPlainly(t.Context(), user.Session(), strings.NewReader(answers), &out)
	require.NoError(t, err, out.String())
	assert.Equal(t, user.Options.File, exit.Saved)
	assert.Contains(t, out.String(), "3 nodes")
	assert.NotContains(t, out.String(), "\x1b")
	saved, err := os.ReadFile(user.Options.File)
	require.NoError(t, err)
	assert.Contains(t, string(saved), "1.29.6")
}
