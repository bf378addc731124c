package kit

import (
	"crypto/x509"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"meshup/engine/pki"
)

// CertificatesIn reads a PEM bundle. One that is empty or broken holds none.
func CertificatesIn[T string | []byte](bundle T) []*x509.Certificate {
	certs, _ := pki.ParseBundle([]byte(bundle))
	return certs
}

// Bundle writes certificates as PEM.
func Bundle(certs ...*x509.Certificate) []byte {
	bundle, _ := certutil.EncodeCertificates(certs...) // it writes to a buffer
	return bundle
}

// Union joins bundles, and keeps each certificate at its first place.
func Union(bundles ...[]*x509.Certificate) (all []*x509.Certificate) {
	for _, cert := range slices.Concat(bundles...) {
		if !slices.ContainsFunc(all, cert.Equal) {
			all = append(all, cert)
		}
	}
	return all
}
