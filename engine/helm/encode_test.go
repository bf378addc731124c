package helm

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
)

func TestARecordReadsAsHelmReadsIt(t *testing.T) {
	revision := release.Mock(&release.MockReleaseOptions{})
	revision.Manifest += "\n# <é> \u2028 \x00 \xff"
	revision.Config = map[string]any{"whole": 1, "large": 1e21, "none": nil, "list": []any{}, "map": map[string]any{}, "A": "a", "a": "A"}
	revision.Chart.Lock = &chart.Lock{Dependencies: []*chart.Dependency{{Name: "sub", ImportValues: []any{"data"}}}}
	revision.Chart.Files = []*chart.File{{Name: "empty", Data: []byte{}}, {Name: "none"}}

	content, err := json.Marshal(revision)
	require.NoError(t, err)
	asHelmDoes := &release.Release{}
	require.NoError(t, json.Unmarshal(content, asHelmDoes))

	encoded, err := encode(revision)
	require.NoError(t, err)
	decoded, err := decode(encoded)
	require.NoError(t, err)
	require.Equal(t, asHelmDoes, decoded)
}

func TestARecordWithAWrongChecksumIsRefused(t *testing.T) {
	encoded, err := encode(release.Mock(&release.MockReleaseOptions{}))
	require.NoError(t, err)
	packed, err := base64.StdEncoding.AppendDecode(nil, encoded)
	require.NoError(t, err)

	packed[len(packed)-8]++ // gzip ends with four bytes of checksum, and four of length
	_, err = decode(base64.StdEncoding.AppendEncode(nil, packed))
	require.ErrorContains(t, err, "invalid checksum")
}
