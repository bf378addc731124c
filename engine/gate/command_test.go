package gate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/text"
)

func TestCheckFindsTheProgramWhereRunDoes(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "smoke.sh"), []byte("#!/bin/sh\n"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plain.sh"), []byte("#!/bin/sh\n"), 0o600))
	t.Chdir(dir)

	for _, folder := range []string{dir, ".", ""} {
		for program, runs := range map[string]bool{
			"./smoke.sh": true, filepath.Join(dir, "smoke.sh"): true, "true": true,
			"smoke.sh": false, "./smoek.sh": false, "./plain.sh": false, "./smoke.sh --quick": false,
		} {
			command := Command{Args: []string{program}, Dir: folder}
			assert.Equal(t, runs, command.Check() == nil, "%s in %q", program, folder)
			assert.Equal(t, runs, command.Run(t.Context(), nil, &text.Masker{}) == nil, "%s in %q", program, folder)
		}
	}
}
