package plan

import (
	"context"
	"slices"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
)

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
