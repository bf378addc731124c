// Package ledger works out what the inventory must hold before a plan is applied, and after.
// The first is stored ahead of any write, so that a kill at any point leaves it listing all that may exist.
package ledger

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/record"
)

// Wanted is what a config, or a part of one, asks for. It is zero for a change that has no config, such as an uninstall.
type Wanted struct {
	Components []component.Component
	// Owners are the keys of the presets that were asked. Whole is true when the config has no others.
	Owners []string
	Whole  bool
	// Remembered is what those presets keep in the inventory.
	Remembered map[string]string
}

// Component finds a wanted component.
func (w Wanted) Component(name string) (component.Component, bool) {
	at := slices.IndexFunc(w.Components, func(c component.Component) bool { return c.Name == name })
	if at < 0 {
		return component.Component{}, false
	}
	return w.Components[at], true
}

// drops reports whether an entry is known to have left the config.
func (w Wanted) drops(entry record.Entry) bool {
	_, wanted := w.Component(entry.Name)
	return !wanted && (w.Whole || slices.Contains(w.Owners, entry.Owner))
}

// WithCurrentNeeds returns the inventory with each entry's needs as the config now has them.
// An entry of a preset that was not asked needed the whole mesh, and so does not hold on to a part that has left it.
func (w Wanted) WithCurrentNeeds(inventory *record.Inventory) *record.Inventory {
	dropped := func(name string) bool {
		entry, installed := inventory.Entry(name)
		return installed && w.drops(entry)
	}
	current := *inventory
	current.Components = slices.Clone(inventory.Components)
	for i, entry := range current.Components {
		if c, wanted := w.Component(entry.Name); wanted {
			current.Components[i].Needs = c.Needs
		} else if !w.drops(entry) && slices.ContainsFunc(entry.Needs, dropped) {
			current.Components[i].Needs = slices.DeleteFunc(slices.Clone(entry.Needs), dropped)
		}
	}
	return &current
}

// Ledger is the bookkeeping of one plan.
type Ledger struct {
	// Recorded is the inventory that the plan was made from.
	Recorded *record.Inventory
	Wanted   Wanted
	Plan     *plan.Plan
}

// Before is the inventory while the plan is being applied.
func (l Ledger) Before() *record.Inventory {
	return l.with(func(int) bool { return false })
}

// After is the inventory once the plan's steps have ended with these outcomes.
func (l Ledger) After(outcomes []event.Outcome) *record.Inventory {
	return l.with(func(step int) bool { return outcomes[step].State.Succeeded() })
}

// Current reports whether a plan with nothing to do can leave the inventory alone too.
func (l Ledger) Current() bool {
	wanted := l.with(func(int) bool { return true })

	// Forgetting can wait for a run that writes anyway.
	wanted.Remembered = union(l.Recorded.Remembered, wanted.Remembered)

	// With the same config, needs differ only by the order that one upgrade called for.
	for i, entry := range wanted.Components {
		if recorded, installed := l.Recorded.Entry(entry.Name); installed {
			wanted.Components[i].Needs = recorded.Needs
		}
	}
	return Same(wanted, l.Recorded)
}

// Same reports whether two inventories would be stored alike.
func Same(a, b *record.Inventory) bool { return reflect.DeepEqual(a.Object(), b.Object()) }

func (l Ledger) with(succeeded func(step int) bool) *record.Inventory {
	next := l.Wanted.WithCurrentNeeds(l.Recorded)
	next.Format, next.Remembered = record.Format, l.remembered()
	for i, step := range l.Plan.Steps {
		next.Components = l.enter(next.Components, step, succeeded(i))
	}
	next.Components = slices.DeleteFunc(next.Components, func(entry record.Entry) bool {
		return !entry.Active() && len(entry.Kept) == 0 && len(entry.Namespaces) == 0 // there is nothing to watch or to remove
	})
	return next
}

// remembered is what the presets that were asked remember, and what the others remembered before.
func (l Ledger) remembered() map[string]string {
	others := maps.Clone(l.Recorded.Remembered)
	maps.DeleteFunc(others, func(key, _ string) bool {
		owner, _, _ := strings.Cut(key, "/")
		return slices.Contains(l.Wanted.Owners, owner)
	})
	return union(others, l.Wanted.Remembered)
}

// enter puts one step in the entries.
func (l Ledger) enter(entries []record.Entry, step *plan.Step, succeeded bool) []record.Entry {
	entry := step.Entry
	entry.Unfinished = step.Writes() && !succeeded
	if c, wanted := l.Wanted.Component(step.Name); wanted {
		entry.Needs = c.Needs // a plan of only some components has only some of their needs
	}

	at := slices.IndexFunc(entries, func(e record.Entry) bool { return e.Name == step.Name })
	removal := step.Action == plan.Remove
	switch {
	case at < 0 && removal:
	case at < 0:
		entries = append(entries, entry)
	case succeeded:
		entries[at] = entry
	case removal:
		entries[at].Kept = object.Union(entries[at].Kept, step.Leftovers...)
	default:
		entries[at] = pending(entries[at], entry)
	}
	return entries
}

// pending is an entry while its step is unfinished: the installed version, and all that either side may have made.
func pending(old, next record.Entry) record.Entry {
	if !old.Removed {
		next.Version = old.Version
	}
	next.Kept = object.Union(next.Kept, old.Kept...)
	next.Namespaces = slices.Clone(next.Namespaces)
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
