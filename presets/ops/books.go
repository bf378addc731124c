package ops

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"meshup/engine/component"
	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/record"
)

// books keeps the records around one phase. They are opened before its first
// write, so that a kill at any point leaves them listing all that may exist.
type books struct {
	*Change
	last *record.Inventory
}

func (b *books) open(ctx context.Context) error {
	// A step's record goes first: it is what tells a second run that the config may already be the next one.
	if b.Writes() || !b.recordsAreCurrent() {
		if err := b.save(ctx, b.inventory(nil, false)); err != nil {
			return err
		}
	}
	if b.config == nil {
		return nil
	}
	if err := b.config.Save(); err != nil || b.configIsCurrent() {
		return err
	}
	return record.Save(ctx, b.world.Cluster, b.built.Record.Object())
}

// close works after an interrupt too, so that what did finish is on record.
func (b *books) close(ctx context.Context, outcomes []event.Outcome, finished bool) error {
	if !b.Writes() && b.recordsAreCurrent() {
		return nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
	}
	inventory := b.inventory(outcomes, finished)
	if b.Intent.Flags.DeleteData && len(inventory.Components) == 0 {
		return record.Erase(ctx, b.world.Cluster)
	}
	if err := b.save(ctx, inventory); err != nil || !b.cameToNothing(outcomes) {
		return err
	}
	return record.Save(ctx, b.world.Cluster, b.stored.Object())
}

// cameToNothing reports an apply that was rolled back with no part of it left. A colleague's next step must not start from its config.
func (b *books) cameToNothing(outcomes []event.Outcome) bool {
	ended := func(state event.State) bool {
		return slices.ContainsFunc(outcomes, func(o event.Outcome) bool { return o.State == state })
	}
	return b.Intent.Config != nil && b.Intent.Flags.RollbackOnFailure && b.stored != nil && ended(event.Failed) && !ended(event.Done) && !ended(event.Stopped)
}

func (b *books) save(ctx context.Context, inventory *record.Inventory) error {
	if same(inventory, b.last) {
		return nil
	}
	b.last = inventory
	return record.Save(ctx, b.world.Cluster, inventory.Object())
}

func same(a, b *record.Inventory) bool { return reflect.DeepEqual(a.Object(), b.Object()) }

func (c *Change) configIsCurrent() bool {
	wanted := c.built.Record
	return wanted == nil || c.stored != nil && c.stored.Text == wanted.Text && maps.Equal(c.stored.Files, wanted.Files)
}

// recordsAreCurrent reports whether a change with nothing to do can leave the records alone too.
func (c *Change) recordsAreCurrent() bool {
	outcomes := make([]event.Outcome, len(c.Plan.Steps))
	for i := range outcomes {
		outcomes[i].State = event.Unchanged
	}
	wanted := c.inventory(outcomes, true)
	// Forgetting can wait for a run that writes anyway.
	for key, value := range c.world.Inventory.Facts {
		if _, kept := wanted.Facts[key]; !kept {
			wanted.Facts[key] = value
		}
	}
	// With the same config, needs differ only by the order that one upgrade called for.
	for i, entry := range wanted.Components {
		if recorded, installed := c.world.Inventory.Entry(entry.Name); installed {
			wanted.Components[i].Needs = recorded.Needs
		}
	}
	return c.configIsCurrent() && same(wanted, c.world.Inventory)
}

// inventory is what the inventory should hold before the steps run, when outcomes is nil, or after.
func (c *Change) inventory(outcomes []event.Outcome, finished bool) *record.Inventory {
	before, built := c.world.Inventory, names(c.built.Components)
	next := &record.Inventory{Format: record.Format, Components: c.withCurrentNeeds().Components, Facts: map[string]string{}}
	if !finished {
		next.Step = c.step
	}
	for key, value := range before.Facts {
		if owner, _, _ := strings.Cut(key, "/"); !slices.Contains(c.built.Owners, owner) {
			next.Facts[key] = value
		}
	}
	maps.Copy(next.Facts, c.built.Remembered)
	for i, step := range c.Plan.Steps {
		at := slices.IndexFunc(next.Components, func(e record.Entry) bool { return e.Name == step.Name })
		entry, succeeded := step.Entry, outcomes != nil && outcomes[i].State.Succeeded()
		if whole := slices.Index(built, step.Name); whole >= 0 {
			entry.Needs = c.built.Components[whole].Needs // a procedure plans with only some of them
		}
		entry.Unfinished = step.Writes() && !succeeded
		switch {
		case at < 0 && step.Action != plan.Remove:
			next.Components = append(next.Components, entry)
		case succeeded && at >= 0:
			next.Components[at] = entry
		case step.Action != plan.Remove:
			next.Components[at] = pending(next.Components[at], entry)
		case at >= 0:
			next.Components[at].Kept = object.Union(next.Components[at].Kept, step.Leftovers...)
		}
	}
	next.Components = slices.DeleteFunc(next.Components, func(e record.Entry) bool {
		left := c.config != nil && !slices.Contains(built, e.Name)
		return !e.Active() && (e.Removed || left) && len(e.Kept)+len(e.Namespaces) == 0
	})
	return next
}

// pending is an entry while its step is unfinished: the installed version, and all that either side may have made.
func pending(old, next record.Entry) record.Entry {
	if !old.Removed {
		next.Version = old.Version
	}
	next.Namespaces, next.Kept = slices.Clone(next.Namespaces), object.Union(next.Kept, old.Kept...)
	for _, namespace := range old.Namespaces {
		i := slices.IndexFunc(next.Namespaces, func(n component.Namespace) bool { return n.Name == namespace.Name })
		if i < 0 {
			next.Namespaces = append(next.Namespaces, namespace)
			continue
		}
		next.Namespaces[i].Labels = union(namespace.Labels, next.Namespaces[i].Labels)
		next.Namespaces[i].Annotations = union(namespace.Annotations, next.Namespaces[i].Annotations)
	}
	return next
}

func union(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
