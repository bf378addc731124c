package plan

import (
	"context"
	"fmt"
	"slices"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/record"
)

// removals returns a step for each entry to remove. Each waits for the wanted
// steps, and for the removal of whatever needed it.
func (r *run) removals(wanted []*Step) []*Step {
	var reversed []component.Component
	entries := map[string]record.Entry{}
	for _, entry := range slices.Backward(r.Inventory.Components) {
		if !slices.Contains(r.Remove, entry.Name) {
			continue
		}
		c := component.Component{Name: entry.Name, Owner: entry.Owner, Version: entry.Version}
		if entry.Release != "" {
			c.Release = &component.Release{Name: entry.Release, Namespace: entry.Namespace}
		}
		for _, other := range r.Inventory.Components {
			if slices.Contains(other.Needs, entry.Name) && slices.Contains(r.Remove, other.Name) {
				c.Needs = append(c.Needs, other.Name)
			}
		}
		reversed = append(reversed, c)
		entries[entry.Name] = entry
	}

	sorted, _ := component.Sort(reversed) // each entry was part of a sorted plan
	var steps []*Step
	for _, c := range sorted {
		for _, step := range wanted {
			c.Needs = append(c.Needs, step.Name)
		}
		steps = append(steps, &Step{Component: c, Action: Remove, From: c.Version, Entry: entries[c.Name], masker: r.Masker})
	}
	return steps
}

func (r *run) planRemoval(ctx context.Context, step *Step) (err error) {
	entry := step.Entry
	step.Entry = record.Entry{Name: entry.Name, Owner: entry.Owner, Version: entry.Version, Needs: entry.Needs, Kept: entry.Kept, Removed: true}
	step.Content = helm.Content{Name: entry.Release, Namespace: entry.Namespace}
	r.checkDependants(step)
	if err := r.readHistory(ctx, step); err != nil {
		return err
	}
	if step.Latest != nil && step.Latest.Status() != helm.Uninstalled {
		if step.Content.Hooks, err = step.Latest.Hooks(); err != nil {
			return err
		}
		for _, hook := range step.Content.Hooks {
			r.Cluster.Kinds.SettleNamespace(hook, entry.Namespace)
		}
	}
	r.addOutsideHelm(step, entry)

	if err := r.compare(ctx, step); err != nil {
		return err
	}
	consequences := []func(context.Context, *Step) error{r.planVolumes, r.planHookLeftovers, r.removeCallers, r.traceDeletions, r.checkHooks}
	for _, planOne := range consequences {
		if err := planOne(ctx, step); err != nil {
			return err
		}
	}
	return r.checkGitOps(step)
}

// addOutsideHelm adds to a removal what the component has beside its release: its data, and its marks on the user's namespaces.
func (r *run) addOutsideHelm(step *Step, entry record.Entry) {
	inRelease := byKey(step.previous)
	for _, ref := range entry.Kept {
		isShared := r.stillUsed(func(e record.Entry) bool { return slices.Contains(e.Kept, ref) })
		if inRelease[ref.Key()] == nil && !isShared {
			step.Direct = append(step.Direct, &Change{Ref: ref})
		}
	}

	for _, change := range r.namespaceChanges(step) {
		if namespaceIn(entry.Namespaces, change.Ref.Name).Users {
			step.Direct = append(step.Direct, change)
		}
	}
	for _, namespace := range entry.Namespaces {
		if !namespace.Users {
			step.Entry.Namespaces = append(step.Entry.Namespaces, namespace)
		}
	}
	if r.DeleteData {
		step.Entry.Kept, step.Entry.Namespaces = nil, nil
	}
}

// replaced names the installed components whose work a wanted one has taken over.
func (r *run) replaced() (names []string) {
	for _, c := range r.Components {
		for _, name := range c.Replaces {
			if _, installed := r.Inventory.Entry(name); installed && !slices.Contains(r.Remove, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// removesRelease reports whether a release is among those to be removed.
func (r *run) removesRelease(name, namespace string) bool {
	return name != "" && slices.ContainsFunc(r.Inventory.Components, func(e record.Entry) bool {
		return e.Release == name && e.Namespace == namespace && slices.Contains(r.Remove, e.Name)
	})
}

// stillUsed reports whether an entry that stays matches.
func (r *run) stillUsed(matches func(record.Entry) bool) bool {
	return slices.ContainsFunc(r.Inventory.Installed(), func(e record.Entry) bool { return !slices.Contains(r.Remove, e.Name) && matches(e) })
}

func (r *run) checkDependants(step *Step) {
	for _, entry := range r.Inventory.Installed() {
		needs := entry.Needs
		if wanted := r.steps[entry.Name]; wanted != nil {
			needs = wanted.Needs
		}
		if slices.Contains(needs, step.Name) && !slices.Contains(r.Remove, entry.Name) && entry.Active() {
			step.refuse("", fmt.Sprintf("cannot be removed while %s needs it", entry.Name), fmt.Sprintf("remove %s first, or along with it", entry.Name))
		}
	}
}
