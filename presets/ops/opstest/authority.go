package opstest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"meshup/engine/pki"
)

// Issue makes a certificate that is valid from now. With no issuer it signs itself.
func Issue(t testing.TB, role pki.Role, name string, lifetime time.Duration, issuer *pki.Pair) *pki.Pair {
	t.Helper()
	pair, err := pki.Issue(pki.Request{Role: role, CommonName: name, Lifetime: lifetime}, issuer, time.Now())
	require.NoError(t, err)
	return pair
}

// WriteCA puts a root and its intermediate in a folder, as root.pem, ca.pem and ca-key.pem.
func WriteCA(t testing.TB, dir string, root, intermediate *pki.Pair) {
	t.Helper()
	Write(t, dir, "root.pem", string(root.CertPEM))
	Write(t, dir, "ca.pem", string(intermediate.CertPEM))
	Write(t, dir, "ca-key.pem", string(intermediate.KeyPEM))
}
