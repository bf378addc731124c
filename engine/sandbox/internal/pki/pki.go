// Package pki makes the sandbox's certificates.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const lifetime = 10 * 365 * 24 * time.Hour

// Pair is a certificate with its private key.
type Pair struct {
	TLS     tls.Certificate
	CertPEM []byte
	KeyPEM  []byte
}

// Parse reads a PEM certificate and the key that belongs to it.
func Parse(certPEM, keyPEM []byte) (*Pair, error) {
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return &Pair{TLS: parsed, CertPEM: certPEM, KeyPEM: keyPEM}, nil
}

// NewKey returns a P-256 key, which is far quicker to make than an RSA one.
func NewKey() (crypto.Signer, error) {
	return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
}

// NewCA returns a self-signed authority.
func NewCA(name string) (*Pair, error) {
	return issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}, nil)
}

// Serving returns a server certificate for host names and IP addresses.
func (p *Pair) Serving(hosts ...string) (*Pair, error) {
	template := &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	served, err := issue(template, p)
	if err == nil {
		served.TLS.Certificate = append(served.TLS.Certificate, p.TLS.Certificate...) // a client may know only the root
	}
	return served, err
}

func issue(template *x509.Certificate, issuer *Pair) (*Pair, error) {
	key, err := NewKey()
	if err != nil {
		return nil, err
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(lifetime)
	return Sign(template, key, issuer)
}

// Sign certifies key as template describes. A nil issuer makes it self-signed.
func Sign(template *x509.Certificate, key crypto.Signer, issuer *Pair) (*Pair, error) {
	parent, parentKey := template, crypto.PrivateKey(key)
	if issuer != nil {
		parent, parentKey = issuer.TLS.Leaf, issuer.TLS.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return Parse(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM)
}
