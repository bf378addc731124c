package ops

import (
	"context"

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
