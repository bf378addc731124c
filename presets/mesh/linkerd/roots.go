package linkerd

import (
	"crypto/x509"
	"slices"
	"time"

	"meshup/engine/pki"
	"meshup/presets/kit"
)

// sameRoots minds the order: a rotation changes it to tell which pods started after the issuer was switched.
func sameRoots(a, b []*x509.Certificate) bool {
	return slices.EqualFunc(a, b, (*x509.Certificate).Equal)
}

// rootOf returns the root that signed a pair's chain, expired or not, or nil.
func rootOf(pair *pki.Pair, roots []*x509.Certificate) *x509.Certificate {
	if pair == nil {
		return nil
	}
	for _, cert := range kit.CertificatesIn(pair.CertPEM) {
		for _, root := range roots {
			if cert.Equal(root) || cert.CheckSignatureFrom(root) == nil {
				return root
			}
		}
	}
	return nil
}

func signs(anchor *x509.Certificate, pair *pki.Pair) bool {
	return rootOf(pair, []*x509.Certificate{anchor}) != nil
}

// lapsed reports whether expiry has left no proxy a valid certificate. No
// restarted pod can start then, and there is no trust left to keep. issuer may be nil.
func lapsed(issuer *pki.Pair, roots []*x509.Certificate, now time.Time) bool {
	valid := func(cert *x509.Certificate) bool { return cert.NotAfter.After(now) }
	if root := rootOf(issuer, roots); root != nil {
		return !valid(root) || !valid(issuer.Cert)
	}
	return len(roots) > 0 && !slices.ContainsFunc(roots, valid)
}
