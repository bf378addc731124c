package ops

import (
	"context"

	"meshup/engine/problem"
	"meshup/engine/watch"
	"meshup/presets/mesh/linkerd"
	"meshup/presets/spec"
)

// RotateWebhooks is the intent to renew the certificates of Linkerd's webhooks.
func RotateWebhooks() Intent { return Perform(linkerd.RotateWebhooks(), Flags{}) }

// RotateIssuer is the intent to renew Linkerd's issuer under the same trust anchor.
func RotateIssuer() Intent { return Perform(linkerd.RotateIssuer(), Flags{}) }

// RotateAnchor is the intent to move Linkerd to a new trust anchor.
func RotateAnchor() Intent { return Perform(linkerd.RotateAnchor(), Flags{}) }

// Certificates lists the mesh's certificates: from their Secrets where the user may read those, else as the monitor knows them.
func (s *Session) Certificates(ctx context.Context) ([]spec.Certificate, error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	world, err := s.connectTo(ctx, "")
	if err != nil {
		return nil, clean(ctx, err)
	}
	certificates, err := linkerd.ReadCertificates(ctx, world.Cluster)
	if err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	var meshed, whole bool
	err = observe(ctx, watch.NewWideHub(ctx, world.Cluster), world.Inventory, nil, func(live *spec.Live, proxies spec.Proxies) {
		if meshed, whole = proxies != nil, false; meshed {
			live.Blind = false // what was forbidden in the search for the other mesh hides no certificate
			certificates = proxies.Certificates()
			whole = len(certificates) > 0 && !live.Blind && !live.Behind
		}
	})
	if whole {
		return certificates, nil
	}
	if err == nil && !meshed {
		err = problem.Problem{Object: "cluster " + world.Cluster.Context, Cause: "runs no mesh", Next: "run `meshup` to install one"}
	}
	if err != nil {
		return nil, clean(ctx, err)
	}
	return certificates, nil
}
