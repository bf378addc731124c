package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/preflight"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets"
	"meshup/presets/spec"
)

// Check is one check of a change, and how much it found.
type Check struct {
	Title            string
	Errors, Warnings int
	// Skipped says why it could not be made, if it could not.
	Skipped string
}

// runChecks fills in the change's Checks, and returns the problems of the plan as a whole.
// blocked and foreseen were found while it was being made.
func (c *Change) runChecks(ctx context.Context, now state, blocked, foreseen problem.List) problem.List {
	j, first := c.job, c.Phases[0]
	c.noteCheck("Config and charts", true, c.Plan.AllProblems())
	c.noteCheck("No other step under way", true, blocked)
	c.noteCheck("The mesh is ready for it", j.isStep(), j.procedure.Problems)

	breaks := c.checkMoves(ctx, now)

	if len(c.Restarts()) > 0 {
		foreseen = append(foreseen, j.rollout.problems...)
	}
	if j.Flags.Retire && j.procedure.From != "" {
		foreseen = append(foreseen, c.Exceptions().holdUpRetirement(j.procedure.From)...)
	}
	c.noteCheck("Workloads and proxies", j.mesh.Mesh != nil, foreseen)

	guarded := first.guard(ctx)
	c.noteCheck("Nothing needs what goes", len(first.request.Remove)+len(guarded) > 0, guarded)

	feasible := c.checkFeasible(ctx, now)
	ofFile := j.checkFile()
	staying := append(c.orphans(), c.notUndone(ctx, now)...)
	return j.accept(slices.Concat(blocked, ofFile, j.procedure.Problems, breaks, c.Plan.Problems, foreseen, guarded, feasible, staying))
}

func (c *Change) noteCheck(title string, applies bool, found problem.List) {
	if applies {
		found = c.job.accept(found).Grouped()
		c.Checks = append(c.Checks, Check{Title: title, Errors: len(found.Errors()), Warnings: len(found.Warnings())})
	}
}

// checkFeasible looks for whatever in the cluster would keep the change from working.
func (c *Change) checkFeasible(ctx context.Context, now state) (problems problem.List) {
	for _, result := range preflight.Check(ctx, now.Cluster, now.Facts, c.Plan, c.otherWrites(ctx)) {
		c.noteCheck(result.Title, true, result.Problems)
		c.Checks[len(c.Checks)-1].Skipped = result.Skipped
		problems = append(problems, result.Problems...)
	}
	return problems
}

// blockedByStep refuses everything but the step that stands, and the way back from it.
func blockedByStep(intent Intent, now state) problem.List {
	step := now.Inventory.Step
	if step == nil {
		return nil
	}
	standing := spec.Command(step.Command)
	finishesIt := intent.Command == standing
	undoesIt := intent.Command == spec.CanaryRollback && !standing.Rotates()
	if finishesIt || undoesIt {
		return nil
	}
	return underWay(now)
}

func underWay(now state) problem.List {
	step := now.Inventory.Step
	next := fmt.Sprintf("finish it with `meshup %s`", step.Resume())
	if spec.Command(step.Command).UndoneByRollback() {
		next += ", or undo it with `meshup canary rollback`"
	}
	return problem.List{{
		Object: "cluster " + now.Cluster.Context, Next: next,
		Cause: fmt.Sprintf("`%s` is under way, begun by %s at %s", step.Command, step.By, step.Started.Local().Format(time.DateTime)),
	}}
}

// guard asks each preset what forbids the removal of its components, or the change to those that stay.
func (p *Phase) guard(ctx context.Context) (problems problem.List) {
	goes := func(name string) bool {
		step := p.Plan.Step(name)
		return step != nil && step.Action == plan.Remove
	}
	changes := func(name string) bool {
		step := p.Plan.Step(name)
		return step != nil && step.Writes() && step.Action != plan.Remove
	}
	written := p.written()

	for _, definition := range presets.All {
		own := func(chosen func(name string) bool) []record.Entry {
			return slices.DeleteFunc(slices.Clone(p.from.Inventory.Components), func(e record.Entry) bool {
				return e.Owner != definition.Key || !chosen(e.Name)
			})
		}
		removal := spec.Removal{
			Cluster: p.from.Cluster, Inventory: p.from.Inventory, Going: own(goes), Changing: own(changes), Written: written,
			Goes: goes, Deletes: p.Plan.Deletes, Staying: p.request.Components, DeleteData: p.request.DeleteData,
		}
		if definition.Guard != nil && len(removal.Going) > 0 {
			problems = append(problems, definition.Guard(ctx, removal)...)
		}
		if definition.GuardChange != nil && len(removal.Changing) > 0 {
			problems = append(problems, definition.GuardChange(ctx, removal)...)
		}
	}
	return problems
}

// otherWrites lists what is written besides the plan: the lock, the records and the restarts.
func (c *Change) otherWrites(ctx context.Context) []preflight.Access {
	if !c.Writes() {
		return nil
	}
	writes := []preflight.Access{
		{Ref: lock.Ref, Verbs: []string{"get", "create", "update"}},
		{Ref: record.InventoryRef, Verbs: []string{"create", "patch"}},
		{Ref: record.ConfigRef, Verbs: []string{"create", "patch"}},
	}
	home := object.Namespace(record.Namespace)
	if found, err := c.Phases[0].from.Cluster.Get(ctx, home); found == nil && err == nil {
		writes = append(writes, preflight.Access{Ref: home, Verbs: []string{"create"}})
	}
	for _, w := range slices.Concat(c.Restarts()...) {
		writes = append(writes, preflight.Access{Ref: w.Ref, Verbs: []string{"patch"}})
	}
	return writes
}

// orphans warns of what an apply leaves installed although it has left the file.
func (c *Change) orphans() (problems problem.List) {
	if !c.Intent.Applies() {
		return nil
	}
	for _, entry := range c.Plan.Orphans {
		problems = append(problems, problem.Problem{
			Warning: true, Object: entry.Name, Cause: "is installed but no longer in the file, and stays as it is",
			Next: "remove it with `meshup apply --prune`, or put it back",
		})
	}
	return problems
}
