package linkerd

import (
	"crypto/x509"
	"encoding/base64"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/addontest/fakecluster"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// link is of an older version than the one that is asked for.
var link = object.New(object.Ref{APIVersion: "multicluster.linkerd.io/v1alpha2", Kind: "Link", Namespace: multiclusterName, Name: "east"}, nil)

// certificate is a year old, and has that long left.
func certificate(t *testing.T, role pki.Role, left time.Duration, signer *pki.Pair) *pki.Pair {
	t.Helper()
	pair, err := pki.Issue(pki.Request{Role: role, Lifetime: pki.Year + left}, signer, time.Now().Add(-pki.Year))
	require.NoError(t, err)
	return pair
}

// installation is a mesh's identity in a cluster.
type installation struct {
	values  spec.Values
	objects []object.Object
}

func secretWith(name string, data map[string][]byte) object.Object {
	return object.New(object.Secret(spec.Linkerd, name), map[string]any{"data": data})
}

func installedByMeshup(anchor, issuer *pki.Pair) installation {
	kept := secretWith(anchorSecret, tlsData(anchor))
	object.Annotate(kept, kit.KeptAnnotation, "true")
	return installation{
		spec.Values{}.Set(anchorsValue, string(anchor.CertPEM)).Set(schemeValue, tlsType),
		[]object.Object{kept, secretWith(issuerSecret, tlsData(issuer))},
	}
}

func installedByHelm(anchor, inValues, inSecret *pki.Pair) installation {
	return installation{
		spec.Values{}.Set(anchorsValue, string(anchor.CertPEM)).Set(issuerCertValue, string(inValues.CertPEM)).Set(issuerKeyValue, string(inValues.KeyPEM)),
		[]object.Object{secretWith(issuerSecret, map[string][]byte{chartCert: inSecret.CertPEM, chartKey: inSecret.KeyPEM})},
	}
}

func (i installation) linked() installation {
	return installation{i.values, append([]object.Object{link}, i.objects...)}
}

// settle plans the identity in a phase of a rotation, or with command "" for an apply.
func (i installation) settle(t *testing.T, command spec.Command, phase string) *releaseCerts {
	t.Helper()
	s, env := offer(t, "ha: false", kube.Facts{})
	k := s.readCerts(t.Context(), env, s.plane)
	k.installed, env.Cluster, env.Phase = i.values, fakecluster.With(i.objects...), spec.PhaseID{Command: command, Name: phase}
	k.keepIdentity(t.Context())
	return k
}

func written(k *releaseCerts, name string) *pki.Pair {
	for _, secret := range k.secrets {
		if secret.GetName() == name {
			return stored{live: secret}.tls()
		}
	}
	return nil
}

func published(k *releaseCerts) []*x509.Certificate {
	return kit.CertificatesIn(object.Text(k.own, anchorsValue))
}

func TestLinkedClustersKeepTheirAnchor(t *testing.T) {
	anchor := certificate(t, pki.Root, pki.Year, nil)
	healthy := installedByMeshup(anchor, certificate(t, pki.Intermediate, pki.Year, anchor))
	expired := installedByMeshup(anchor, certificate(t, pki.Intermediate, -time.Hour, anchor))

	assert.NoError(t, healthy.settle(t, spec.RotateAnchor, phaseTrust).env.Problems.Err())
	refusal := healthy.linked().settle(t, spec.RotateAnchor, phaseTrust).env.Problems.Err()
	assert.ErrorContains(t, refusal, "linked clusters (east) would not trust a new anchor")
	assert.ErrorContains(t, refusal, "bring your own files")
	assert.ErrorContains(t, expired.linked().settle(t, spec.RotateAnchor, phaseReplace).env.Problems.Err(), "run `meshup certs rotate issuer`")
	assert.NoError(t, expired.linked().settle(t, spec.RotateIssuer, phaseRenew).env.Problems.Err())
	assert.NoError(t, healthy.linked().settle(t, "", "").env.Problems.Err())
}

func TestAReinstallKeepsTheAnchorThatTheMeshLastHad(t *testing.T) {
	retired, last := certificate(t, pki.Root, pki.Year, nil), certificate(t, pki.Root, pki.Year, nil)
	left := installedByMeshup(retired, certificate(t, pki.Intermediate, pki.Year, last))
	object.Ensure(left.objects[1].Object, "data")["ca.crt"] = base64.StdEncoding.EncodeToString(last.CertPEM)
	k := installation{objects: left.objects}.settle(t, "", "")
	require.NoError(t, k.env.Problems.Err())
	assert.Equal(t, []*x509.Certificate{last.Cert}, published(k))
}

func TestOnlyACertificateThatExistsRenewsASecret(t *testing.T) {
	secret := secretWith(issuerSecret, nil)
	object.Annotate(secret, kit.RequestAnnotation, "issuer")
	for want, objects := range map[string][]object.Object{"": {secret}, "issuer": {secret, object.New(requestRef(spec.Linkerd, "issuer"), nil)}} {
		env := &spec.Env{World: spec.World{Cluster: fakecluster.With(objects...)}}
		assert.Equal(t, want, readStored(t.Context(), env.Get, object.RefOf(secret)).request)
	}
}

func TestAnIssuerAtItsEndCanAlwaysBeReplaced(t *testing.T) {
	anchor := certificate(t, pki.Root, pki.Year, nil)
	expired, expiring := certificate(t, pki.Intermediate, -time.Hour, anchor), certificate(t, pki.Intermediate, time.Hour, anchor)
	for name, c := range map[string]struct {
		installation
		command     spec.Command
		phase       string
		keepsAnchor bool
	}{
		"by an apply":                       {installedByMeshup(anchor, expired), "", "", true},
		"by rotating it":                    {installedByMeshup(anchor, expired), spec.RotateIssuer, phaseRenew, true},
		"while an anchor rotation waits":    {installedByMeshup(anchor, expiring), spec.RotateAnchor, phaseTrust, true},
		"as an anchor rotation begins":      {installedByMeshup(anchor, expired), spec.RotateAnchor, phaseTrust, true},
		"with its anchor":                   {installedByMeshup(anchor, expired), spec.RotateAnchor, phaseReplace, false},
		"with an anchor whose key is apart": {installedByHelm(anchor, expired, expired), spec.RotateAnchor, phaseReplace, false},
	} {
		k := c.settle(t, c.command, c.phase)
		require.NoError(t, k.env.Problems.Err(), name)
		issuer := written(k, issuerSecret)
		require.NotNil(t, issuer, name)
		assert.NoError(t, pki.Verify(issuer.Cert, published(k), nil, time.Now().Add(2*time.Hour)), name)
		assert.Equal(t, c.keepsAnchor, signs(anchor.Cert, issuer), name)
		assert.NotContains(t, object.YAML(k.own), "PRIVATE KEY", name)
	}
}

func TestAKilledReplacementKeepsItsNewAnchor(t *testing.T) {
	old, next := certificate(t, pki.Root, pki.Year, nil), certificate(t, pki.Root, pki.Year, nil)
	killed := installedByMeshup(next, certificate(t, pki.Intermediate, -time.Hour, old))
	killed.values.Set(anchorsValue, string(old.CertPEM))
	assert.Equal(t, []*x509.Certificate{next.Cert}, published(killed.settle(t, spec.RotateAnchor, phaseReplace)))
}

func TestWhenAnIdentityHasLapsed(t *testing.T) {
	valid, expired := certificate(t, pki.Root, pki.Year, nil), certificate(t, pki.Root, -time.Hour, nil)
	both, now := []*x509.Certificate{expired.Cert, valid.Cert}, time.Now()
	assert.False(t, lapsed(certificate(t, pki.Intermediate, time.Hour, valid), both, now))
	assert.True(t, lapsed(certificate(t, pki.Intermediate, -time.Hour, valid), both, now))
	assert.True(t, lapsed(certificate(t, pki.Intermediate, time.Hour, expired), both, now), "the anchor in use counts, not the next")
	assert.True(t, lapsed(nil, both[:1], now))
	assert.False(t, lapsed(nil, both, now))
	assert.False(t, lapsed(nil, nil, now))
}

func TestAnAdoptedReleaseIsGivenNoNewKey(t *testing.T) {
	anchor := certificate(t, pki.Root, pki.Year, nil)
	first, renewed := certificate(t, pki.Intermediate, pki.Year, anchor), certificate(t, pki.Intermediate, pki.Year, anchor)
	installed := installedByHelm(anchor, first, first)
	k := installed.settle(t, "", "")
	assert.Equal(t, installed.values, k.own)
	assert.Empty(t, k.omitted)

	k = installedByHelm(anchor, first, renewed).settle(t, "", "")
	assert.Equal(t, installed.values, k.own)
	assert.Equal(t, []object.Ref{object.Secret(spec.Linkerd, issuerSecret)}, k.omitted, "or the chart would put the old issuer back")
	require.Len(t, k.secrets, 1)
	assert.Nil(t, k.secrets[0].Object["data"])
}
