package impact

import (
	"fmt"
	"slices"
	"strings"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/plan"
)

// Impact is what a reviewer wants to know of a plan before reading its diff. Its text is masked and clean.
type Impact struct {
	// Added is the change in what the cluster's pods request. It is negative for a removal.
	Added Cost
	// Restarts names the workloads whose pods are replaced.
	Restarts []string
	// Exposed describes the Services that become reachable from outside the cluster.
	Exposed []string
	// NewImages are those of new workloads. ChangedImages are written as "old → new".
	NewImages, ChangedImages []string
	// These name what is written or deleted, each after the symbol of what happens to it.
	CRDs, Webhooks, ClusterRoles []string
}

// Of reads a plan for a cluster with a number of nodes.
func Of(p *plan.Plan, nodes int) Impact {
	var i Impact
	for _, step := range p.Steps {
		for _, ref := range step.Restarts() {
			i.Restarts = append(i.Restarts, ref.String())
		}
		rendered := step.Rendered()
		for _, change := range step.All() {
			if change.Op.Writes() && !change.MarksOnly {
				i.noteCost(change, rendered, nodes)
				i.noteExposure(change)
				i.noteImages(change)
				i.noteClusterWide(change)
			}
		}
	}

	for _, list := range []*[]string{&i.Restarts, &i.Exposed, &i.NewImages, &i.ChangedImages, &i.CRDs, &i.Webhooks, &i.ClusterRoles} {
		for n, line := range *list {
			(*list)[n] = strings.ReplaceAll(p.Masker.Safe(line), "\n", " ")
		}
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return i
}

func (i *Impact) noteCost(change *plan.Change, rendered []object.Object, nodes int) {
	var running int64
	if change.Live != nil {
		running = replicas(change.Live, nil, nodes)
		i.Added = i.Added.Plus(onePod(change.Live), -running)
	}
	if change.Wanted == nil || change.Op == plan.Delete {
		return
	}
	wanted := replicas(change.Wanted, rendered, nodes)
	if object.Map(change.Wanted.Object, "spec")["replicas"] == nil {
		wanted = max(wanted, running) // an autoscaler's replicas stay
	}
	i.Added = i.Added.Plus(onePod(change.Wanted), wanted)
}

func (i *Impact) noteExposure(change *plan.Change) {
	if how := Exposure(change.Wanted); how != "" && change.Op != plan.Delete && how != Exposure(change.Live) {
		var ports []string
		for _, port := range object.Maps(change.Wanted.Object, "spec", "ports") {
			ports = append(ports, fmt.Sprint(port["port"]))
		}
		i.Exposed = append(i.Exposed, fmt.Sprintf("a %s for %s/%s, on %s", how, change.Ref.Namespace, change.Ref.Name, strings.Join(ports, ", ")))
	}
}

// The ways in from outside the cluster.
const (
	LoadBalancer = "load balancer"
	NodePort     = "node port"
)

// Exposure says by which of them a Service is reached. It is "" for anything else.
func Exposure(o object.Object) string {
	if o == nil || o.GetAPIVersion() != "v1" || o.GetKind() != "Service" {
		return ""
	}
	return map[string]string{"LoadBalancer": LoadBalancer, "NodePort": NodePort}[object.Text(o.Object, "spec", "type")]
}

func (i *Impact) noteImages(change *plan.Change) {
	if change.Wanted == nil || change.Op == plan.Delete {
		return
	}
	before := map[string]string{}
	if change.Live != nil {
		for _, container := range object.Containers(change.Live) {
			before[object.Text(container, "name")] = object.Text(container, "image")
		}
	}

	for _, container := range object.Containers(change.Wanted) {
		old, image := before[object.Text(container, "name")], object.Text(container, "image")
		switch {
		case image == old || image == "" || image == "auto": // the mesh's injector fills in "auto"
		case old == "":
			i.NewImages = append(i.NewImages, image)
		default:
			i.ChangedImages = append(i.ChangedImages, old+" → "+strings.TrimPrefix(image, old[:strings.LastIndex(old, ":")+1]))
		}
	}
}

func (i *Impact) noteClusterWide(change *plan.Change) {
	lists := map[string]*[]string{
		object.KindCRD: &i.CRDs, diff.MutatingWebhooks: &i.Webhooks, diff.ValidatingWebhooks: &i.Webhooks, "ClusterRole": &i.ClusterRoles,
	}
	if list := lists[change.Ref.Kind]; list != nil {
		*list = append(*list, change.Op.Symbol()+" "+change.Ref.Name)
	}
}
