//go:build full

package linkerd_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/pki"
	"meshup/presets/ops"
)

func TestFullOwnFilesTakeOverFromCertManager(t *testing.T) {
	u := newUser(t)
	const addon = "\naddons: {certManager: {}}"
	u.Do(u.Config("linkerd: {}" + addon))
	require.NotEmpty(t, u.List("cert-manager.io/v1", "Certificate", "linkerd", ""))

	anchor := issue(t, pki.Root, 400*day, nil)
	issuer := issue(t, pki.Intermediate, 100*day, anchor)
	u.Config("linkerd: {identity: " + files(t, u.Dir, anchor.CertPEM, issuer.CertPEM, issuer.KeyPEM) + "}" + addon)
	u.Do(ops.RotateAnchor(ops.Flags{}))

	assert.Empty(t, u.List("cert-manager.io/v1", "Certificate", "linkerd", ""))
	assert.True(t, issuer.Cert.Equal(certIn(t, u.Get(issuerRef))))
	u.RequireSettled()
	assert.True(t, u.Status().Healthy, u.Status().Findings.Report())
}
