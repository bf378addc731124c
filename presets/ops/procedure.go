package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"meshup/engine/component"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/addon/releases"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// observe calls look with the cluster's mesh, which may be nil, until it has seen all that it asks for.
func observe(ctx context.Context, hub *watch.Hub, inventory *record.Inventory, planned []object.Object, look func(*spec.Live, spec.Proxies)) error {
	err := hub.Until(ctx, func() (bool, time.Duration, error) {
		live := &spec.Live{Hub: hub, Inventory: inventory, Planned: planned}
		_, proxies := presets.Observe(live)
		look(live, proxies)
		if _, since := hub.Gaps(); live.Behind && !since.IsZero() && time.Since(since) > kube.RetryBound {
			return false, 0, problem.Problem{Object: "the cluster", Cause: "has stopped answering", Next: "check the connection, then run the same command again"}
		}
		return !live.Behind, time.Second, nil
	})
	if forbidden, _ := hub.Gaps(); err == nil && len(forbidden) > 0 {
		return problem.Problem{
			Object: "your rights", Cause: "you may not watch " + strings.Join(forbidden, ", ") + ", so meshup cannot tell which workloads are affected",
			Next: "ask for the rights to list and watch them",
		}
	}
	return err
}

func (c *Change) draftPhase(ctx context.Context, procedure spec.Procedure) error {
	var applied *config.Config
	var snapshot spec.Snapshot
	if c.stored != nil {
		var err error
		if applied, err = config.FromRecord(c.stored); err != nil {
			return err
		}
		snapshot.Applied = applied.Doc
	}
	if c.config = cmp.Or(c.file, applied); c.config == nil {
		return problem.Problem{
			Object: "cluster " + c.Cluster.Context, Cause: "holds no meshup config, and there is no config file",
			Next: "run `meshup` to install a mesh, or `meshup import` and `meshup apply` to take over one",
		}
	}
	snapshot.Doc = c.config.Doc
	var refusal error
	err := observe(ctx, c.hub, c.world.Inventory, nil, func(live *spec.Live, proxies spec.Proxies) {
		snapshot.Live, snapshot.Proxies = live, proxies
		c.phase, refusal = procedure.Next(snapshot)
	})
	if err = cmp.Or(err, refusal); err != nil {
		return err
	}
	c.procedure, c.config = &procedure, c.config.With(c.phase.Doc)
	c.step = new(c.phase.Step)
	c.step.Command, c.step.By, c.step.Started = procedure.Command, identity(), c.world.Cluster.Now().UTC()
	if standing := c.world.Inventory.Step; standing != nil && standing.Command == procedure.Command {
		c.step.By, c.step.Started = standing.By, standing.Started
	}
	return nil
}

// narrow keeps a procedure to its mesh and the installed add-ons that depend on
// it. Edits elsewhere in the file wait for `meshup apply`.
func (c *Change) narrow(all []component.Component) []component.Component {
	kept := map[string]bool{}
	for grew := true; grew; {
		grew = false
		for _, candidate := range all {
			_, installed := c.world.Inventory.Entry(candidate.Name)
			tied := installed && candidate.Owner != releases.Definition.Key && slices.ContainsFunc(candidate.Needs, func(need string) bool { return kept[need] })
			if !kept[candidate.Name] && (candidate.Owner == c.procedure.Owner || tied) {
				kept[candidate.Name], grew = true, true
			}
		}
	}
	left := func(name string) bool { return !kept[name] || slices.Contains(c.phase.Hold, name) }
	narrowed := slices.DeleteFunc(slices.Clone(all), func(candidate component.Component) bool { return left(candidate.Name) })
	for i := range narrowed {
		narrowed[i].Needs = slices.DeleteFunc(slices.Clone(narrowed[i].Needs), left)
	}
	return narrowed
}
