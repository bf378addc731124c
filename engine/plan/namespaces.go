package plan

import (
	"cmp"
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
		if changeTo(changes, ref) != nil {
			continue
		}
		changes = append(changes, &Change{
			Ref: ref, MarksOnly: !hasNamespace(wanted, ref.Name),
			Previous: namespaceObject(namespaceIn(entry.Namespaces, ref.Name)),
			Wanted:   namespaceObject(namespaceIn(wanted, ref.Name)),
		})
	}
	return changes
}

// withRelabels adds a step's relabels to its changes, one change an object.
func withRelabels(changes []*Change, relabels []component.Relabel) []*Change {
	for _, relabel := range relabels {
		change := changeTo(changes, relabel.Ref)
		if change == nil {
			change = &Change{Ref: relabel.Ref, Previous: object.New(relabel.Ref, nil), Wanted: object.New(relabel.Ref, nil), MarksOnly: true}
			changes = append(changes, change)
		}

		for key, value := range relabel.Labels {
			if value != "" {
				object.SetLabel(change.Wanted, key, value)
				continue
			}
			// A patch removes the label that was rendered before, and is not now.
			object.SetLabel(change.Previous, key, "unwanted")
			delete(object.Ensure(change.Wanted.Object, "metadata", "labels"), key)
		}
	}
	return changes
}

// changeTo finds the change to an object, or nil.
func changeTo(changes []*Change, ref object.Ref) *Change {
	if i := slices.IndexFunc(changes, func(c *Change) bool { return c.Ref == ref }); i >= 0 {
		return changes[i]
	}
	return nil
}

// namespaceIn finds a namespace by name. One that is not listed has no marks.
func namespaceIn(namespaces []component.Namespace, name string) component.Namespace {
	if i := slices.IndexFunc(namespaces, func(n component.Namespace) bool { return n.Name == name }); i >= 0 {
		return namespaces[i]
	}
	return component.Namespace{Name: name}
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
			isEmptied := !namespace.Users && slices.Contains(r.Remove, entry.Name)
			isShared := r.stillUsed(func(e record.Entry) bool { return hasNamespace(e.Namespaces, ref.Name) })
			if !isEmptied || isShared || changeTo(step.Direct, ref) != nil {
				continue
			}
			live, err := r.live.get(ref)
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
	return step, cmp.Or(r.traceDeletions(ctx, step), r.checkGitOps(step))
}
