package operators

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox/internal/pki"
)

// SignedBy is an annotation on istio-ca-root-cert, with the common name of the CA from cacerts that istiod signs with.
const SignedBy = "sandbox.meshup.io/signed-by"

const pluggedSecret = "cacerts"

// meshCA is the CA in one istiod's memory. plugged is nil for a root of its own.
type meshCA struct {
	roots   []byte
	plugged *pki.Pair
}

// started lists the ready pods that have loaded their CA, oldest first.
func (i istiod) started() []*corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(i.program.Ready()), func(pod *corev1.Pod) bool { return i.loaded[pod.UID].roots == nil })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// loadAuthorities does as istiod does. It chooses between cacerts and a root of its own only as it starts.
// From then on it takes up a change to cacerts only if the roots are the same to the byte.
func (i istiod) loadAuthorities(ctx context.Context) error {
	for _, pod := range i.program.Ready() {
		current, started := i.loaded[pod.UID]
		secret, exists := i.Secrets.Get(pod.Namespace, pluggedSecret)
		if !started && !exists { // the cache may be behind the pod's
			var err error
			secret, err = i.Client.CoreV1().Secrets(pod.Namespace).Get(ctx, pluggedSecret, metav1.GetOptions{})
			exists = err == nil
			if !exists && !apierrors.IsNotFound(err) {
				return err
			}
		}

		mounted := meshCA{roots: i.CA.CertPEM}
		if exists {
			mounted = readAuthority(secret.Data)
		}
		reloads := current.plugged != nil && mounted.plugged != nil && bytes.Equal(current.roots, mounted.roots)
		if started && !reloads {
			continue
		}

		if mounted.plugged != nil {
			i.Signers.Store(pod.UID, mounted.plugged)
		}
		i.loaded[pod.UID] = mounted
	}
	return nil
}

// readAuthority prefers the keys of a TLS Secret. With files that it cannot read, an istiod serves nothing.
func readAuthority(data map[string][]byte) meshCA {
	roots := data["root-cert.pem"]
	chain := slices.Concat(data["ca-cert.pem"], data["cert-chain.pem"])
	key := data["ca-key.pem"]
	if data[corev1.TLSCertKey] != nil {
		roots, chain, key = data["ca.crt"], data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]
	}
	pair, err := pki.Parse(chain, key)
	if err != nil {
		return meshCA{}
	}
	return meshCA{roots: roots, plugged: pair}
}
