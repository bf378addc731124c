package opstest

import (
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
)

// Borrow is Create for a shared sandbox: all but the namespaces are deleted when the test ends.
func (u *User) Borrow(manifest string) {
	u.t.Helper()
	u.Create(manifest)
	objects, err := object.Parse([]byte(manifest))
	require.NoError(u.t, err)
	u.t.Cleanup(func() {
		for _, o := range objects {
			if o.GetKind() != "Namespace" {
				require.NoError(u.t, u.Cluster.Delete(context.Background(), object.RefOf(o)))
			}
		}
	})
}

// ForeignRevision is the outline of an Istio revision, with one tag, that something other than
// meshup installed. It needs no chart, and injects nothing. caBundle is in base64, or "".
func ForeignRevision(namespace, version, tag, caBundle string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod-%[2]s, namespace: %[1]s, labels: {app: istiod, istio.io/rev: %[2]s}}
spec:
  selector: {matchLabels: {outline: %[2]s}}
  template: {metadata: {labels: {outline: %[2]s}}, spec: {containers: [{name: discovery, image: "pilot:%[3]s"}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: istio-revision-tag-%[4]s, labels: {istio.io/rev: %[2]s, istio.io/tag: %[4]s}}
webhooks: [{name: rev.istio.io, admissionReviewVersions: [v1], sideEffects: None,
  clientConfig: {caBundle: "%[5]s", service: {namespace: %[1]s, name: istiod-%[2]s}}}]
`, namespace, revisionOf(version), version, tag, caBundle)
}

// ForeignApp is App with the proxy of a ForeignRevision already in it. template is sidecar or gateway.
func ForeignApp(namespace, name, version, template string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}, annotations: {istio.io/rev: %[3]s, sidecar.istio.io/status: "{}", inject.istio.io/templates: %[5]s}}
    spec: {containers: [{name: app, image: "app:1"}, {name: istio-proxy, image: "proxyv2:%[4]s"}]}
`, namespace, name, revisionOf(version), version, template)
}

func revisionOf(version string) string { return strings.ReplaceAll(version, ".", "-") }
