package plan

import (
	"cmp"
	"context"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// The checks that keep a step from taking what is someone else's.
const (
	CheckHookReplaces problem.Check = "hook-replaces-object"
	CheckSharedSecret problem.Check = "shared-secret"
	CheckAddress      problem.Check = "load-balancer-address"
)

// planConsequences adds to an install or upgrade what it means for objects that it does not render.
func (r *run) planConsequences(ctx context.Context, step *Step) error {
	if r.Cluster == nil {
		return nil
	}
	if err := r.planVolumes(ctx, step); err != nil {
		return err
	}
	if err := r.takeOverSecrets(ctx, step); err != nil {
		return err
	}
	return r.traceDeletions(ctx, step)
}

// checkAddresses refuses an upgrade that gives up a load balancer. Clients and DNS know its address, and a new one gets another.
func checkAddresses(step *Step) {
	for _, c := range step.Changes {
		if c.Ref.APIVersion != "v1" || c.Ref.Kind != "Service" || c.Live == nil || !c.Op.Writes() {
			continue
		}
		var addresses []string
		for _, ingress := range object.Maps(c.Live.Object, "status", "loadBalancer", "ingress") {
			addresses = append(addresses, cmp.Or(object.Text(ingress, "ip"), object.Text(ingress, "hostname")))
		}

		if len(addresses) > 0 && serviceTypeAfter(c) != "LoadBalancer" {
			step.Problems = append(step.Problems, problem.Problem{
				Check: CheckAddress, Object: c.Ref.String(), Cause: "would lose its load balancer's address, " + strings.Join(addresses, ", "),
				Next: "keep its name and the type LoadBalancer until no client or DNS record uses that address",
			})
		}
	}
}

// serviceTypeAfter is "" for a Service that goes, or returns to the default type.
func serviceTypeAfter(c *Change) string {
	typeOf := func(service object.Object) string {
		if service == nil {
			return ""
		}
		return object.Text(service.Object, "spec", "type")
	}
	leftToOthers := c.Wanted != nil && typeOf(c.Wanted) == "" && typeOf(c.Previous) == ""
	if leftToOthers {
		return typeOf(c.Live)
	}
	return typeOf(c.Wanted)
}
