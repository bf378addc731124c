package monitor

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/values"
)

// YAML reads objects as they are now. It masks the secret values of meshup's releases, and whatever else looks like a secret.
func (m *Monitor) YAML(ctx context.Context, refs []object.Ref) (string, error) {
	m.learnSecrets()
	var documents []string
	for _, ref := range refs {
		live, err := m.cluster.Get(ctx, ref)
		if err != nil {
			return "", problem.From(err).Map(text.Clean)
		}
		if live == nil {
			documents = append(documents, "# "+text.Line(ref.String())+" does not exist\n")
			continue
		}
		live.SetManagedFields(nil)
		unstructured.RemoveNestedField(live.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)

		var byLook text.Masker
		byLook.Add(values.SecretsOfObjects([]object.Object{live})...)
		hidden := byLook.MaskAll(diff.Cover{Masker: m.masker}.Hide(live.Object))
		documents = append(documents, text.Clean(object.YAML(hidden)))
	}
	return strings.Join(documents, "---\n"), nil
}
