package ops

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/kube"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

// DefaultKubeVersion is the Kubernetes that rendering assumes. Every default chart supports it.
const DefaultKubeVersion = "1.34"

// Render plans a config for an empty cluster of the given version, without
// one. The plan's warnings are the caller's to show.
func (s *Session) Render(ctx context.Context, cfg *config.Config, kubeVersion string) (*plan.Plan, error) {
	version, err := semver.NewVersion(cmp.Or(kubeVersion, DefaultKubeVersion))
	if err != nil || !strings.Contains(version.Original(), ".") {
		return nil, problem.Problem{
			Object: "--kube-version",
			Cause:  strconv.Quote(kubeVersion) + " is not a version",
			Next:   "write it as " + DefaultKubeVersion,
		}
	}

	world := emptyCluster(version)
	built := cfg.Build(ctx, world)
	if built.Problems.Err() != nil {
		return nil, change.Clean(ctx, built.Problems)
	}
	rendered, err := s.driver.Planner(world).Plan(ctx, plan.Request{Components: built.Components})
	if err != nil {
		return nil, err
	}

	rendered.Problems = append(built.Problems, rendered.Problems...)
	if problems := rendered.AllProblems(); problems.Err() != nil {
		return nil, problems
	}
	return rendered, nil
}

func emptyCluster(version *semver.Version) spec.World {
	return spec.World{Facts: kube.Facts{Version: "v" + version.String()}, Inventory: &record.Inventory{}}
}
