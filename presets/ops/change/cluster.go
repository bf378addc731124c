package change

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets/spec"
)

// Cluster is what a header shows.
type Cluster struct {
	Context string `json:"context"`
	// Kubernetes is the version as people say it, such as 1.34.
	Kubernetes string `json:"kubernetes"`
	// Nodes is 0 when they cannot be listed.
	Nodes    int    `json:"nodes,omitempty"`
	Platform string `json:"platform,omitempty"`
}

// Describe returns a cluster's header.
func Describe(world spec.World) Cluster {
	return Cluster{
		Context: text.Line(world.Cluster.Context), Kubernetes: text.Line(world.Facts.Minor()),
		Nodes: len(world.Facts.Nodes), Platform: world.Facts.Platform,
	}
}

// ReadWorld reads what every operation needs to know of a cluster.
func ReadWorld(ctx context.Context, cluster *kube.Cluster) (spec.World, error) {
	world := spec.World{Cluster: cluster, Store: helm.NewStore(cluster)}
	var group errgroup.Group
	group.Go(func() (err error) {
		world.Facts, err = cluster.Facts(ctx)
		return err
	})
	group.Go(func() (err error) {
		world.Inventory, err = record.ReadInventory(ctx, cluster)
		return err
	})
	err := group.Wait()
	return world, err
}

// state is the cluster, and meshup's records in it, at the moment that a phase is planned.
type state struct {
	spec.World
	// stored is the config that was last applied, or nil.
	stored *record.Config
}

func readState(ctx context.Context, cluster *kube.Cluster) (now state, err error) {
	var group errgroup.Group
	group.Go(func() (err error) {
		now.World, err = ReadWorld(ctx, cluster)
		return err
	})
	group.Go(func() (err error) {
		now.stored, err = record.ReadConfig(ctx, cluster)
		return err
	})
	err = group.Wait()
	return now, err
}

// Look calls look until the watches have delivered all that it reads. It fails if the user may not watch some of that.
func Look(ctx context.Context, from spec.Live, look func(*spec.Live)) error {
	return from.Hub.Until(ctx, func() (bool, time.Duration, error) {
		live := from
		look(&live)
		forbidden, silentSince := live.Hub.Gaps()
		longSilent := !silentSince.IsZero() && time.Since(silentSince) > kube.RetryBound

		switch {
		case live.Behind && longSilent:
			return false, 0, problem.Problem{
				Object: "the cluster",
				Cause:  "has stopped answering",
				Next:   "check the connection, then run the same command again",
			}
		case live.Behind:
			return false, time.Second, nil
		case live.Blind:
			return false, 0, problem.Problem{
				Object: "your rights", Cause: "you may not watch " + strings.Join(forbidden, ", ") + ", so meshup cannot tell what runs",
				Next: "ask for the rights to list and watch them",
			}
		}
		return true, 0, nil
	})
}
