package ops_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/ops/opstest"
)

func certManagerCRD(kind string) string {
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, kind, strings.ToLower(kind))
}

func TestACertificateGoesBeforeItsSecretIsWritten(t *testing.T) {
	u := opstest.Shared(t)
	u.Borrow(certManagerCRD("Issuer") + certManagerCRD("Certificate") + opstest.Namespace("signed", "") +
		opstest.App("signed", "controller", "cert-manager-controller:1", ""))
	u.Create("{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {namespace: signed, name: self}, spec: {selfSigned: {}}}")
	const certificate = `{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {namespace: signed, name: web},
  spec: {secretName: tls, commonName: web, issuerRef: {name: self}, privateKey: {algorithm: ECDSA}}}`
	secret := object.Secret("signed", "tls")
	stored := func() string { return object.Text(u.Get(secret).Object, "data", "tls.crt") }

	u.Chart("signed", "1.0.0", files{"c.yaml": certificate})
	u.Do(u.Config("releases: [{name: signed, chart: ./signed}]"))
	opstest.Eventually(t, "cert-manager to issue", func() bool { return u.Get(secret) != nil })
	// cert-manager does this under --enable-certificate-owner-ref.
	u.Patch(secret, `{"metadata": {`+ownedBy(u.List("cert-manager.io/v1", "Certificate", "signed", "")[0])+`}}`)
	before := u.Get(secret).GetUID()

	own, err := pki.Issue(pki.Request{Role: pki.Root, CommonName: "own", Lifetime: pki.Year}, nil, time.Now())
	require.NoError(t, err)
	cert, key := base64.StdEncoding.EncodeToString(own.CertPEM), base64.StdEncoding.EncodeToString(own.KeyPEM)
	u.Chart("signed", "2.0.0", files{
		"s.yaml": fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: tls}, data: {tls.crt: %s, tls.key: %s}}", cert, key),
	})
	u.Sandbox.ResetRequests()
	u.Do(u.Again())
	assert.Regexp(t, `(?s)DELETE \S+/certificates/web\n.*PATCH \S+/secrets/tls`, strings.Join(u.Writes(), "\n"))
	assert.Equal(t, cert, stored())
	assert.Equal(t, before, u.Get(secret).GetUID())
	assert.Empty(t, u.Get(secret).GetOwnerReferences())
	u.RequireSettled()

	t.Log("someone else's Certificate takes the Secret back, and meshup does not fight it")
	u.Create(certificate)
	opstest.Eventually(t, "cert-manager to issue again", func() bool { return stored() != cert })
	assert.Contains(t, u.Refusal(u.Again()), "Secret signed/tls: is filled by cert-manager for Certificate signed/web")
}
