package plan

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
)

// namespaceChanges covers the step's namespaces, and those that it has let go of, whose marks come off.
func (r *run) namespaceChanges(step *Step) []*Change {
	entry, _ := r.Inventory.Entry(step.Name)
	wanted := slices.Clone(step.Namespaces)
	if step.Release != nil && step.Action != Remove && !hasNamespace(wanted, step.Release.Namespace) {
		wanted = append(wanted, component.Namespace{Name: step.Release.Namespace})
		step.Namespaces = wanted
	}
	var changes []*Change
	for _, namespace := range slices.Concat(wanted, entry.Namespaces) {
		ref := object.Namespace(namespace.Name)
		if slices.ContainsFunc(changes, func(c *Change) bool { return c.Ref == ref }) {
			continue
		}
		change := &Change{Ref: ref, Wanted: namespaceObject(namespace), Previous: object.New(ref, nil), MarksOnly: !hasNamespace(wanted, namespace.Name)}
		if change.MarksOnly {
			change.Wanted = object.New(ref, nil)
		}
		if i := slices.IndexFunc(entry.Namespaces, func(n component.Namespace) bool { return n.Name == namespace.Name }); i >= 0 {
			change.Previous = namespaceObject(entry.Namespaces[i])
		}
		changes = append(changes, change)
	}
	return changes
}

// withRelabels adds a step's relabels to its changes, one change an object.
func withRelabels(changes []*Change, relabels []component.Relabel) []*Change {
	for _, relabel := range relabels {
		i := slices.IndexFunc(changes, func(c *Change) bool { return c.Ref == relabel.Ref })
		if i < 0 {
			i, changes = len(changes), append(changes, &Change{
				Ref: relabel.Ref, Previous: object.New(relabel.Ref, nil), Wanted: object.New(relabel.Ref, nil), MarksOnly: true,
			})
		}
		for key, value := range relabel.Labels {
			if object.SetLabel(changes[i].Wanted, key, value); value == "" {
				delete(object.Map(changes[i].Wanted.Object, "metadata", "labels"), key)
				object.SetLabel(changes[i].Previous, key, "unwanted")
			}
		}
	}
	return changes
}

func hasNamespace(namespaces []component.Namespace, name string) bool {
	return slices.ContainsFunc(namespaces, func(n component.Namespace) bool { return n.Name == name })
}

func namespaceObject(namespace component.Namespace) object.Object {
	o := object.New(object.Namespace(namespace.Name), nil)
	for key, value := range namespace.Labels {
		object.SetLabel(o, key, value)
	}
	for key, value := range namespace.Annotations {
		object.Annotate(o, key, value)
	}
	return o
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
	return step, r.traceDeletions(ctx, step)
}
