package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
)

// Collateral is what a step's deletions reach beyond their own objects.
type Collateral struct {
	// Doomed has every object that goes, directly or not.
	Doomed map[types.UID]bool
	// Spared objects are to stay although an owner is doomed. They let go of that owner before anything is deleted.
	Spared []object.Ref
	// Retaining StatefulSets would delete their claims, and are first told to retain them.
	Retaining []object.Ref
}

// scan reads the whole cluster's metadata, once for a plan.
func (r *run) scan(ctx context.Context) (*kube.Scan, error) {
	r.scanOnce.Do(func() {
		r.scanned, r.scanErr = r.Cluster.Scan(ctx, helm.NameAnnotation, helm.NamespaceAnnotation, helm.PolicyAnnotation)
	})
	return r.scanned, r.scanErr
}

func (s *Step) withOp(op Op) []*Change {
	return slices.DeleteFunc(s.All(), func(c *Change) bool { return c.Op != op })
}

// traceDeletions lists what Kubernetes would delete along with the step's objects, and spares what is to stay.
func (r *run) traceDeletions(ctx context.Context, step *Step) error {
	deletions := step.withOp(Delete)
	if len(deletions) == 0 {
		return nil
	}
	scan, err := r.scan(ctx)
	if err != nil {
		return err
	}
	step.Problems = append(step.Problems, uncheckedKinds(scan)...)

	t := r.newTrace(step, scan)
	for _, c := range deletions {
		t.doomed[c.Live.GetUID()] = true
	}
	for _, c := range deletions {
		names, err := r.worthListing(ctx, t, t.follow(c.Live))
		if err != nil {
			return err
		}
		step.Problems = append(step.Problems, takesWithIt(c.Ref, names)...)
	}

	step.Collateral.Doomed = t.doomed
	step.Collateral.Spared = object.Union(step.Collateral.Spared, t.spared...)
	for _, c := range step.withOp(Keep) {
		if t.doomed[c.Live.GetUID()] {
			step.refuse(c.Ref.String(), "cannot be kept, since its namespace or its CRD is deleted", "leave out --delete-data")
		}
	}
	return nil
}

// trace follows deletions through namespaces, CRDs and owner references.
type trace struct {
	objects    map[types.UID]kube.Metadata
	dependents map[types.UID][]kube.Metadata
	services   map[object.Ref]bool
	// stays is true of an object that the plan keeps, and leaves of one that another step of it may delete.
	stays, leaves func(kube.Metadata) bool

	doomed map[types.UID]bool
	spared []object.Ref
}

func indexed(objects []kube.Metadata) *trace {
	t := &trace{
		objects: map[types.UID]kube.Metadata{}, dependents: map[types.UID][]kube.Metadata{},
		services: map[object.Ref]bool{}, doomed: map[types.UID]bool{},
	}
	for _, o := range objects {
		t.objects[o.UID] = o
	}
	for _, o := range t.objects {
		for _, owner := range o.Owners {
			t.dependents[owner.UID] = append(t.dependents[owner.UID], o)
		}
		if o.Kind == "Service" {
			t.services[o.Ref] = true
		}
	}
	return t
}

func (r *run) newTrace(step *Step, scan *kube.Scan) *trace {
	objects := slices.Clone(scan.Objects)
	kept := map[string]bool{}
	for _, c := range step.All() {
		if c.Live != nil {
			objects = append(objects, kube.MetadataOf(c.Ref, c.Live)) // the user may read these without the right to list them
		}
		kept[c.Ref.Key()] = c.Op == Keep
	}
	for _, entry := range r.Inventory.Components {
		for _, ref := range entry.Kept {
			kept[ref.Key()] = kept[ref.Key()] || !r.deletesDataOf(entry)
		}
	}

	t := indexed(objects)
	t.leaves = func(o kube.Metadata) bool { return r.removesRelease(releaseOf(o)) }
	t.stays = func(o kube.Metadata) bool {
		markedToStay := helm.Keeps(o.Annotations[helm.PolicyAnnotation]) && t.leaves(o) && !r.DeleteData
		return kept[o.Key()] || markedToStay || r.claims()[o.Key()] != nil
	}
	return t
}

func releaseOf(o kube.Metadata) (name, namespace string) {
	return o.Annotations[helm.NameAnnotation], o.Annotations[helm.NamespaceAnnotation]
}

func (r *run) deletesDataOf(entry record.Entry) bool {
	return r.DeleteData && slices.Contains(r.Remove, entry.Name)
}

// follow dooms all that goes with one deleted object, and returns it.
func (t *trace) follow(deleted object.Object) (taken []kube.Metadata) {
	owners := []types.UID{deleted.GetUID()}
	doom := func(o kube.Metadata) {
		t.doomed[o.UID] = true
		owners = append(owners, o.UID)
		taken = append(taken, o)
	}
	for _, o := range t.contents(deleted) {
		if !t.doomed[o.UID] {
			doom(o)
		}
	}

	for i := 0; i < len(owners); i++ {
		for _, o := range t.dependents[owners[i]] {
			switch {
			case t.doomed[o.UID]:
			case t.stays(o):
				t.spared = append(t.spared, o.Ref)
			case !slices.ContainsFunc(o.Owners, t.survives):
				doom(o)
			}
		}
	}
	return taken
}

func (t *trace) survives(reference metav1.OwnerReference) bool {
	owner, exists := t.objects[reference.UID]
	return exists && !t.doomed[owner.UID] && !t.leaves(owner)
}

// contents returns the objects in a namespace, or of a CRD's kind. Any other object has none.
func (t *trace) contents(container object.Object) []kube.Metadata {
	var holds func(kube.Metadata) bool
	switch container.GetKind() {
	case "Namespace":
		holds = func(o kube.Metadata) bool { return o.Namespace == container.GetName() }
	case object.KindCRD:
		group := object.Text(container.Object, "spec", "group")
		kind := object.Text(container.Object, "spec", "names", "kind")
		holds = func(o kube.Metadata) bool { return o.Kind == kind && o.GVK().Group == group }
	default:
		return nil
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(t.objects)), func(o kube.Metadata) bool { return !holds(o) })
}

// routine reports what Kubernetes itself makes for a workload, a Service or a namespace. Nobody would save it.
func (t *trace) routine(o kube.Metadata) bool {
	switch o.GVK().GroupKind().String() {
	case "Pod", "ReplicaSet.apps", "ControllerRevision.apps", "EndpointSlice.discovery.k8s.io":
		return len(o.Owners) > 0
	case "Endpoints":
		return t.services[object.Service(o.Namespace, o.Name)]
	case "ServiceAccount":
		return o.Name == "default"
	case "ConfigMap":
		return o.Name == "kube-root-ca.crt"
	}
	return false
}

// worthListing names the objects, less the routine ones and those that the plan shows elsewhere.
func (r *run) worthListing(ctx context.Context, t *trace, taken []kube.Metadata) (names []string, err error) {
	for _, o := range taken {
		shown, err := r.goesWithItsComponent(ctx, o)
		if err != nil {
			return nil, err
		}
		if !shown && !t.routine(o) {
			names = append(names, o.String())
		}
	}
	return names, nil
}

// goesWithItsComponent goes by the release's manifest, since tools copy Helm's annotations to other objects.
func (r *run) goesWithItsComponent(ctx context.Context, o kube.Metadata) (bool, error) {
	isHistory := o.Kind == "Secret" && o.Labels["owner"] == "helm" && r.removesRelease(o.Labels["name"], o.Namespace)
	isData := slices.ContainsFunc(r.Inventory.Components, func(e record.Entry) bool { return r.deletesDataOf(e) && slices.Contains(e.Kept, o.Ref) })
	if isHistory || isData {
		return true, nil
	}

	name, namespace := releaseOf(o)
	if !r.removesRelease(name, namespace) {
		return false, nil
	}
	manifest, err := r.manifestOf(ctx, namespace, name)
	return slices.ContainsFunc(manifest, func(rendered object.Object) bool {
		return rendered.GetKind() == o.Kind && rendered.GetName() == o.Name && slices.Contains([]string{"", o.Namespace}, rendered.GetNamespace())
	}), err
}

func takesWithIt(deleted object.Ref, names []string) problem.List {
	if len(names) == 0 {
		return nil
	}
	next := "save what you need first, or take the owner reference off what is to stay"
	if HoldsData(deleted) {
		next = "save what you need first, or leave out --delete-data"
	}
	slices.SortFunc(names, strings.Compare)
	return problem.List{{Warning: true, Object: deleted.String(), Cause: "takes " + text.Count(len(names), "object") + " with it", Evidence: names, Next: next}}
}

func uncheckedKinds(scan *kube.Scan) problem.List {
	if len(scan.Unchecked) == 0 {
		return nil
	}
	return problem.List{{
		Warning: true, Object: "what goes with the deleted objects", Cause: "these kinds were not checked, since they cannot be listed",
		Evidence: scan.Unchecked, Next: "look at them yourself, or plan again once they answer and you may list them in all namespaces",
	}}
}

// besideTheRecords lists what else is in meshup's own namespace, which goes after the last component's data.
func (r *run) besideTheRecords(ctx context.Context) problem.List {
	stays := func(e record.Entry) bool { return !r.deletesDataOf(e) }
	if !r.DeleteData || len(r.Components) > 0 || slices.ContainsFunc(r.Inventory.Components, stays) {
		return nil
	}
	home, err := r.live.get(object.Namespace(record.Namespace))
	if home == nil || object.Annotation(home, record.CreatedAnnotation) == "" {
		return problem.From(err)
	}
	scan, err := r.scan(ctx)
	if err != nil {
		return problem.From(err)
	}

	t := indexed(scan.Objects)
	others := slices.DeleteFunc(t.contents(home), func(o kube.Metadata) bool {
		return slices.Contains([]object.Ref{record.InventoryRef, record.ConfigRef, lock.Ref}, o.Ref) || record.IsRun(o.Ref)
	})
	names, err := r.worthListing(ctx, t, others)
	return slices.Concat(takesWithIt(object.RefOf(home), names), uncheckedKinds(scan), problem.From(err))
}

// gainedContents reports whether a namespace or CRD that the step deletes holds something that its preview did not list.
func (r *run) gainedContents(ctx context.Context, step *Step) (bool, error) {
	containers := slices.DeleteFunc(step.withOp(Delete), func(c *Change) bool { return c.Ref.Kind != "Namespace" && c.Ref.Kind != object.KindCRD })
	if len(containers) == 0 {
		return false, nil
	}
	scan, err := r.scan(ctx)
	if err != nil {
		return false, err
	}

	t := indexed(scan.Objects)
	isNew := func(o kube.Metadata) bool { return !step.Collateral.Doomed[o.UID] && !t.routine(o) }
	return slices.ContainsFunc(containers, func(c *Change) bool { return slices.ContainsFunc(t.contents(c.Live), isNew) }), nil
}
