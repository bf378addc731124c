package change

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/ledger"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/addon/releases"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// Phase is one phase of a procedure, planned against the cluster.
type Phase struct {
	spec.Phase
	Plan *plan.Plan
	// Batches are the restarts that follow the plan, in order.
	Batches [][]restart.Workload
	Exceptions

	// index is its place in the procedure, and from the cluster that it was planned against.
	index int
	from  state
	// built is zero for a command that has no config.
	built   *config.Built
	request plan.Request
	planner *plan.Planner
}

func (p *Phase) writes() bool { return p.Plan.Writes() || len(p.Batches) > 0 }

func (p *Phase) ledger() ledger.Ledger {
	return ledger.Ledger{Recorded: p.from.Inventory, Wanted: p.built.Wanted, Plan: p.Plan}
}

// written returns the objects that the phase writes, as they will be.
func (p *Phase) written() (objects []object.Object) {
	for _, step := range p.Plan.Steps {
		for _, change := range step.All() {
			if change.Wanted != nil && change.Op.Writes() {
				objects = append(objects, change.Outcome())
			}
		}
	}
	return objects
}

// Planner returns a planner for a cluster, or for none.
func (d *Driver) Planner(world spec.World) *plan.Planner {
	return &plan.Planner{
		Cluster: world.Cluster, Store: world.Store, Source: d.Source, Masker: &text.Masker{}, KubeVersion: world.Facts.Version, Inventory: world.Inventory,
	}
}

// planPhase builds the config as the phase leaves it, and compares the components that the phase may write with the cluster.
// done counts the phases that have run.
func (d *Driver) planPhase(ctx context.Context, j job, now state, index, done int, observer Observer) (*Phase, error) {
	planner := d.Planner(now.World)
	planner.Masker = j.masker
	var ahead *plan.Reading
	if j.Applies() {
		ahead = planner.ReadAhead(ctx) // while the presets are still waiting for the cluster
	}

	written := j.procedure.Phases[index]
	built, err := j.build(ctx, now, index, done)
	if err != nil {
		return nil, err
	}

	request := j.request(written, built, now.Inventory)
	request.Planned, request.Ahead = observer.Planned, ahead
	if observer.Listed != nil {
		sorted, _ := component.Sort(request.Components) // the plan reports a cycle
		observer.Listed(slices.Concat(namesOf(sorted), request.Remove, request.RollBack))
	}

	planner.Inventory = built.WithCurrentNeeds(now.Inventory)
	planned, err := planner.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	planned.Problems = j.accept(slices.Concat(built.Problems, planned.Problems))
	for _, step := range planned.Steps {
		step.Problems = j.accept(step.Problems)
	}
	return &Phase{Phase: written, Plan: planned, index: index, from: now, built: built, request: request, planner: planner}, nil
}

func (j job) accept(problems problem.List) problem.List {
	return j.Flags.Overrule(problems, j.procedure.WayBack)
}

// build runs the presets that a phase needs.
func (j job) build(ctx context.Context, now state, index, done int) (*config.Built, error) {
	if j.base == nil {
		return &config.Built{}, nil
	}
	cfg, err := j.edited(j.base, index)
	if err != nil {
		return nil, err
	}
	saved, err := j.edited(j.base, done-1)
	if err != nil {
		return nil, err
	}
	if cfg.Doc != saved.Doc {
		cfg = cfg.With(cfg.Doc.Unsaved(saved.Doc))
	}

	phase, world := j.procedure.Phases[index], now.World
	world.Phase, world.Flags = phase.PhaseID, j.Flags
	world.WayBack = j.procedure.WayBack

	var built *config.Built
	switch {
	case phase.Writes.Everything:
		built = cfg.Build(ctx, world)
	case phase.Writes.AddOns:
		built = cfg.BuildOnly(ctx, world, append(ownersOf(j.tiedAddOns(now.Inventory)), j.mesh.Key))
	default:
		built = cfg.BuildOnly(ctx, world, []string{j.mesh.Key})
	}
	if built.Problems.Err() != nil {
		return nil, built.Problems
	}
	return built, nil
}

// tiedAddOns lists the installed add-ons' components that need the mesh, directly or through another. The user's own charts are never among them.
func (j job) tiedAddOns(inventory *record.Inventory) (tied []record.Entry) {
	reached := map[string]bool{}
	for _, entry := range inventory.InOrder() {
		needsMesh := slices.ContainsFunc(entry.Needs, func(need string) bool { return reached[need] })
		switch {
		case entry.Owner == j.mesh.Key:
			reached[entry.Name] = true
		case needsMesh && entry.Owner != releases.Definition.Key:
			reached[entry.Name] = true
			tied = append(tied, entry)
		}
	}
	return tied
}

func (j job) request(phase spec.Phase, built *config.Built, inventory *record.Inventory) plan.Request {
	request := plan.Request{Components: built.Components, AllowDowngrade: phase.AllowDowngrade, DeleteData: j.Flags.DeleteData}
	if !phase.Writes.Everything {
		request.Components = j.inScope(phase.Writes, built.Components, inventory)
	}
	if j.Command == spec.RollBack {
		request.RollBack = j.Args
	}
	for _, entry := range inventory.Components {
		_, wanted := built.Component(entry.Name)
		somethingLeft := !entry.Removed || request.DeleteData
		if slices.Contains(phase.Removes, entry.Name) && !wanted && somethingLeft {
			request.Remove = append(request.Remove, entry.Name)
		}
	}
	return request
}

// inScope keeps the components that a phase may write. What they need of the others is taken to be in place.
func (j job) inScope(scope spec.Scope, all []component.Component, inventory *record.Inventory) []component.Component {
	tied := j.tiedAddOns(inventory)
	kept := slices.DeleteFunc(slices.Clone(all), func(c component.Component) bool {
		isTied := slices.ContainsFunc(tied, func(entry record.Entry) bool { return entry.Name == c.Name })
		return !scope.Includes(c.Name, c.Owner == j.mesh.Key, isTied)
	})
	names := namesOf(kept)
	for i, c := range kept {
		kept[i].Needs = slices.DeleteFunc(slices.Clone(c.Needs), func(need string) bool { return !slices.Contains(names, need) })
	}
	return kept
}

func namesOf(components []component.Component) (names []string) {
	for _, c := range components {
		names = append(names, c.Name)
	}
	return names
}

func ownersOf(entries []record.Entry) (owners []string) {
	for _, entry := range entries {
		owners = append(owners, entry.Owner)
	}
	return owners
}
