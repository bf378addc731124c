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
	for _, key := range [][2]string{
		{"gameServerNamespaces", "gameservers.namespaces"}, {"minPort", "gameservers.minPort"}, {"maxPort", "gameservers.maxPort"},
		{"cleanupOnDelete", "agones.crds.cleanupOnDelete"},
	} {
		if f.Get(key[1]) != nil {
			i.Set(key[0], f.Lift(key[1]))
		}
	}
}
