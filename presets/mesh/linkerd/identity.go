package linkerd

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	anchorSecret = "linkerd-trust-anchor"
	issuerSecret = "linkerd-identity-issuer"
	rootsMap     = "linkerd-identity-trust-roots"
	rootsKey     = "ca-bundle.crt"
)

// The values that make up the mesh's identity.
const (
	anchorsValue    = "identityTrustAnchorsPEM"
	externalCAValue = "identity.externalCA"
	schemeValue     = "identity.issuer.scheme"
	issuerCertValue = "identity.issuer.tls.crtPEM"
	issuerKeyValue  = "identity.issuer.tls.keyPEM"
)

var identityValues = []string{anchorsValue, externalCAValue, schemeValue, issuerCertValue, issuerKeyValue}

// trust is the mesh's identity as the cluster has it.
type trust struct {
	*releaseCerts
	anchorStore, issuerStore stored
	// published is the text of the roots that proxies are given. It is "" before the first install.
	published string
	roots     []*x509.Certificate
	// issuer is the one in use, or nil.
	issuer *pki.Pair
	// inChart is true while the issuer's Secret is the chart's, as whoever installed it left it.
	inChart bool
	// rotation is the phase of the anchor's rotation, or "".
	rotation string
}

// keepIdentity settles the trust anchor and the issuer.
func (rc *releaseCerts) keepIdentity(ctx context.Context) {
	t := rc.readTrust(ctx)
	rc.mode = t.whoIssues()
	rc.env.Remember("managedBy", rc.mode)
	users := t.usersValue()
	switch {
	case rc.mode == byOthers:
		t.leaveAsInstalled()
	case users != "":
		rc.env.Fail(rc.chosen.Problem(users,
			"conflicts with certificates that are managed by "+rc.mode,
			"remove it, or set linkerd.identity.managedBy to external"))
	case rc.mode == byCertManager && rc.env.Offers.CertManager == nil:
		rc.env.Refuse("identity.managedBy", "the certificates come from cert-manager, which the cluster does not have",
			"add `certManager: {}` under addons, or set managedBy to meshup")
	case t.controller() != "":
		rc.env.Refuse("identity", t.controller()+", and meshup would fight it", "set managedBy to external, and renew and rotate them there")
	case rc.mode == byFiles:
		t.useFiles()
	default:
		t.useOwnAnchor(ctx)
	}
}

func (rc *releaseCerts) readTrust(ctx context.Context) *trust {
	t := &trust{releaseCerts: rc, anchorStore: rc.read(ctx, anchorSecret), issuerStore: rc.read(ctx, issuerSecret), rotation: rc.phase(spec.RotateAnchor)}
	// The release's own text, since the control plane restarts for any change to it, even of white space.
	t.published, _ = rc.installedValue(anchorsValue).(string)
	if t.published == "" || rc.installedValue(externalCAValue) == true {
		if live := rc.env.Get(ctx, object.ConfigMap(rc.namespace, rootsMap)); live != nil {
			t.published = object.Text(live.Object, "data", rootsKey)
		}
	}
	t.roots, t.issuer = kit.CertificatesIn(t.published), t.issuerStore.tls()
	t.inChart = rc.installed != nil && rc.installedValue(schemeValue) != tlsType
	if t.inChart {
		t.issuer = t.issuerStore.pair(chartCert, chartKey)
	}
	return t
}

// usersValue names one of the user's own values that sets the identity, or "".
func (t *trust) usersValue() string {
	if i := slices.IndexFunc(identityValues, func(key string) bool { return t.chosen.Get(key) != nil }); i >= 0 {
		return identityValues[i]
	}
	return ""
}

// controller says what else writes the roots or the issuer, or "".
func (t *trust) controller() string {
	if t.installedValue(externalCAValue) == true {
		return "the trust roots come from a ConfigMap that something else writes (" + externalCAValue + ")"
	}
	for _, secret := range []stored{t.anchorStore, t.issuerStore} {
		if secret.request != "" && !secret.kept() {
			return "cert-manager writes " + secret.ref.String() + " for Certificate " + secret.request + ", which is not meshup's"
		}
	}
	return ""
}

func (t *trust) whoIssues() string {
	recalled := t.env.Recall()["managedBy"]
	offer := t.env.Offers.CertManager
	switch {
	case t.hasFiles():
		return byFiles
	case t.ManagedBy != "":
		return t.ManagedBy
	case t.usersValue() != "":
		return byOthers
	case (recalled == byMeshup || recalled == byCertManager) && (t.published != "" || t.anchorStore.kept()):
		return recalled
	case recalled != "" && t.published != "" && t.rotation == "":
		return byOthers
	case t.anchorIsRetired():
		return byOthers
	case t.anchorStore.kept() && t.issuerStore.request != "":
		return byCertManager
	case t.anchorStore.kept(), t.rotation != "": // a rotation is how meshup comes to hold the anchor of a mesh that it took over
		return byMeshup
	case t.published != "", t.issuerStore.live != nil:
		return byOthers
	case offer != nil && len(offer.Needs) > 0:
		return byCertManager
	}
	return byMeshup
}

// anchorIsRetired reports, at a reinstall, that the mesh had left meshup's anchor for another before it was removed.
func (t *trust) anchorIsRetired() bool {
	anchor := t.anchorStore.tls()
	return t.published == "" && anchor != nil && t.issuer != nil && !signs(anchor.Cert, t.issuer)
}

// leaveAsInstalled gives the chart what it had, so that nothing restarts.
func (t *trust) leaveAsInstalled() {
	if t.rotation+t.phase(spec.RotateIssuer) != "" {
		t.env.Refuse("identity", "meshup did not issue this mesh's certificates, and does not hold the trust anchor's key",
			"name your new files under linkerd.identity; "+
				"or, apply the file with managedBy and the identity values left out, and have `meshup certs rotate anchor` take it over")
		return
	}
	if t.installedValue(externalCAValue) == true {
		value, _ := t.installedValue(anchorsValue).(string)
		t.own.Set(externalCAValue, true).Set(anchorsValue, value)
	} else if bundle := cmp.Or(t.published, string(t.issuerStore.data("ca.crt"))); bundle != "" {
		t.own.Set(anchorsValue, bundle)
	} else if t.chosen.Text(anchorsValue) == "" && t.chosen.Get(externalCAValue) != true {
		t.env.Refuse("identity", "there is no trust anchor to keep",
			"create "+t.issuerStore.ref.String()+" with ca.crt, tls.crt and tls.key, or have meshup make the certificates")
	}
	t.keepIssuerAsItIs()
}

func (t *trust) keepIssuerAsItIs() {
	switch {
	case t.chosen.Get(issuerKeyValue) != nil, t.chosen.Text(schemeValue) == tlsType:
	case !t.inChart:
		t.own.Set(schemeValue, tlsType)
		if t.issuerStore.request != "" && t.mode == byFiles {
			t.write(t.issuerStore, nil) // or it would go with its Certificate, where cert-manager makes that its owner
		}
	default:
		// This scheme's chart demands a key, and another scheme would restart the identity service.
		// So the release keeps the key that its history holds anyway, and is never given a newer one.
		cert, _ := t.installedValue(issuerCertValue).(string)
		key, _ := t.installedValue(issuerKeyValue).(string)
		t.own.Set(issuerCertValue, cert).Set(issuerKeyValue, key)
		if t.issuer != nil && !slices.ContainsFunc(kit.CertificatesIn(cert), t.issuer.Cert.Equal) {
			t.write(t.issuerStore, nil)
			t.omitted = append(t.omitted, t.issuerStore.ref)
		}
	}
	t.rememberStored(t.issuerStore, t.issuer)
}

// useIssuer puts an issuer in its Secret, outside Helm. The identity service reloads it live.
func (t *trust) useIssuer(issuer *pki.Pair, root *x509.Certificate) {
	data := tlsData(issuer)
	data["ca.crt"] = kit.Bundle(root)
	if len(t.issuerStore.data(chartKey)) > 0 { // a pod from before the change of scheme reads these
		data[chartCert], data[chartKey] = issuer.CertPEM, issuer.KeyPEM
	}
	t.write(t.issuerStore, data)
	t.own.Set(schemeValue, tlsType)
	t.remember(issuerSecret, remembered{NotAfter: issuer.Cert.NotAfter})
}

// publish sets the roots. wanted are those to end with, and lead is the one of them that is to sign.
func (t *trust) publish(wanted []*x509.Certificate, lead *x509.Certificate) {
	others := slices.DeleteFunc(kit.Union(t.roots, wanted), lead.Equal)
	switch t.rotation {
	case phaseTrust, phaseSwitch:
		wanted = append(others, lead)
	case phaseRenew:
		wanted = slices.Insert(others, 0, lead)
	}

	if t.rotation == phaseSwitch {
		// A mounted Secret takes a minute or two to follow. A new pod is sure to sign with the new issuer.
		t.own.Set("identity.podAnnotations", map[string]string{"meshup.io/trust-anchor": pki.Fingerprint(lead)})
	}
	if sameRoots(wanted, t.roots) {
		t.own.Set(anchorsValue, t.published)
	} else {
		t.own.Set(anchorsValue, string(kit.Bundle(wanted...)))
	}
	if (t.rotation == phaseRenew || t.rotation == phaseDrop) && !signs(lead, t.issuer) {
		t.env.Refuse("identity", "the issuer in use is not yet signed by the new trust anchor", "run `meshup certs rotate anchor` again")
	}
}

func (t *trust) expired(pair *pki.Pair) bool { return pair != nil && !pair.Cert.NotAfter.After(t.now) }
