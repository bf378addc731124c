package ops

import (
	"context"
	"slices"

	"meshup/presets/catalogue"
	"meshup/presets/mesh/istio"
	"meshup/presets/ops/change"
)

// These list names for a shell to complete. Whatever goes wrong, they list nothing.

// ComponentNames lists what Uninstall takes.
func (s *Session) ComponentNames(ctx context.Context) []string {
	_, world, err := s.connectByFile(ctx)
	if err != nil {
		return nil
	}
	return change.Removable(world.Inventory.Installed())
}

// NamespaceNames lists the cluster's namespaces.
func (s *Session) NamespaceNames(ctx context.Context) (names []string) {
	_, world, err := s.connectByFile(ctx)
	if err != nil {
		return nil
	}
	found, _ := world.Cluster.List(ctx, "v1", "Namespace", "", "")
	for _, namespace := range found {
		names = append(names, namespace.GetName())
	}
	return names
}

// IstioVersions lists Istio's versions, newest first: the repository's, else the tested ones.
func (s *Session) IstioVersions(ctx context.Context) []string {
	listing := istio.Definition.Mesh.Listing()
	if listed := s.Versions(ctx, listing)[listing]; len(listed) > 0 {
		return listed
	}
	return slices.Clone(catalogue.All()[listing].Tested)
}
