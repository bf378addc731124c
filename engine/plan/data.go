package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/object"
)

// HoldsData reports whether deleting the object would take users' data with it.
func HoldsData(ref object.Ref) bool {
	return ref.Kind == object.KindCRD || ref.APIVersion == "v1" && slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "PersistentVolume"}, ref.Kind)
}

// stampVersion notes on a CRD which version it came from, since few say so themselves.
func stampVersion(o object.Object, step *Step, chart *helm.Chart) {
	if o.GetKind() != object.KindCRD || step.Version == "" {
		return
	}
	origin := step.Name
	if chart != nil {
		origin = chart.Name
	}
	object.Annotate(o, "meshup.io/"+origin[:min(len(origin), 50)]+"-version", step.Version)
}

// newerCRD reports whether writing wanted over live would downgrade a CRD.
func newerCRD(wanted, live object.Object) bool {
	if wanted.GetKind() != object.KindCRD {
		return false
	}
	for _, section := range []string{"labels", "annotations"} {
		for key := range object.Map(wanted.Object, "metadata", section) {
			if strings.HasSuffix(key, "version") && !strings.HasPrefix(key, "controller-gen") &&
				older(object.Text(wanted.Object, "metadata", section, key), object.Text(live.Object, "metadata", section, key)) {
				return true
			}
		}
	}
	return false
}

// strandedVersion names an API version that objects are stored in and wanted would drop.
func strandedVersion(wanted, live object.Object) string {
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	for _, version := range stored {
		if !slices.ContainsFunc(object.Maps(wanted.Object, "spec", "versions"), func(v map[string]any) bool { return v["name"] == version }) {
			return version
		}
	}
	return ""
}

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
