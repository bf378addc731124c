package ops

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/impact"
	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/presets"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/ops/interview"
)

// Interview begins the wizard's questions, on base if it is given, else on the
// config file if there is one. It reads only local files.
func (s *Session) Interview(base *config.Config) (*interview.Interview, error) {
	contexts, current, err := s.Connection.Contexts()
	if err != nil {
		return nil, err
	}
	if s.Connection.Context != "" && slices.Contains(contexts, current) {
		contexts = []string{current}
	}
	if s.Connection.Server != "" {
		contexts = nil
	}

	if base == nil {
		if base, err = s.LoadIfPresent(); err != nil {
			return nil, err
		}
	}
	if base == nil {
		return interview.New(config.Blank(s.File), false, contexts, current), nil
	}
	return interview.New(base, true, contexts, current), nil
}

// Look is a first look at a cluster.
type Look struct {
	Cluster Cluster
	Facts   kube.Facts
	Serves  func(group, kind string) bool
	// Managed is true when meshup has installed something there.
	Managed bool
	// Mesh names the mesh that runs there, whoever installed it, or is "".
	Mesh string
}

// Tell gives an interview what the look has found.
func (l *Look) Tell(questions *interview.Interview) {
	questions.Learn(l.Facts, l.Serves, l.Managed || l.Mesh != "")
}

// Look connects to a kubeconfig context, or with "" to the one that the flags and the config file name.
func (s *Session) Look(ctx context.Context, kubeContext string) (*Look, error) {
	world, err := s.connectTo(ctx, kubeContext)
	if err != nil {
		return nil, err
	}
	look := &Look{Cluster: change.Describe(world), Facts: world.Facts, Serves: world.Serves, Managed: len(world.Inventory.Installed()) > 0}
	for _, definition := range presets.All {
		if definition.Mesh != nil {
			// Without the right to list, the wizard is still of use.
			if found, _ := world.Cluster.List(ctx, "apps/v1", "Deployment", "", definition.Mesh.Selector()); len(found) > 0 {
				look.Mesh = definition.Title
			}
		}
	}
	return look, nil
}

// Free is what the nodes of a kubeconfig context can still hold. kubeContext is as for Look.
func (s *Session) Free(ctx context.Context, kubeContext string) (impact.Cost, error) {
	world, err := s.connectTo(ctx, kubeContext)
	if err != nil {
		return impact.Cost{}, change.Clean(ctx, err)
	}
	if len(world.Facts.Nodes) == 0 {
		return impact.Cost{}, errors.New("no node could be listed")
	}
	return impact.Free(ctx, world.Cluster, world.Facts.Nodes)
}

// validatePatience is how long Validate waits for the cluster. The user has asked to quit by then.
const validatePatience = 3 * time.Second

// Validate reports what is wrong with the config file, as far as that shows without its charts.
func (s *Session) Validate(ctx context.Context) error {
	cfg, err := s.Load()
	if err != nil {
		return change.Clean(ctx, err)
	}
	faults := cfg.Build(ctx, emptyCluster(semver.MustParse(DefaultKubeVersion))).Problems.Errors()
	if len(faults) == 0 {
		return nil
	}

	// The cluster may have what the file lacks, such as cert-manager.
	asking, cancel := context.WithTimeout(ctx, validatePatience)
	defer cancel()
	world, err := s.connect(asking, cfg)
	if err == nil && cfg.Build(asking, world).Problems.Err() == nil {
		return nil
	}
	return change.Clean(ctx, faults)
}

// Init writes a starter config, and refuses to replace a file.
func (s *Session) Init(starter string) error {
	cfg, err := config.FromStarter(starter, s.File)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(s.File); err == nil {
		return problem.Problem{
			Object: s.File,
			Cause:  "already exists",
			Next:   "move it away, name another with -f, or run `meshup init` on a terminal to edit it",
		}
	}
	return cfg.Save()
}
