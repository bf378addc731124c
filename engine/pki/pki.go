// Package pki makes and checks certificates. New keys are ECDSA P-256; keys of any kind are read.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Year is a lifetime of 365 days.
const Year = 365 * 24 * time.Hour

// clockSkew backdates certificates, for nodes whose clocks are behind this machine's.
const clockSkew = 5 * time.Minute

const organization = "meshup"

// Role is what a certificate may be used for.
type Role int

// The roles.
const (
	Server       Role = iota
	Client            // authenticates to a server
	Root              // signs intermediates and leaves
	Intermediate      // signs leaves only
)

// Request describes a certificate.
type Request struct {
	Role       Role
	CommonName string
	// Hosts are DNS names and IP addresses.
	Hosts    []string
	Lifetime time.Duration
}

// Pair is a certificate and its key.
type Pair struct {
	Cert            *x509.Certificate
	Key             crypto.Signer
	CertPEM, KeyPEM []byte
}

// Issue makes a key and a certificate. With no issuer it signs itself; with
// one, it ends no later than the issuer does.
func Issue(r Request, issuer *Pair, now time.Time) (*Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := r.template(now)
	parent, signer := template, crypto.Signer(key)
	if issuer != nil {
		if !issuer.Cert.IsCA || !issuer.Cert.NotAfter.After(now) {
			return nil, fmt.Errorf("%q cannot sign: it is not a CA, or has expired", issuer.Cert.Subject.CommonName)
		}
		parent, signer = issuer.Cert, issuer.Key
		if template.NotAfter.After(parent.NotAfter) {
			template.NotAfter = parent.NotAfter
		}
	}

	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("making a certificate for %q: %w", r.CommonName, err)
	}
	keyPEM, err := EncodeKey(key)
	if err != nil {
		return nil, err
	}
	return Parse(pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der}), keyPEM)
}

// EncodeKey writes a key as one block of PKCS #8, the one form that every server reads.
func EncodeKey(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}), nil
}

func (r Request) template(now time.Time) *x509.Certificate {
	t := &x509.Certificate{
		Subject:   pkix.Name{CommonName: r.CommonName, Organization: []string{organization}},
		NotBefore: now.Add(-min(clockSkew, r.Lifetime/10)), NotAfter: now.Add(r.Lifetime),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
	}
	switch r.Role {
	case Server:
		t.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	case Client:
		t.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	case Root, Intermediate:
		t.IsCA = true
		t.MaxPathLenZero = r.Role == Intermediate
		t.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	}

	for _, host := range r.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			t.IPAddresses = append(t.IPAddresses, ip)
		} else {
			t.DNSNames = append(t.DNSNames, host)
		}
	}
	return t
}

// Keep returns current, which may be nil, while it still answers the request,
// and otherwise a new pair. A root is kept until it expires, since others trust
// it; any other certificate until the last third of its life.
func Keep(current *Pair, r Request, issuer *Pair, now time.Time) (*Pair, error) {
	switch {
	case current == nil, !current.Cert.NotAfter.After(now):
	case r.Role == Root:
		return current, nil
	case issuer != nil && current.Cert.CheckSignatureFrom(issuer.Cert) != nil:
	case slices.ContainsFunc(r.Hosts, func(host string) bool { return current.Cert.VerifyHostname(host) != nil }):
	case !InLastThird(current.Cert, now):
		return current, nil
	}
	return Issue(r, issuer, now)
}

// Parse reads a PEM certificate, or a chain that starts with it, and the key that belongs to it.
func Parse(certPEM, keyPEM []byte) (*Pair, error) {
	loaded, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	key, signs := loaded.PrivateKey.(crypto.Signer)
	if !signs {
		return nil, errors.New("the key cannot sign")
	}
	return &Pair{Cert: loaded.Leaf, Key: key, CertPEM: certPEM, KeyPEM: keyPEM}, nil
}

// Own is Parse for a pair that Issue made. It returns nil for anything else,
// such as a chart's default, whose key may be public.
func Own(certPEM, keyPEM []byte) *Pair {
	pair, err := Parse(certPEM, keyPEM)
	if err != nil || !slices.Contains(pair.Cert.Subject.Organization, organization) {
		return nil
	}
	return pair
}

// ParseBundle reads one or more PEM certificates.
func ParseBundle(bundle []byte) ([]*x509.Certificate, error) { return certutil.ParseCertsPEM(bundle) }

// Verify checks that cert is valid at that time and chains to one of the roots.
func Verify(cert *x509.Certificate, roots, intermediates []*x509.Certificate, now time.Time) error {
	pool := func(certs []*x509.Certificate) *x509.CertPool {
		p := x509.NewCertPool()
		for _, c := range certs {
			p.AddCert(c)
		}
		return p
	}
	_, err := cert.Verify(x509.VerifyOptions{
		Roots:         pool(roots),
		Intermediates: pool(intermediates),
		CurrentTime:   now,
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	return err
}

// InLastThird reports whether two thirds of a certificate's life have passed.
func InLastThird(cert *x509.Certificate, now time.Time) bool {
	return cert.NotAfter.Sub(now) < cert.NotAfter.Sub(cert.NotBefore)/3
}

// IsP256 reports whether a certificate's key is ECDSA P-256.
func IsP256(cert *x509.Certificate) bool {
	key, ok := cert.PublicKey.(*ecdsa.PublicKey)
	return ok && key.Curve == elliptic.P256()
}

// Fingerprint is a short name for one certificate.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:8])
}

// ServiceHosts lists the names under which a Service is called.
func ServiceHosts(name, namespace string) []string {
	host := name + "." + namespace
	return []string{host + ".svc", host + ".svc.cluster.local", host}
}
