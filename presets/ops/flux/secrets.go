package flux

import (
	"reflect"
	"regexp"
	"slices"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/values"
)

// CheckPatchText refuses to export a patch with text that only reads like a secret.
const CheckPatchText problem.Check = "flux-patch-text"

// splitValues parts a release's values into those that may be in Git, and the rest.
// A list with a secret in it is withheld whole, since Flux merges only maps.
func (e *exporter) splitValues(step *plan.Step) (open, withheld map[string]any) {
	open, withheld = helm.PlainValues(step.Content.Values), map[string]any{}
	secretPaths := values.MaybeSecret(open, step.Content.SecretPaths)
	for _, leaf := range values.Leaves(open) {
		isUnderLeaf := func(path []string) bool {
			return len(path) >= len(leaf.Path) && slices.Equal(path[:len(leaf.Path)], leaf.Path)
		}
		if slices.ContainsFunc(secretPaths, isUnderLeaf) || e.isMasked(leaf.Value) && !isCertificates(leaf.Value) {
			leaf.Put(withheld)
			values.Remove(open, leaf.Path)
		}
	}
	return open, withheld
}

// isMasked reports a value that holds a secret which the plan knows from elsewhere.
func (e *exporter) isMasked(value any) bool {
	return !reflect.DeepEqual(e.plan.Masker.MaskAll(value), value)
}

var onlyCertificates = regexp.MustCompile(`^(\s*-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----)+\s*$`)

// isCertificates reports a value that is public, although it may share a line with its key's PEM, which holds the public key too.
func isCertificates(value any) bool {
	pem, _ := value.(string)
	return onlyCertificates.MatchString(pem)
}

func (e *exporter) holdsSecret(o object.Object) bool {
	if o.GetKind() == object.KindCRD { // a schema only describes passwords
		return false
	}
	return o.GetKind() == "Secret" || len(values.MaybeSecret(o.Object, nil)) > 0 || e.isMasked(o.Object)
}

// checkPatch refuses a patch that holds a secret. A HelmRelease can take values from a Secret, but no patches.
func (e *exporter) checkPatch(step *plan.Step, p patch.Patch) {
	refusal := problem.Problem{
		At: p.At, Object: "a patch of " + step.Name, Cause: "holds a secret, and Flux can take a patch only from Git",
		Next: "set it through `secretValues`, or have the patch refer to a Secret; then apply",
	}
	isMasked := func(fields map[string]any) bool { return e.isMasked(fields) }
	looksSecret := func(fields map[string]any) bool { return len(values.MaybeSecret(fields, nil)) > 0 }

	switch {
	case len(p.Secrets()) > 0 || slices.ContainsFunc(p.Writes(), isMasked):
		e.Problems = append(e.Problems, refusal)
	case slices.ContainsFunc(p.Writes(), looksSecret):
		refusal.Check, refusal.Cause = CheckPatchText, "holds text that reads like a key, and Flux can take a patch only from Git"
		e.Problems = append(e.Problems, refusal)
	}
}

// addSecret returns the name that it is given.
func (e *exporter) addSecret(name string, data map[string]string) string {
	if !slices.ContainsFunc(e.Secrets, func(secret object.Object) bool { return secret.GetName() == name }) {
		e.Secrets = append(e.Secrets, object.New(object.Secret(e.Namespace, name), map[string]any{"stringData": data}))
	}
	return name
}
