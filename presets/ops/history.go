package ops

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/spec"
)

// PastRun is one line of the history. Its text is clean, and holds no secret.
type PastRun struct {
	ID      int            `json:"id"`
	Who     string         `json:"who"`
	Started time.Time      `json:"started"`
	Command string         `json:"command"`
	Outcome record.Outcome `json:"outcome"`
	// Diff is how the run changed the config and the files that it names.
	Diff string `json:"diff,omitempty"`
}

// Changed counts the lines of the diff, as in "+2 -1". It is "-" for a run that left the config as it was.
func (r PastRun) Changed() string {
	added := strings.Count(r.Diff, "\n+") - strings.Count(r.Diff, "\n+++ ")
	removed := strings.Count(r.Diff, "\n-") - strings.Count(r.Diff, "\n--- ")
	if r.Diff == "" {
		return "-"
	}
	return fmt.Sprintf("+%d -%d", added, removed)
}

// History returns the last runs that wrote to the cluster, newest first.
func (s *Session) History(ctx context.Context) ([]PastRun, error) {
	_, _, runs, err := s.readHistory(ctx)
	if err != nil {
		return nil, change.Clean(ctx, err)
	}
	past := []PastRun{}
	for _, run := range slices.Backward(runs) {
		past = append(past, PastRun{
			ID: run.ID, Who: text.Line(run.Who), Started: run.Started, Command: text.Line(run.Command),
			Outcome: record.Outcome(text.Line(string(run.Outcome))), Diff: config.Diff(run.Before, run.After),
		})
	}
	return past, nil
}

// readHistory also returns the user's file, of which it needs only the context, or nil.
func (s *Session) readHistory(ctx context.Context) (*config.Config, spec.World, []record.Run, error) {
	file, world, err := s.connectByFile(ctx)
	if err != nil {
		return nil, world, nil, err
	}
	runs, err := record.ReadRuns(ctx, world.Cluster)
	return file, world, runs, err
}

// Undo returns the intent that goes back to the config from before a run or, for 0, before the last run that changed it.
func (s *Session) Undo(ctx context.Context, id int, flags Flags) (Intent, error) {
	intent, err := s.undo(ctx, id, flags)
	if err != nil {
		return Intent{}, change.Clean(ctx, err)
	}
	return intent, nil
}

func (s *Session) undo(ctx context.Context, id int, flags Flags) (Intent, error) {
	file, world, runs, err := s.readHistory(ctx)
	if err != nil {
		return Intent{}, err
	}
	since, err := runsSince(runs, id)
	if err != nil {
		return Intent{}, err
	}
	earlier, err := config.FromRecord(since[0].Before)
	if err != nil {
		return Intent{}, err
	}

	flags.AllowDowngrade = true // going back is what was asked for
	undoing := &change.Undoing{Run: since[0].ID, Config: earlier}
	step, err := meshStep(ctx, world, earlier)
	if err != nil || step.Command != "" {
		step.Flags, step.Undoes = flags, undoing
		return step, err
	}

	undoing.Revisions = map[string]int{}
	for _, run := range slices.Backward(since) {
		undoing.Installed = append(undoing.Installed, run.Installed...)
		maps.Copy(undoing.Revisions, run.Revisions)
	}
	for _, name := range undoing.Installed {
		delete(undoing.Revisions, name) // a release that is installed anew counts its revisions from 1
	}
	if file != nil {
		if earlier, err = earlier.Beside(file, nil); err != nil {
			return Intent{}, err
		}
	}
	return Intent{Command: spec.Apply, Config: earlier, Flags: flags, Undoes: undoing}, nil
}

// meshStep returns the step by which the mesh's proxies get back to an earlier config. It is zero if they need not move.
func meshStep(ctx context.Context, world spec.World, earlier *config.Config) (Intent, error) {
	stored, err := record.ReadConfig(ctx, world.Cluster)
	if stored == nil {
		return Intent{}, err
	}
	current, err := config.FromRecord(stored)
	if err != nil {
		return Intent{}, err
	}
	for _, definition := range presets.All {
		inBoth := spec.IsOn(current.Doc, definition.Key) && spec.IsOn(earlier.Doc, definition.Key)
		if definition.Mesh != nil && inBoth {
			command, args, err := definition.Mesh.StepBack(current.Doc, earlier.Doc, world.Inventory)
			return Intent{Command: command, Args: args}, err
		}
	}
	return Intent{}, nil
}

// runsSince returns the run to undo, and all after it.
func runsSince(runs []record.Run, id int) ([]record.Run, error) {
	at := slices.IndexFunc(runs, func(run record.Run) bool { return run.ID == id })
	if id == 0 {
		at = lastToChangeConfig(runs)
	}

	switch {
	case at < 0 && id == 0:
		return nil, problem.Problem{Object: "undo", Cause: "no run in the history changed the config", Next: "`meshup history` lists the runs"}
	case at < 0:
		return nil, problem.Problem{Object: fmt.Sprint("run ", id), Cause: "is not in the history", Next: "`meshup history` lists the runs that are"}
	case runs[at].Before == nil:
		return nil, problem.Problem{
			Object: fmt.Sprint("run ", runs[at].ID),
			Cause:  "was the first, so there is no config to go back to",
			Next:   "`meshup uninstall` removes what it installed",
		}
	}
	return runs[at:], nil
}

// lastToChangeConfig returns an index, or -1. An uninstall counts, although it leaves the stored config as it was.
func lastToChangeConfig(runs []record.Run) int {
	for i, run := range slices.Backward(runs) {
		if spec.Command(run.Kind) == spec.Uninstall || !reflect.DeepEqual(run.Before, run.After) {
			return i
		}
	}
	return -1
}
