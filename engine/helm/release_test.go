package helm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"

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

func TestTrimmingSparesTheLastGoodRevision(t *testing.T) {
	var history []Head
	for revision := range 11 {
		history = append(history, Head{Revision: revision + 1})
	}
	first := NewRelease(Content{}).Next(nil, time.Now())

	require.Equal(t, history[1:3], Excess(history, first))
	require.Equal(t, history[:2], Excess(history, nil))
	require.Empty(t, Excess(history[:9], first))
}

func TestAChartSeesTheProvidersVersionSuffix(t *testing.T) {
	chart, err := wrap(loader.LoadFiles([]*loader.BufferedFile{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: c, version: 1.0.0}")},
		{Name: "templates/NOTES.txt", Data: []byte("{{ .Capabilities.KubeVersion.GitVersion }} {{ .Capabilities.KubeVersion.Minor }}")},
	}))
	require.NoError(t, err)

	rendered, err := chart.Render(nil, Target{KubeVersion: "v1.34.3-gke.100", APIVersions: func([]object.Object) []string { return nil }})
	require.NoError(t, err)
	require.Equal(t, "v1.34.3-gke.100 34", rendered.Notes)
}
