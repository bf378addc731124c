package ops

import (
	"context"

	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/mesh/linkerd"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

// Certificates lists the mesh's certificates: from their Secrets where the user may read those, else as the monitor knows them.
func (s *Session) Certificates(ctx context.Context) ([]spec.Certificate, error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	_, world, err := s.connectByFile(ctx)
	if err != nil {
		return nil, change.Clean(ctx, err)
	}

	certificates, err := linkerd.ReadCertificates(ctx, world.Cluster)
	if err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	var meshed, whole bool
	err = change.Look(ctx, spec.Live{Hub: watch.NewWideHub(ctx, world.Cluster), Inventory: world.Inventory}, func(live *spec.Live) {
		_, proxies := presets.Observe(live)
		meshed, whole = proxies != nil, false
		if meshed {
			live.Blind = false // what was forbidden in the search for the other mesh hides no certificate
			certificates = proxies.Certificates()
			whole = len(certificates) > 0 && !live.Blind && !live.Behind
		}
	})
	switch {
	case err != nil && !whole:
		return nil, change.Clean(ctx, err)
	case !meshed:
		return nil, change.Clean(ctx, change.NoMesh(world.Cluster.Context))
	}
	return certificates, nil
}
