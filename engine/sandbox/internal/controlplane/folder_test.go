package controlplane

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANewFolderClearsAwayOnlyThoseOfKilledSandboxes(t *testing.T) {
	parent, err := os.MkdirTemp("", "t") // t.TempDir is too long for a socket, and would be passed over
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(parent)) })
	t.Setenv("TMPDIR", parent)
	killed, unrelated := filepath.Join(parent, "meshup-sandbox-1"), filepath.Join(parent, "meshup-sandbox-notes")
	require.NoError(t, errors.Join(os.Mkdir(killed, 0o700), os.WriteFile(filepath.Join(killed, lockName), nil, 0o600), os.Mkdir(unrelated, 0o700)))

	living, removeLiving, err := newFolder()
	require.NoError(t, err)
	_, removeNext, err := newFolder()
	require.NoError(t, err)
	defer removeNext()
	assert.NoDirExists(t, killed)
	assert.DirExists(t, unrelated)
	assert.DirExists(t, living)
	removeLiving()
	assert.NoDirExists(t, living)
}
