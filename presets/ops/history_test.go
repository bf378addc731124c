package ops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/presets/spec"
)

func TestAnUndoTakesAnUninstallForAChangeButNotARestart(t *testing.T) {
	t.Parallel()
	stored := &record.Config{Text: "apiVersion: meshup/v1"}
	since, err := runsSince([]record.Run{
		{ID: 1, Kind: string(spec.Apply), After: stored},
		{ID: 2, Kind: string(spec.Uninstall), Before: stored, After: stored},
		{ID: 3, Kind: string(spec.Restart), Before: stored, After: stored},
	}, 0)
	require.NoError(t, err)
	assert.Equal(t, 2, since[0].ID)
}
