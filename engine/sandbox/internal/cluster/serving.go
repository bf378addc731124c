package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/sandbox/internal/pki"
)

// keyPairNames are the entries under which charts keep a certificate and its key.
var keyPairNames = []struct{ cert, key string }{{"tls.crt", "tls.key"}, {"server.crt", "server.key"}, {"cert", "key"}}

// Host is the name by which the API server verifies a Service.
func Host(service *corev1.Service) string { return service.Name + "." + service.Namespace + ".svc" }

// ServingSecret returns the certificate that names the Service among its namespace's
// Secrets, preferring one that the pod mounts, or nil.
func (c *Cluster) ServingSecret(service *corev1.Service, pod *corev1.Pod) *pki.Pair {
	var mounted []*corev1.Secret
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		if secret, ok := c.Secrets.Get(pod.Namespace, volume.Secret.SecretName); ok {
			mounted = append(mounted, secret)
		}
	}
	for _, secret := range slices.Concat(mounted, c.Secrets.In(service.Namespace)) {
		for _, names := range keyPairNames {
			pair, err := pki.Parse(secret.Data[names.cert], secret.Data[names.key])
			if err == nil && pair.TLS.Leaf.VerifyHostname(Host(service)) == nil {
				return pair
			}
		}
	}
	return nil
}
