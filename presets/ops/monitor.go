package ops

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"meshup/engine/kube"
	"meshup/engine/text"
	"meshup/engine/versions"
	"meshup/presets/config"
	"meshup/presets/mesh/istio"
	"meshup/presets/ops/change"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
)

// Monitor connects, and returns a monitor that lives until ctx ends. Of the
// config file it reads only the context, so its other keys may be wrong, or the file absent.
func (s *Session) Monitor(ctx context.Context) (*monitor.Monitor, Cluster, error) {
	pin, err := config.Load(s.File)
	mayNameContext := !errors.Is(err, fs.ErrNotExist) && s.Connection.Context == ""
	if err != nil && (s.FileRequired || mayNameContext) {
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

// ContextName is the kubeconfig context that an operation would use now, or "". It reads only local files.
func (s *Session) ContextName() string {
	pin, _ := config.Load(s.File) // whatever is wrong here, connecting says
	conn, _ := s.connection(pin)
	_, name, _ := conn.Contexts()
	return text.Line(name)
}

// CanaryVersions lists the upgrades from a stable version, newest first. listed is from MeshVersions, or nil until that has answered.
func CanaryVersions(stable string, cluster Cluster, listed map[string][]string) []spec.Option {
	survey := spec.Survey{Facts: kube.Facts{Version: cluster.Kubernetes}, Versions: listed}
	return slices.DeleteFunc(survey.VersionOptions(istio.Definition.Mesh.Listing(), ""), func(o spec.Option) bool { return versions.AtLeast(stable, o.Value) })
}
