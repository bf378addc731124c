package source

import (
	"context"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"meshup/engine/problem"
)

// Download is a file and its address.
type Download struct {
	URL  string
	Data []byte
}

const kustomization = "kustomization.yaml"

// Manifest returns the file at url or, for a kustomization.yaml, the files that it lists as resources.
func (s *Source) Manifest(ctx context.Context, url string) ([]Download, error) {
	data, err := s.File(ctx, url)
	if err != nil || path.Base(url) != kustomization {
		return []Download{{url, data}}, err
	}
	var listing struct {
		Resources []string `json:"resources"`
	}
	if err := yaml.Unmarshal(data, &listing); err != nil || len(listing.Resources) == 0 {
		return nil, problem.Problem{Object: url, Cause: "lists no resources", Next: "check the mirror, or the version that leads to this address"}
	}

	files := make([]Download, len(listing.Resources))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range listing.Resources {
		files[i].URL = strings.TrimSuffix(url, kustomization) + path.Clean(name)
		group.Go(func() (err error) {
			files[i].Data, err = s.File(ctx, files[i].URL)
			return err
		})
	}
	return files, group.Wait()
}
