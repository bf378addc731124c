package opstest

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/object"
)

// GitOpsKinds is the outline of Flux's and Argo CD's CRDs. No controller acts on their objects.
func GitOpsKinds() (manifest string) {
	for _, kind := range [][3]string{
		{"helm.toolkit.fluxcd.io", "v2", "HelmRelease"}, {"kustomize.toolkit.fluxcd.io", "v1", "Kustomization"}, {"argoproj.io", "v1alpha1", "Application"},
	} {
		manifest += fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind[0], kind[1], kind[2], strings.ToLower(kind[2])+"s")
	}
	return manifest
}

// ApplyAs applies a manifest server-side under a field manager's name, as Flux and Argo CD do.
func (u *User) ApplyAs(manager, manifest string) {
	u.t.Helper()
	objects, err := object.Parse([]byte(manifest))
	require.NoError(u.t, err)
	for _, o := range objects {
		client, _ := u.Cluster.Resource(object.RefOf(o))
		_, err := client.Apply(u.t.Context(), o.GetName(), o, metav1.ApplyOptions{FieldManager: manager, Force: true})
		require.NoError(u.t, err)
	}
}
