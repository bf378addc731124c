package releases

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// importRest takes, as plain charts, the releases of the catalogue's that fit no preset's block.
func importRest(_ context.Context, i *spec.Import) {
	for _, key := range slices.Sorted(maps.Keys(catalogue.All())) {
		listing := catalogue.All()[key]
		for _, f := range i.Releases(key) {
			entry := Release{Name: f.Name(), Chart: spec.Chart{Repo: listing.Repo, Chart: listing.Chart}}
			if !strings.HasPrefix(entry.Name, f.Namespace()) {
				entry.Name = f.Namespace() + "-" + entry.Name
			}
			for _, mesh := range []string{spec.Istio, spec.Linkerd} {
				if strings.HasPrefix(key, mesh) && i.Doc.Has([]string{mesh}) {
					entry.Needs = []string{mesh}
				}
			}
			path := strconv.Itoa(len(i.Doc.Keys(i.Path(""))))
			i.Set(path, entry)
			i.Take(path, f, spec.Release{Namespace: entry.Name, ReleaseName: entry.Name})
		}
	}
}
