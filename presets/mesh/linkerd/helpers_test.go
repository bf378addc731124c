package linkerd_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const day = 24 * time.Hour

func issue(t *testing.T, role pki.Role, lifetime time.Duration, signer *pki.Pair) *pki.Pair {
	t.Helper()
	return issueAt(t, role, lifetime, signer, time.Now())
}

func issueAt(t *testing.T, role pki.Role, lifetime time.Duration, signer *pki.Pair, at time.Time) *pki.Pair {
	t.Helper()
	pair, err := pki.Issue(pki.Request{Role: role, CommonName: fmt.Sprint("test-", role), Lifetime: lifetime}, signer, at)
	require.NoError(t, err)
	return pair
}

// files writes an identity's three files, and returns the settings that name them.
func files(t *testing.T, dir string, anchor, cert, key []byte) string {
	t.Helper()
	return fmt.Sprintf("{anchorFile: %s, issuerCertFile: %s, issuerKeyFile: %s}",
		opstest.Write(t, dir, "ca.crt", string(anchor)), opstest.Write(t, dir, "issuer.crt", string(cert)), opstest.Write(t, dir, "issuer.key", string(key)))
}

func decoded(t *testing.T, text string) []byte {
	t.Helper()
	data, err := base64.StdEncoding.DecodeString(text)
	require.NoError(t, err)
	return data
}

func certIn(t *testing.T, secret object.Object) *x509.Certificate {
	t.Helper()
	return pairIn(t, secret).Cert
}

func pairIn(t *testing.T, secret object.Object) *pki.Pair {
	t.Helper()
	require.NotNil(t, secret)
	pair, err := pki.Parse(decoded(t, object.Text(secret.Object, "data", "tls.crt")), decoded(t, object.Text(secret.Object, "data", "tls.key")))
	require.NoError(t, err)
	return pair
}

func trusts(bundle string, cert *x509.Certificate) error {
	roots, err := pki.ParseBundle([]byte(bundle))
	if err != nil {
		return err
	}
	return pki.Verify(cert, roots, nil, time.Now())
}
