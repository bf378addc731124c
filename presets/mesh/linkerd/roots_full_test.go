//go:build full

package linkerd_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestFullTheControlPlaneRestartsFirstForRootsThatOthersPublish(t *testing.T) {
	u := newUser(t)
	anchor := issue(t, pki.Root, 400*day, nil)
	issuer := issue(t, pki.Intermediate, 100*day, anchor)
	encode := base64.StdEncoding.EncodeToString
	u.Create(opstest.Namespace("linkerd", "") + fmt.Sprintf(`---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: linkerd, name: linkerd-identity-trust-roots}, data: {ca-bundle.crt: %q}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {namespace: linkerd, name: linkerd-identity-issuer},
  data: {ca.crt: %s, tls.crt: %s, tls.key: %s}}
`, anchor.CertPEM, encode(anchor.CertPEM), encode(issuer.CertPEM), encode(issuer.KeyPEM)))
	u.Do(u.Config("linkerd: {inject: [shop], values: {identity: {externalCA: true, issuer: {scheme: kubernetes.io/tls}}}}"))
	runShop(t, u)
	require.False(t, u.Plan(ops.Restart(nil, ops.Flags{})).Writes())

	time.Sleep(time.Second) // Kubernetes dates pods and writes to the second
	bundle := string(anchor.CertPEM) + string(issue(t, pki.Root, 400*day, nil).CertPEM)
	u.Patch(object.ConfigMap("linkerd", "linkerd-identity-trust-roots"), fmt.Sprintf(`{"data": {"ca-bundle.crt": %q}}`, bundle))
	assert.Contains(t, u.Status().Findings.Report(), "linkerd/deploy/linkerd-identity")

	restart := u.Plan(ops.Restart(nil, ops.Flags{}))
	var namespaces []string
	for _, w := range slices.Concat(restart.Restarts()...) {
		namespaces = append(namespaces, w.Namespace)
	}
	assert.Equal(t, []string{"linkerd", "linkerd", "linkerd", "shop", "shop"}, namespaces)
	u.Do(restart.Intent)
	assert.NotContains(t, u.Status().Findings.Report(), "old roots")
}
