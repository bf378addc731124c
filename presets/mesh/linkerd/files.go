package linkerd

import (
	"crypto/rsa"
	"crypto/x509"
	"slices"
	"time"

	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	anchorPath     = "identity.anchorFile"
	issuerCertPath = "identity.issuerCertFile"
	issuerKeyPath  = "identity.issuerKeyFile"
)

// useFiles takes the user's own anchors and issuer. An issuer under another anchor goes in only by a rotation.
func (t *trust) useFiles() {
	roots, issuer := t.readAnchors(), t.readIssuer()
	if roots == nil || issuer == nil {
		return
	}
	lead := rootOf(issuer, roots)
	if !t.checkIssuer(issuer, lead) {
		return
	}

	inUse := rootOf(t.issuer, t.roots)
	otherSigner := inUse != nil && !inUse.Equal(lead)
	untrusted := len(t.roots) > 0 && !slices.ContainsFunc(t.roots, lead.Equal)
	moves := otherSigner || untrusted
	switch {
	case moves && t.rotation == "" && !lapsed(t.issuer, t.roots, t.now):
		t.env.Refuse(issuerCertPath, "is signed by another trust anchor than the issuer in use, so running proxies would reject it",
			"run `meshup certs rotate anchor`, which moves the mesh to these files without an outage")
	case !moves && t.rotation == phaseTrust:
		t.env.Refuse(anchorPath, "the issuer in these files is under the trust anchor in use", "put the new anchor and its issuer in the files first")
	case t.phase(spec.RotateIssuer) != "" && t.issuer != nil && t.issuer.Cert.Equal(issuer.Cert):
		t.refuseSameIssuer()
	}

	t.publish(roots, lead)
	if t.rotation == phaseTrust {
		t.keepIssuerAsItIs()
	} else {
		t.useIssuer(issuer, lead)
	}
}

func (t *trust) readAnchors() []*x509.Certificate {
	_, roots := kit.ReadCertificates(t.env, kit.File{Key: anchorPath, Name: t.AnchorFile})
	for _, root := range roots {
		key, isRSA := root.PublicKey.(*rsa.PublicKey)
		usableRSA := isRSA && slices.Contains([]int{2048, 4096}, key.N.BitLen())
		usableKey := pki.IsP256(root) || usableRSA
		if !root.IsCA || !usableKey {
			t.env.Refuse(anchorPath,
				"Linkerd cannot use "+root.Subject.String()+" as a trust anchor",
				"use a CA with an ECDSA P-256 key, or RSA of 2048 or 4096 bits")
			return nil
		}
	}
	return roots
}

func (t *trust) readIssuer() *pki.Pair {
	return kit.ReadPair(t.env, kit.File{Key: issuerCertPath, Name: t.IssuerCertFile}, kit.File{Key: issuerKeyPath, Name: t.IssuerKeyFile}, t.issuer)
}

func (t *trust) checkIssuer(issuer *pki.Pair, root *x509.Certificate) bool {
	cert := issuer.Cert
	switch {
	case !cert.IsCA:
		t.env.Refuse(issuerCertPath, "is not a CA, so it cannot sign the proxies' certificates", "issue it as an intermediate CA")
	case !pki.IsP256(cert):
		t.env.Refuse(issuerCertPath, "does not have an ECDSA P-256 key, the only kind that Linkerd takes", "issue it with one")
	case root == nil:
		t.env.Refuse(issuerCertPath, "is not signed by any trust anchor in "+t.AnchorFile,
			"name the anchor that signed it, and put any intermediates after it in its own file")
	case root.MaxPathLenZero && !root.Equal(cert):
		t.env.Refuse(anchorPath, "has a path length of 0, which forbids an issuer under it", "use an anchor that allows an intermediate CA")
	case cert.NotAfter.After(root.NotAfter):
		t.env.Refuse(issuerCertPath,
			"would outlive its trust anchor, which expires on "+root.NotAfter.Format(time.DateOnly),
			"issue it with a shorter lifetime")
	default:
		err := pki.Verify(cert, []*x509.Certificate{root}, kit.CertificatesIn(issuer.CertPEM), t.now)
		if err == nil {
			return true
		}
		t.env.Refuse(issuerCertPath, "is not valid: "+err.Error(), "issue a new one")
	}
	return false
}

// refuseSameIssuer stops a rotation that would change nothing. One that was cut short may have put the new issuer in place already.
func (t *trust) refuseSameIssuer() {
	if t.env.Inventory.Step == nil {
		t.env.Refuse(issuerCertPath, "is the issuer in use, so nothing would change", "put the new issuer in the files first")
	}
}
