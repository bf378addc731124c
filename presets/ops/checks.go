package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/preflight"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets"
	"meshup/presets/spec"
)

func (c *Change) blockedByStep() error {
	step := c.world.Inventory.Step
	if step == nil || step.Command == c.Intent.Command || c.Intent.overrides {
		return nil
	}
	next := fmt.Sprintf("finish it with `meshup %s`", step.Resume())
	if strings.HasPrefix(step.Command, "canary ") && step.Command != "canary rollback" {
		next += ", or undo it with `meshup canary rollback`"
	}
	return problem.Problem{
		Object: "cluster " + c.Cluster.Context, Next: next,
		Cause: fmt.Sprintf("`%s` is under way, begun by %s at %s", step.Command, step.By, step.Started.Local().Format(time.DateTime)),
	}
}

func (c *Change) guard(ctx context.Context) (problems problem.List) {
	request := c.removal
	goes := func(name string) bool { return slices.Contains(request.Remove, name) }
	for _, definition := range presets.All {
		going := slices.DeleteFunc(slices.Clone(c.world.Inventory.Components), func(e record.Entry) bool { return e.Owner != definition.Key || !goes(e.Name) })
		if definition.Guard != nil && len(going) > 0 {
			problems = append(problems, definition.Guard(ctx, spec.Removal{
				Cluster: c.world.Cluster, Inventory: c.world.Inventory, Going: going, Goes: goes,
				Deletes: c.Plan.Deletes, Staying: c.built.Components, DeleteData: request.DeleteData,
			})...)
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
		{Ref: record.InventoryRef, Verbs: []string{"create", "patch"}}, {Ref: record.ConfigRef, Verbs: []string{"create", "patch"}},
	}
	if home, err := c.world.Cluster.Get(ctx, object.Namespace(record.Namespace)); home == nil && err == nil {
		writes = append(writes, preflight.Access{Ref: object.Namespace(record.Namespace), Verbs: []string{"create"}})
	}
	for _, w := range slices.Concat(c.Restarts...) {
		writes = append(writes, preflight.Access{Ref: w.Ref, Verbs: []string{"patch"}})
	}
	return writes
}

func (c *Change) orphans() (problems problem.List) {
	for _, entry := range c.Plan.Orphans {
		if c.Intent.Config != nil {
			problems = append(problems, problem.Problem{
				Warning: true, Object: entry.Name, Cause: "is installed but no longer in the file, and stays as it is",
				Next: "remove it with `meshup apply --prune`, or put it back",
			})
		}
	}
	return problems
}
