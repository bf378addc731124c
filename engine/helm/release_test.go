package helm

import (
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
)

func TestARevisionStoredWithAnUnreadableBlockOpens(t *testing.T) {
	stored := NewRelease(Content{Name: "tabs"}).With(Deployed, "Install complete")
	stored.stored.Manifest = "---\napiVersion: v1\nargs:\n- |-\n  \ta\n  b\ndata:\n  v: |\n    \tfoo\n    bar\nkind: ConfigMap\nmetadata:\n  name: c\n"

	objects, err := stored.Objects()
	require.NoError(t, err)
	require.Equal(t, "\tfoo\nbar\n", object.Text(objects[0].Object, "data", "v"))
	require.Equal(t, []any{"\ta\nb"}, objects[0].Object["args"])
}
