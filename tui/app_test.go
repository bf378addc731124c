package tui

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestFastTypingIsSplitAndAPasteIsNoCommand(t *testing.T) {
	names := func(msg tea.KeyMsg, typing bool) (names []string) {
		for _, key := range split(msg, typing) {
			names = append(names, key.String())
		}
		return names
	}
	assert.Equal(t, []string{"j", "j", "a"}, names(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("jja")}, false))
	assert.Equal(t, []string{"esc", "q"}, names(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("q"), Alt: true}, false))
	assert.Equal(t, []string{"enter"}, names(tea.KeyMsg{Type: tea.KeyCtrlJ}, true))
	assert.Empty(t, names(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("yay"), Paste: true}, false), "a paste must not confirm")
	assert.Len(t, names(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("yay"), Paste: true}, true), 1)
}

// noquery works only while Go initialises it before Bubble Tea, which a new import in either could change.
func TestTheTerminalIsNotQueriedAtStart(t *testing.T) {
	self := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^$")
	self.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := self.CombinedOutput()
	require.NoError(t, err)
	assert.Regexp(t, `(?s)init meshup/tui/internal/noquery @.*init github.com/charmbracelet/bubbletea @`, string(trace))
	assert.NotContains(t, string(trace), "chroma/v2/lexers")
}

func TestAPinnedFileIsUsedAgainOnItsOwnContext(t *testing.T) {
	dir := t.TempDir()
	file := opstest.Write(t, dir, ops.DefaultFile, opstest.Header+"context: here\n")
	kubeconfig := opstest.Write(t, dir, "kubeconfig", "contexts: [{name: here, context: {}}, {name: there, context: {}}, {name: third, context: {}}]\n")
	a, err := newApp(t.Context(), ops.New(ops.Options{File: file, Connection: kube.Connection{Kubeconfig: kubeconfig}}), Start{Screen: Wizard}, nil)
	require.NoError(t, err)
	defer a.close()

	for _, visit := range [][2]string{{"there", "meshup-there.yaml"}, {"third", "meshup-third.yaml"}, {"here", ops.DefaultFile}} {
		a.switchContext(visit[0])
		assert.Equal(t, filepath.Join(dir, visit[1]), a.env.Session.File)
	}
}
