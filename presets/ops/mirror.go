package ops

import (
	"context"
	"maps"
	"slices"

	"meshup/engine/patch"
	"meshup/engine/plan"
	"meshup/engine/source"
	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
	"meshup/presets/config"
	"meshup/presets/mesh/istio"
	"meshup/presets/ops/change"
)

// Mirrored is what a mirror was given.
type Mirrored struct {
	Charts    []MirroredChart `json:"charts"`
	Manifests []string        `json:"manifests,omitempty"`
	// Images are not saved: they go from registry to registry.
	Images []Image `json:"images,omitempty"`
}

// MirroredChart is one chart in a mirror.
type MirroredChart struct {
	Repo    string `json:"repo"`
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Image is a container image, and where the config's imageRegistry expects it.
type Image struct {
	From string `json:"from"`
	To   string `json:"to,omitempty"`
}

// Mirror saves in dir every chart and manifest that a config needs: on an empty cluster, and to promote or roll back its revisions.
func (s *Session) Mirror(ctx context.Context, cfg *config.Config, kubeVersion, dir string) (*Mirrored, error) {
	key := yamldoc.P("imageRegistry")
	registry, _ := cfg.Doc.Text(key)
	upstream, err := cfg.Doc.Delete(key)
	if err != nil {
		return nil, err
	}
	promotions, err := istio.Promotions(upstream)
	if err != nil {
		return nil, err
	}

	mirrored := &Mirrored{}
	for _, doc := range append([]*yamldoc.Doc{upstream}, promotions...) {
		rendered, err := s.Render(ctx, cfg.With(doc), kubeVersion)
		if err != nil {
			return nil, err
		}
		mirrored.addPlan(rendered, registry)
	}
	return mirrored, s.saveMirror(ctx, mirrored, dir)
}

func (m *Mirrored) addPlan(rendered *plan.Plan, registry string) {
	for _, step := range rendered.Steps {
		if release := step.Release; release != nil && release.Chart.Name != "" {
			m.add(MirroredChart{release.Chart.Repo, release.Chart.Name, step.Version})
		}
		for _, url := range step.Manifests {
			if !slices.Contains(m.Manifests, url) {
				m.Manifests = append(m.Manifests, url)
			}
		}
	}
	for _, name := range rendered.Images() {
		image := Image{From: rendered.Masker.Safe(name)}
		if registry != "" {
			image.To = rendered.Masker.Safe(patch.Image(name, registry))
		}
		if !slices.Contains(m.Images, image) {
			m.Images = append(m.Images, image)
		}
	}
}

// MirrorCatalogue saves in dir every tested version of every chart and manifest.
func (s *Session) MirrorCatalogue(ctx context.Context, dir string) (*Mirrored, error) {
	mirrored := &Mirrored{}
	for _, key := range slices.Sorted(maps.Keys(catalogue.All())) {
		listing := catalogue.All()[key]
		for _, version := range listing.Tested {
			if listing.Manifest != "" {
				mirrored.Manifests = append(mirrored.Manifests, listing.ManifestURL(version))
			} else {
				mirrored.add(MirroredChart{listing.Repo, listing.Chart, version})
			}
		}
	}
	return mirrored, s.saveMirror(ctx, mirrored, dir)
}

func (m *Mirrored) add(chart MirroredChart) {
	if !slices.Contains(m.Charts, chart) {
		m.Charts = append(m.Charts, chart)
	}
}

func (s *Session) saveMirror(ctx context.Context, mirrored *Mirrored, dir string) error {
	var charts []source.Ref
	for _, chart := range mirrored.Charts {
		charts = append(charts, source.Ref{Repo: chart.Repo, Name: chart.Name, Version: chart.Version})
	}
	files := slices.Clone(mirrored.Manifests)
	for _, url := range mirrored.Manifests {
		listed, err := s.driver.Source.Manifest(ctx, url)
		if err != nil {
			return change.Clean(ctx, err)
		}
		for _, file := range listed {
			files = append(files, file.URL)
		}
	}
	if err := s.driver.Source.SaveMirror(ctx, dir, charts, slices.Compact(slices.Sorted(slices.Values(files)))); err != nil {
		return change.Clean(ctx, err)
	}
	return nil
}
