package ops

import (
	"context"

	"meshup/engine/kube"
	"meshup/presets/ops/change"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
)

// Monitor connects, and returns a monitor that lives until ctx ends. Of the
// config file it reads only the context, so its other keys may be wrong, or the file absent.
func (s *Session) Monitor(ctx context.Context) (*monitor.Monitor, Cluster, error) {
	pin, err := s.fileForContext()
	if err != nil {
		return nil, Cluster{}, err
	}
	conn, err := s.connection(pin)
	if err != nil {
		return nil, Cluster{}, err
	}
	world := spec.World{}
	if world.Cluster, err = kube.Connect(ctx, conn); err == nil {
		world.Facts, err = world.Cluster.Facts(ctx)
	}
	if err != nil {
		return nil, Cluster{}, change.Clean(ctx, err)
	}
	return monitor.New(ctx, world.Cluster), change.Describe(world), nil
}
