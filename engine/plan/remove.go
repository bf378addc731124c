package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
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
		reversed, entries[entry.Name] = append(reversed, c), entry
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
			settleNamespace(hook, r.Cluster.Kinds, entry.Namespace)
		}
	}
	inRelease := map[string]bool{}
	for _, o := range step.previous {
		inRelease[object.RefOf(o).Key()] = true
	}
	for _, ref := range entry.Kept {
		if !inRelease[ref.Key()] && !r.stillUsed(func(e record.Entry) bool { return slices.Contains(e.Kept, ref) }) {
			step.Direct = append(step.Direct, &Change{Ref: ref})
		}
	}
	for _, change := range r.namespaceChanges(step) {
		if i := slices.IndexFunc(entry.Namespaces, func(n component.Namespace) bool { return n.Name == change.Ref.Name }); entry.Namespaces[i].Users {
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
	if err := r.compare(ctx, step); err != nil {
		return err
	}
	return cmp.Or(r.closeEntrances(ctx, step), r.warnOfContents(ctx, step))
}

// emptiedNamespaces returns a last step that deletes the namespaces which meshup
// made for the removed components, or nil if there are none.
func (r *run) emptiedNamespaces(ctx context.Context, removals []*Step) (*Step, error) {
	step := &Step{Component: component.Component{Name: "namespaces"}, Action: Remove, masker: r.Masker}
	step.Entry = record.Entry{Name: step.Name, Removed: true}
	for _, removal := range removals {
		step.Needs = append(step.Needs, removal.Name)
	}
	for _, entry := range r.Inventory.Components {
		for _, namespace := range entry.Namespaces {
			ref := object.Namespace(namespace.Name)
			if namespace.Users || !slices.Contains(r.Remove, entry.Name) ||
				slices.ContainsFunc(step.Direct, func(c *Change) bool { return c.Ref == ref }) ||
				r.stillUsed(func(e record.Entry) bool { return hasNamespace(e.Namespaces, ref.Name) }) {
				continue
			}
			live, err := r.get(ctx, ref)
			if err != nil {
				return step, err
			}
			if live != nil && object.Annotation(live, record.CreatedAnnotation) != "" {
				step.Direct = append(step.Direct, &Change{Ref: ref, Op: Delete, Live: live})
			}
		}
	}
	if len(step.Direct) == 0 {
		return nil, nil
	}
	return step, r.warnOfContents(ctx, step)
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

// warnOfContents lists what goes along with each CRD and namespace that a step deletes.
func (r *run) warnOfContents(ctx context.Context, step *Step) error {
	for _, c := range step.All() {
		var kinds [][2]string
		namespace := ""
		switch {
		case c.Op != Delete:
		case c.Ref.Kind == object.KindCRD:
			for _, version := range object.Maps(c.Live.Object, "spec", "versions") {
				if version["storage"] == true {
					kinds = [][2]string{{object.Text(c.Live.Object, "spec", "group") + "/" + object.Text(version, "name"), object.Text(c.Live.Object, "spec", "names", "kind")}}
				}
			}
		case c.Ref.Kind == "Namespace":
			namespace, kinds = c.Ref.Name, [][2]string{{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"v1", "PersistentVolumeClaim"}, {"v1", "Secret"}}
		}
		var contents []string
		for _, kind := range kinds {
			found, err := r.Cluster.List(ctx, kind[0], kind[1], namespace, "owner!=helm")
			if err != nil {
				return err
			}
			for _, o := range slices.DeleteFunc(found, r.removes) {
				contents = append(contents, object.RefOf(o).String())
			}
		}
		if len(contents) > 0 {
			step.Problems = append(step.Problems, problem.Problem{
				Warning: true, Object: c.Ref.String(), Cause: "takes " + text.Count(len(contents), "object") + " with it", Evidence: problem.Some(contents),
				Next: "save what you need first, or leave out --delete-data",
			})
		}
	}
	return nil
}
