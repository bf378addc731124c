// Package releases installs any other chart, or plain YAML, with the same values, patches and safety as the rest.
package releases

import (
	"context"
	"strconv"

	"meshup/engine/component"
	"meshup/presets/spec"
)

// Definition registers the `releases` list.
var Definition = spec.Definition{
	Key: "releases", Title: "Other charts", Summary: "Any other Helm chart, or plain YAML, installed in order with the rest.",
	New:    func() spec.Preset { return &Settings{} },
	Import: importRest,
	Describe: func(s *spec.Survey) (names []string) {
		for _, index := range s.Doc.Keys([]string{"releases"}) {
			names = append(names, s.Text("releases."+index+".name"))
		}
		return names
	},
}

// Settings is the list.
type Settings []Release

// Release is one chart, or one set of manifests, of the user's choosing.
type Release struct {
	Name       string `yaml:"name" doc:"The component's name, and by default the release's and its namespace's."`
	spec.Chart `yaml:",inline"`
	Manifests  []string `yaml:"manifests,omitempty" doc:"In place of a chart: files of Kubernetes objects, or folders of them, relative to this file."`
	Needs      []string `yaml:"needs,omitempty" doc:"What must be ready first: other releases, components, or a whole block such as istio or certManager."`
}

// On implements spec.Preset.
func (s *Settings) On() bool { return true }

// Offer implements spec.Preset.
func (s *Settings) Offer(_ context.Context, env *spec.Env) {
	for i, release := range *s {
		path := strconv.Itoa(i)
		env.CheckName(path+".name", release.Name)
		if release.Name == "" {
			env.Refuse(path, "has no name", "add `name`")
		}
		if len(release.Manifests) > 0 {
			refuseChartKeys(env, path)
		} else if release.Chart.Chart == "" {
			env.Refuse(path, "names no chart", "add `chart`, with `repo` unless it is a local path; or add `manifests`")
		}
	}
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	var components []component.Component
	for i, release := range *s {
		if !release.On() {
			continue
		}
		path := strconv.Itoa(i)
		placed := env.Place(ctx, spec.Release{
			Name: release.Name, Namespace: release.Name, Blocks: []spec.Block{{Path: path, Chart: &release.Chart}},
		})
		c := env.Component(placed, nil, release.Needs...)
		if len(release.Manifests) > 0 {
			objects := readManifests(env, path+".manifests", release.Manifests, placed.Namespace)
			c.Release = &component.Release{Name: placed.ReleaseName, Namespace: placed.Namespace, Objects: objects, Rewindable: true}
		}
		components = append(components, c)
	}
	return components
}
