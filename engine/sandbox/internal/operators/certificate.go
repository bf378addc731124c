package operators

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox/internal/pki"
)

// These stand for what cert-manager keeps in a CertificateRequest: what was asked, and which time.
const (
	specAnnotation     = "meshup.sandbox/certificate-spec"
	revisionAnnotation = "cert-manager.io/certificate-revision"
)

// certificate is the part of cert-manager's Certificate that is simulated.
type certificate struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		SecretName  string          `json:"secretName"`
		CommonName  string          `json:"commonName"`
		DNSNames    []string        `json:"dnsNames"`
		IPAddresses []string        `json:"ipAddresses"`
		IsCA        bool            `json:"isCA"`
		Usages      []string        `json:"usages"`
		Duration    metav1.Duration `json:"duration"`
		RenewBefore metav1.Duration `json:"renewBefore"`
		Subject     struct {
			SerialNumber string `json:"serialNumber"`
		} `json:"subject"`
		IssuerRef struct {
			Name string `json:"name"`
			Kind string `json:"kind"`
		} `json:"issuerRef"`
		PrivateKey struct {
			Algorithm      string `json:"algorithm"`
			Size           int    `json:"size"`
			Encoding       string `json:"encoding"`
			RotationPolicy string `json:"rotationPolicy"`
		} `json:"privateKey"`
		SecretTemplate metav1.ObjectMeta `json:"secretTemplate"`
	} `json:"spec"`
	Status certificateStatus `json:"status"`
}

// certificateStatus also serves for an issuer, which has only conditions.
type certificateStatus struct {
	Conditions  []metav1.Condition `json:"conditions"`
	NotBefore   metav1.Time        `json:"notBefore,omitzero"`
	NotAfter    metav1.Time        `json:"notAfter,omitzero"`
	RenewalTime metav1.Time        `json:"renewalTime,omitzero"`
	Revision    int                `json:"revision,omitempty"`
}

// fingerprint stands for the request that a key pair was issued on. cert-manager compares the request with
// the Certificate's spec, and the request's public key with the Secret's (internal/controller/certificates/policies).
func (c *certificate) fingerprint(pair *pki.Pair) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%v %x", c.Spec, pair.TLS.Leaf.RawSubjectPublicKeyInfo)))
}

func (c *certificate) renewal(pair *pki.Pair) time.Time {
	leaf, before := pair.TLS.Leaf, c.Spec.RenewBefore.Duration
	if lifetime := leaf.NotAfter.Sub(leaf.NotBefore); before <= 0 || before >= lifetime {
		before = lifetime / 3
	}
	return leaf.NotAfter.Add(-before).Truncate(time.Second)
}

// issue signs a new certificate and puts it in secret. old is the one that it replaces, or nil.
func (c *certificate) issue(secret *corev1.Secret, old *pki.Pair, signer authority) (*pki.Pair, error) {
	key, err := c.key(old)
	if err != nil {
		return nil, err
	}
	pair, err := pki.Sign(c.template(), key, signer.pair)
	if err != nil {
		return nil, err
	}

	if c.Spec.PrivateKey.Encoding == "PKCS8" {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return nil, err
		}
		pair.KeyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	}

	if signer.pair == nil {
		signer.root = pair.CertPEM
	}
	secret.Name, secret.Type = c.Spec.SecretName, cmp.Or(secret.Type, corev1.SecretTypeTLS)
	secret.Data = map[string][]byte{corev1.TLSCertKey: pair.CertPEM, corev1.TLSPrivateKeyKey: pair.KeyPEM, caCertKey: signer.root}
	for name, value := range c.Spec.SecretTemplate.Labels {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, name, value)
	}

	for name, value := range c.Spec.SecretTemplate.Annotations {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, name, value)
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, "cert-manager.io/certificate-name", c.Name)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, specAnnotation, c.fingerprint(pair))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, revisionAnnotation, strconv.Itoa(c.Status.Revision+1))
	return pair, nil
}

func (c *certificate) key(old *pki.Pair) (crypto.Signer, error) {
	spec := c.Spec.PrivateKey
	curves := map[int]elliptic.Curve{0: elliptic.P256(), 256: elliptic.P256(), 384: elliptic.P384(), 521: elliptic.P521()}
	switch {
	case old != nil && spec.RotationPolicy == "Never":
		return old.TLS.PrivateKey.(crypto.Signer), nil
	case spec.Algorithm == "" || spec.Algorithm == "RSA":
		return rsa.GenerateKey(rand.Reader, cmp.Or(spec.Size, 2048))
	case spec.Algorithm == "ECDSA" && curves[spec.Size] != nil:
		return ecdsa.GenerateKey(curves[spec.Size], rand.Reader)
	default:
		return nil, fmt.Errorf("the sandbox makes no %s key of size %d", spec.Algorithm, spec.Size)
	}
}

func (c *certificate) template() *x509.Certificate {
	now := time.Now()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: c.Spec.CommonName, SerialNumber: c.Spec.Subject.SerialNumber},
		DNSNames:              c.Spec.DNSNames,
		NotBefore:             now,
		NotAfter:              now.Add(cmp.Or(c.Spec.Duration.Duration, 90*24*time.Hour)),
		IsCA:                  c.Spec.IsCA,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
	}
	for _, address := range c.Spec.IPAddresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}

	if c.Spec.IsCA {
		template.KeyUsage |= x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	}
	if slices.Contains(c.Spec.Usages, "server auth") {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if slices.Contains(c.Spec.Usages, "client auth") {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	return template
}
