package yamldoc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUnsavedEditMovesNoLine(t *testing.T) {
	saved, err := Parse("meshup.yaml", []byte("revisions:\n  - version: a\nkiali: {}\n"))
	require.NoError(t, err)
	edited, err := saved.Set(P("revisions.1"), map[string]string{"version": "b", "role": "canary"})
	require.NoError(t, err)
	require.Equal(t, 5, edited.At(P("kiali")).Line)

	unsaved := edited.Unsaved(saved)
	assert.Equal(t, 3, unsaved.At(P("kiali")).Line)
	assert.Equal(t, 1, unsaved.At(P("revisions.1.version")).Line, "what is new is at its nearest ancestor")
	assert.Equal(t, edited.Bytes(), unsaved.Bytes())
}
