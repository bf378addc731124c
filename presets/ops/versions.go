package ops

import (
	"context"
	"slices"
	"sync"

	"meshup/engine/kube"
	"meshup/engine/versions"
	"meshup/presets"
	"meshup/presets/catalogue"
	"meshup/presets/mesh/istio"
	"meshup/presets/spec"
)

// Versions asks the repositories which versions they have, by catalogue key. A
// repository that does not answer is left out, and the tested versions stand in for it.
func (s *Session) Versions(ctx context.Context, listings ...string) map[string][]string {
	var mu sync.Mutex
	var all sync.WaitGroup
	byKey := map[string][]string{}
	for _, key := range listings {
		all.Go(func() {
			listing := catalogue.All()[key]
			if listed, err := s.driver.Source.Versions(ctx, listing.Repo, listing.Chart); err == nil {
				mu.Lock()
				defer mu.Unlock()
				byKey[key] = listed
			}
		})
	}
	all.Wait()
	return byKey
}

// MeshVersions lists the meshes' versions for Interview.LearnVersions.
func (s *Session) MeshVersions(ctx context.Context) map[string][]string {
	var listings []string
	for _, definition := range presets.All {
		if definition.Mesh != nil {
			listings = append(listings, definition.Mesh.Listing())
		}
	}
	return s.Versions(ctx, listings...)
}

// CanaryVersions lists the upgrades from a stable version, newest first. listed is from MeshVersions, or nil until that has answered.
func CanaryVersions(stable string, cluster Cluster, listed map[string][]string) []spec.Option {
	survey := spec.Survey{Facts: kube.Facts{Version: cluster.Kubernetes}, Versions: listed}
	return slices.DeleteFunc(survey.VersionOptions(istio.Definition.Mesh.Listing(), ""), func(o spec.Option) bool { return versions.AtLeast(stable, o.Value) })
}
