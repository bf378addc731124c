package ops

import (
	"context"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/plan"
	"meshup/engine/preflight"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets/addon/releases"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// Change is all that an intent would do, ready to be shown and then carried out.
type Change struct {
	Intent Intent
	// Title is "" for a plain apply.
	Title   string
	Cluster Cluster
	// Plan has the steps, and every problem and warning. Nothing can be applied while a problem blocks.
	Plan *plan.Plan
	// Restarts are the batches that follow the plan, in order. LeftAlone cannot be restarted safely.
	Restarts  [][]restart.Workload
	LeftAlone []restart.Workload
	// Later describes, a line each, the phases that follow unasked.
	Later []string

	world   spec.World
	hub     *watch.Hub // only while planning
	planner *plan.Planner
	removal plan.Request
	// file is the user's config, stored the cluster's copy, and config the one to apply. Any may be nil.
	file, config *config.Config
	stored       *record.Config
	built        *config.Built
	procedure    *spec.Procedure
	phase        *spec.Phase
	step         *record.Step
}

// Err returns the problems that block the change.
func (c *Change) Err() error { return c.Plan.AllProblems().Err() }

// Writes reports whether the change does anything to the components or the workloads.
func (c *Change) Writes() bool { return c.Plan.Writes() || len(c.Restarts) > 0 || len(c.Later) > 0 }

// Summary is the line that starts with "Plan:".
func (c *Change) Summary() string {
	if n := len(slices.Concat(c.Restarts...)); n > 0 {
		return c.Plan.Summary(text.Count(n, "workload") + " to restart")
	}
	return c.Plan.Summary()
}

// Observer hears of a plan as it is made, from other goroutines. Any field may be nil.
type Observer struct {
	Connected func(Cluster)
	// Listed names the components, before any is planned.
	Listed  func(names []string)
	Planned func(*plan.Step)
}

// Plan works out what an intent would do, and writes nothing. Its error is for
// what leaves no plan to show: no cluster, a bad config, a step that is refused.
func (s *Session) Plan(ctx context.Context, intent Intent, observer Observer) (*Change, error) {
	c := &Change{Intent: intent, file: intent.Config}
	var err error
	if c.file != nil {
		_, problems := c.file.Decode()
		err = problems.Err()
	} else if s.FileRequired {
		c.file, err = s.Load()
	} else {
		c.file, err = s.LoadIfPresent()
	}
	if err == nil {
		c.world, err = s.connect(ctx, c.file)
	}
	if err == nil {
		err = s.plan(ctx, c, observer)
	}
	if err != nil {
		return nil, clean(ctx, err)
	}
	return c, nil
}

// clean strips what a cluster or a repository may have put in an error's text.
func clean(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return problem.From(err).Map(text.Clean)
}

// plan is the story of any change: draft it, build its components, compare them with the cluster, check, and list the restarts.
func (s *Session) plan(ctx context.Context, c *Change, observer Observer) (err error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	c.Cluster, c.hub = describe(c.world), watch.NewWideHub(ctx, c.world.Cluster)
	if observer.Connected != nil {
		observer.Connected(c.Cluster)
	}
	if c.stored, err = record.ReadConfig(ctx, c.world.Cluster); err != nil {
		return err
	}
	blocked := c.blockedByStep()
	if blocked != nil && c.Intent.Config == nil {
		return blocked
	}
	if err := c.Intent.draft(ctx, c); err != nil {
		return err
	}
	c.Title, c.Later = c.phase.Title, c.phase.Later
	request, err := c.request(ctx)
	if err != nil {
		return append(problem.From(blocked), problem.From(err)...)
	}
	if observer.Listed != nil {
		sorted, _ := component.Sort(request.Components)
		observer.Listed(slices.Concat(names(sorted), request.Remove, request.RollBack))
	}
	c.removal, request.Planned = plan.Request{Remove: request.Remove, DeleteData: request.DeleteData}, observer.Planned
	c.planner = s.planner(c.world, c.withCurrentNeeds())
	if c.Plan, err = c.planner.Plan(ctx, request); err != nil {
		return err
	}
	if err := c.listRestarts(ctx, s.Pace); err != nil {
		return err
	}
	c.Plan.Problems = slices.Concat(problem.From(blocked), c.built.Problems, c.phase.Warnings, c.Plan.Problems, c.guard(ctx),
		preflight.Check(ctx, c.world.Cluster, c.world.Facts, c.Plan, c.otherWrites(ctx)), c.orphans()).Accept(c.Intent.Flags.Accept)
	for _, step := range c.Plan.Steps {
		step.Problems = step.Problems.Accept(c.Intent.Flags.Accept)
	}
	return context.Cause(ctx)
}

func (s *Session) planner(world spec.World, inventory *record.Inventory) *plan.Planner {
	return &plan.Planner{Cluster: world.Cluster, Store: world.Store, Source: s.source, Masker: &text.Masker{}, KubeVersion: world.Facts.Version, Inventory: inventory}
}

// withCurrentNeeds is the inventory with each entry's needs as the config now has them. A
// procedure plans only some components, and the others must not hold on to one that it retires.
func (c *Change) withCurrentNeeds() *record.Inventory {
	inventory := *c.world.Inventory
	inventory.Components = slices.Clone(inventory.Components)
	built := names(c.built.Components)
	for i, entry := range inventory.Components {
		if at := slices.Index(built, entry.Name); at >= 0 {
			inventory.Components[i].Needs = c.built.Components[at].Needs
		}
	}
	return &inventory
}

func names(components []component.Component) (names []string) {
	for _, c := range components {
		names = append(names, c.Name)
	}
	return names
}

func (c *Change) request(ctx context.Context) (plan.Request, error) {
	request := plan.Request{AllowDowngrade: c.phase.AllowDowngrade, DeleteData: c.Intent.Flags.DeleteData, RollBack: c.Intent.rollBack}
	c.built = &config.Built{}
	if c.config != nil {
		world := c.world
		world.Inventory = new(*world.Inventory)
		world.Inventory.Step, world.Accepted = c.step, c.Intent.Flags.Accept
		if c.built = c.config.Build(ctx, world); c.procedure != nil {
			// A step never plans other charts, which may be folders that only a colleague has.
			c.built.Problems = slices.DeleteFunc(c.built.Problems, func(p problem.Problem) bool { return strings.HasPrefix(p.Object, releases.Definition.Key+"[") })
		}
		if c.built.Problems.Err() != nil {
			return request, c.built.Problems
		}
		if request.Components = c.built.Components; c.procedure != nil {
			request.Components = c.narrow(request.Components)
		}
	}
	for _, entry := range c.world.Inventory.Components {
		dropped := !slices.Contains(names(c.built.Components), entry.Name) && (!entry.Removed || request.DeleteData)
		if dropped && c.phase.Prune != nil && c.phase.Prune(entry) && (c.procedure == nil || entry.Owner == c.procedure.Owner) {
			request.Remove = append(request.Remove, entry.Name)
		}
	}
	return request, nil
}
