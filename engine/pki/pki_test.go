package pki_test

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	certutil "k8s.io/client-go/util/cert"

	"meshup/engine/pki"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func issue(t *testing.T, role pki.Role, lifetime time.Duration, issuer *pki.Pair, hosts ...string) *pki.Pair {
	pair, err := pki.Issue(pki.Request{Role: role, CommonName: "test", Hosts: hosts, Lifetime: lifetime}, issuer, now)
	require.NoError(t, err)
	return pair
}

func certs(pair *pki.Pair) []*x509.Certificate { return []*x509.Certificate{pair.Cert} }

func TestChain(t *testing.T) {
	root := issue(t, pki.Root, pki.Year, nil)
	middle := issue(t, pki.Intermediate, 2*pki.Year, root)
	leaf := issue(t, pki.Server, time.Hour, middle, "a.b.svc", "192.0.2.1")

	assert.Equal(t, root.Cert.NotAfter, middle.Cert.NotAfter, "nothing outlives its issuer")
	assert.True(t, pki.IsP256(leaf.Cert))
	assert.NoError(t, leaf.Cert.VerifyHostname("192.0.2.1"))
	assert.NoError(t, pki.Verify(leaf.Cert, certs(root), certs(middle), now))
	assert.Error(t, pki.Verify(leaf.Cert, certs(root), certs(middle), now.Add(2*time.Hour)))
	assert.Error(t, pki.Verify(leaf.Cert, certs(issue(t, pki.Root, pki.Year, nil)), certs(middle), now))

	_, err := pki.Issue(pki.Request{Lifetime: time.Hour}, leaf, now)
	assert.ErrorContains(t, err, "not a CA")
	_, err = pki.Parse(leaf.CertPEM, root.KeyPEM)
	assert.ErrorContains(t, err, "does not match")
	bundle, err := pki.ParseBundle(append(root.CertPEM, middle.CertPEM...))
	require.NoError(t, err)
	assert.Len(t, bundle, 2)
}

func TestKeep(t *testing.T) {
	const day = 24 * time.Hour
	root, other := issue(t, pki.Root, 300*day, nil), issue(t, pki.Root, 300*day, nil)
	leaf := issue(t, pki.Server, 90*day, root, "a")
	for name, c := range map[string]struct {
		current, issuer *pki.Pair
		role            pki.Role
		host            string
		after           time.Duration
		kept            bool
	}{
		"before the last third": {leaf, root, pki.Server, "a", 59 * day, true},
		"in the last third":     {leaf, root, pki.Server, "a", 61 * day, false},
		"another host":          {leaf, root, pki.Server, "b", 0, false},
		"another issuer":        {leaf, other, pki.Server, "a", 0, false},
		"none yet":              {nil, root, pki.Server, "a", 0, false},
		"an old root":           {root, nil, pki.Root, "a", 299 * day, true},
		"an expired root":       {root, nil, pki.Root, "a", 301 * day, false},
	} {
		got, err := pki.Keep(c.current, pki.Request{Role: c.role, Hosts: []string{c.host}, Lifetime: 90 * day}, c.issuer, now.Add(c.after))
		require.NoError(t, err, name)
		assert.Equal(t, c.kept, got == c.current, name)
	}
}

func TestOwnRejectsOthersKeys(t *testing.T) {
	cert, key, err := certutil.GenerateSelfSignedCertKey("a", nil, nil)
	require.NoError(t, err)
	assert.Nil(t, pki.Own(cert, key))
	assert.Nil(t, pki.Own(nil, nil))
	own := issue(t, pki.Server, time.Hour, nil)
	assert.NotNil(t, pki.Own(own.CertPEM, own.KeyPEM))
}
