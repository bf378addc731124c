package linkerd

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// The certificates that rotations replace, beside issuerName.
const (
	signingAnchor       = "the trust anchor that signs the issuer"
	injectorCertificate = "the proxy injector's certificate"
)

const (
	rootsAnnotation = "linkerd.io/trust-root-sha256"
	// afterGrace is how long past its grace period a deleted pod is waited for. One that lingers longer is on a lost node.
	afterGrace = 30 * time.Second
)

// Trust implements spec.Rotatable. It looks at the pods themselves, since some cannot be restarted.
func (p *proxies) Trust() spec.Trust {
	issuer := p.issuer()
	trust := spec.Trust{Lapsed: lapsed(issuer, p.roots, time.Now()), Fingerprints: map[string]string{}}
	if issuer != nil {
		trust.Fingerprints[issuerName] = pki.Fingerprint(issuer.Cert)
	}
	if root := rootOf(issuer, p.roots); root != nil {
		trust.Fingerprints[signingAnchor] = pki.Fingerprint(root)
	}
	injector := object.Secret(p.namespace, webhooks[controlPlaneName][0].secret())
	if served := pairInSecret(spec.WatchedOne[*corev1.Secret](p.live, injector)); served != nil {
		trust.Fingerprints[injectorCertificate] = pki.Fingerprint(served.Cert)
	}

	for _, pod := range watch.ByName(spec.Watched[*corev1.Pod](p.live, watch.Pods, "")) {
		switch {
		case health.PodEnded(pod) || !p.hasOldRoots(pod):
		case pod.DeletionTimestamp == nil:
			trust.OldRoots = append(trust.OldRoots, "Pod "+pod.Namespace+"/"+pod.Name)
		case time.Since(pod.DeletionTimestamp.Time) < afterGrace:
			trust.Stopping++
		}
	}
	return trust
}

func (p *proxies) hasOldRoots(pod *corev1.Pod) bool {
	if d := p.plane[pod.Labels[componentLabel]]; d != nil && p.isPlane(pod) {
		return pod.DeletionTimestamp != nil || pod.Annotations[rootsAnnotation] != d.Spec.Template.Annotations[rootsAnnotation]
	}
	return p.Running(pod).OldRoots
}

// issuer reads the one in use from its Secret, since it may have been renewed after the last run. It may be nil.
func (p *proxies) issuer() *pki.Pair {
	return pairInSecret(spec.WatchedOne[*corev1.Secret](p.live, object.Secret(p.namespace, issuerSecret)))
}

// pairInSecret reads a certificate and its key, under the usual names or the chart's.
func pairInSecret(secret *corev1.Secret) *pki.Pair {
	if secret == nil {
		return nil
	}
	cert, key := corev1.TLSCertKey, corev1.TLSPrivateKeyKey
	if secret.Data[cert] == nil {
		cert, key = chartCert, chartKey
	}
	pair, _ := pki.Parse(secret.Data[cert], secret.Data[key]) // one that is broken is no pair
	return pair
}
