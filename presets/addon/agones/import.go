package agones

import (
	"context"

	"meshup/presets/spec"
)

// importRelease leaves the certificates to the chart where they were its own: the allocator's clients hold them.
func importRelease(_ context.Context, i *spec.Import) {
	f := i.TakeAddon(name, name)
	if f == nil {
		return
	}
	f.Pin("agones.controller.generateTLS", true)
	f.Pin("agones.allocator.generateTLS", true)
	i.SetFrom("gameServerNamespaces", f, "gameservers.namespaces")
	i.SetFrom("minPort", f, "gameservers.minPort")
	i.SetFrom("maxPort", f, "gameservers.maxPort")
	i.SetFrom("cleanupOnDelete", f, "agones.crds.cleanupOnDelete")
}
