package ops

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"

	"meshup/engine/impact"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

// Repair returns the intent to apply again the config that was last applied. Edits of the user's file stay out of it.
func (s *Session) Repair(ctx context.Context) (Intent, error) {
	file, applied, err := s.lastApplied(ctx)
	if err == nil && file != nil {
		applied, err = applied.Beside(file, nil)
	}
	if err != nil {
		return Intent{}, change.Clean(ctx, err)
	}
	return Intent{Command: spec.Apply, Config: applied, Repairs: true}, nil
}

// lastApplied returns the user's file, or nil, and the cluster's copy of the config.
func (s *Session) lastApplied(ctx context.Context) (file, applied *config.Config, err error) {
	file, world, err := s.connectByFile(ctx)
	if err != nil {
		return nil, nil, err
	}
	stored, err := record.ReadConfig(ctx, world.Cluster)
	if err != nil {
		return nil, nil, err
	}
	if stored == nil {
		return nil, nil, problem.Problem{
			Object: "cluster " + world.Cluster.Context, Cause: "holds no meshup config", Next: "run `meshup import`, and then `meshup apply`",
		}
	}
	applied, err = config.FromRecord(stored)
	return file, applied, err
}

// Rollout returns the `rollout` block that a restart would go by: the file's or, with no file, the cluster's copy's.
func (s *Session) Rollout(ctx context.Context) (spec.Rollout, error) {
	cfg, err := s.fileFor(Intent{})
	if cfg == nil && err == nil {
		_, cfg, err = s.lastApplied(ctx)
	}
	if err != nil {
		return spec.Rollout{}, change.Clean(ctx, err)
	}
	rollout, problems := cfg.Rollout()
	return rollout, problems.Err()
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

// OtherContexts lists the kubeconfig's contexts that On can take. It reads only local files.
func (s *Session) OtherContexts() (others []string) {
	if s.Connection.Server != "" || s.Connection.Token != "" { // these flags are for one cluster
		return nil
	}
	all, _, _ := s.Connection.Contexts() // connecting reports a bad kubeconfig
	current := s.ContextName()
	for _, name := range all {
		if name != current {
			others = append(others, name)
		}
	}
	return others
}

var notInFileNames = regexp.MustCompile(`[^\w.-]+`)

// On returns a session for another context. A config file that is pinned to a different one does not come along:
// the new session's file is meshup-CONTEXT.yaml, beside it.
func (s *Session) On(kubeContext string) *Session {
	options := s.Options
	options.Connection.Context = kubeContext
	other := New(options)
	file, _ := config.Load(s.File) // connecting reports a bad file
	if _, err := other.connection(file); err != nil {
		other.File = filepath.Join(filepath.Dir(s.File), "meshup-"+notInFileNames.ReplaceAllString(kubeContext, "-")+".yaml")
		other.FileRequired = false
	}
	return other
}
