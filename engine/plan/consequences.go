package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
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

// takeOverSecrets sees to the Certificates that fill the step's Secrets. cert-manager
// issues again as soon as a Secret holds a key that it did not ask for.
func (r *run) takeOverSecrets(ctx context.Context, step *Step) error {
	for _, secret := range step.All() {
		if !fillsTLS(secret.Wanted) {
			continue
		}
		certificates, err := r.certificatesIn(ctx, secret.Ref.Namespace)
		if err != nil {
			return err
		}
		for _, certificate := range certificates {
			if object.Text(certificate.Object, "spec", "secretName") == secret.Ref.Name {
				r.takeOverSecret(step, secret, certificate)
			}
		}
	}
	return nil
}

// expectCertificates starts on the lists that takeOverSecrets will need.
func (r *run) expectCertificates(ctx context.Context, step *Step) {
	for _, o := range step.Rendered() {
		if r.Cluster != nil && fillsTLS(o) {
			go func() { _, _ = r.certificatesIn(ctx, o.GetNamespace()) }()
		}
	}
}

func (r *run) certificatesIn(ctx context.Context, namespace string) ([]object.Object, error) {
	return r.certificates.Get(namespace, func() ([]object.Object, error) {
		return r.listIfAllowed(ctx, servedKind{"cert-manager.io/v1", "Certificate"}, namespace)
	})
}

func fillsTLS(o object.Object) bool {
	if o == nil || o.GetKind() != "Secret" {
		return false
	}
	return object.Text(o.Object, "data", "tls.key")+object.Text(o.Object, "stringData", "tls.key") != ""
}

func (r *run) takeOverSecret(step *Step, secret *Change, certificate object.Object) {
	ref := object.RefOf(certificate)
	if i := slices.IndexFunc(step.Changes, func(c *Change) bool { return c.Op == Delete && c.Ref.Key() == ref.Key() }); i >= 0 {
		step.Changes[i].First = true
		return
	}

	release, namespace := helm.Owner(certificate)
	ofSameBlock := release != "" && slices.ContainsFunc(r.Inventory.Components, func(e record.Entry) bool {
		return e.Release == release && e.Namespace == namespace && e.Owner == step.Owner
	})
	switch {
	case ofSameBlock && r.claims()[ref.Key()] == nil:
		step.Direct = append(step.Direct, &Change{Ref: ref, Op: Delete, Live: certificate, First: true})
	case secret.Op.Writes():
		step.Problems = append(step.Problems, problem.Problem{
			Check: CheckSharedSecret, Object: secret.Ref.String(),
			Cause: "is filled by cert-manager for " + ref.String() + ", which would overwrite what this component writes",
			Next:  "delete that Certificate, or have the component use the Secret as it is",
		})
	}
}

// checkHooks refuses to let a hook take the place of an object that no hook made.
func (r *run) checkHooks(_ context.Context, step *Step) error {
	named := slices.DeleteFunc(slices.Clone(step.Hooks()), func(hook object.Object) bool { return hook.GetName() == "" })
	for _, hook := range named {
		r.live.expect(object.RefOf(hook))
	}

	for _, hook := range named {
		ref := object.RefOf(hook)
		live, err := r.live.get(ref)
		if err != nil {
			return err
		}

		deletable := helm.DeletedAt(hook, helm.BeforeCreation) || helm.DeletedAt(hook, helm.OnSuccess) || helm.DeletedAt(hook, helm.OnFailure)
		switch {
		case live == nil, HoldsData(ref) && !deletable: // the hook uses it as it is
		case !step.MayReplace(live):
			step.Displaced = append(step.Displaced, live.GetUID())
			step.Problems = append(step.Problems, problem.Problem{
				Check: CheckHookReplaces, Object: ref.String(), Cause: "is not this release's, and a hook of the same name would replace it",
				Next: "rename or delete the object, or turn the hook off",
			})
		case HoldsData(ref) && helm.DeletedAt(hook, helm.BeforeCreation):
			step.warn(ref.String(), "is deleted with all that it holds, and made anew, since it is a hook", "save what you need first, or turn the hook off")
		}
	}
	return nil
}

// MayReplace reports whether one of the step's hooks may delete a live object of the same name.
func (s *Step) MayReplace(live object.Object) bool {
	return s.owns(live) || helm.IsHook(live) || slices.Contains(s.Displaced, live.GetUID())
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
