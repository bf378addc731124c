package helm

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
)

// releaseKey is where a revision's Secret holds its content.
const releaseKey = "release"

// encode writes a revision in Helm's format: JSON, gzipped, in base64. Helm's driver always squeezes hardest,
// which takes ten times as long. That is left for a revision that would not fit otherwise.
func encode(revision *release.Release) (encoded []byte, err error) {
	content, err := json.Marshal(revision)
	if err != nil {
		return nil, err
	}
	for _, level := range []int{gzip.DefaultCompression, gzip.BestCompression} {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, level) // the level is valid, and a buffer takes every write
		_, _ = writer.Write(content)
		_ = writer.Close()

		encoded = base64.StdEncoding.AppendEncode(nil, packed.Bytes())
		if len(encoded) <= corev1.MaxSecretSize {
			break
		}
	}
	return encoded, nil
}

// decode reads what encode or Helm 3 and later wrote. Helm's own driver is slower, and panics on a damaged record.
func decode(encoded []byte) (*release.Release, error) {
	packed, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}

	revision := &release.Release{}
	if err := jsonv2.UnmarshalRead(unpacker, revision); err != nil { // three times as fast as encoding/json on these megabytes
		return nil, err
	}
	if revision.Info == nil || revision.Chart == nil || revision.Chart.Metadata == nil {
		return nil, errors.New("it is incomplete")
	}
	return revision, nil
}

// heading is what Helm's driver needs of a revision to name and label its Secret.
func heading(revision *release.Release) *release.Release {
	return &release.Release{
		Name: revision.Name, Namespace: revision.Namespace, Version: revision.Version, Info: revision.Info, Labels: revision.Labels,
	}
}
