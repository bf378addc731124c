package linkerd

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"meshup/engine/pki"
	"meshup/presets/spec"
)

// During a rotation the anchor's Secret holds the next one too, so that taking it up is one write.
const nextCert, nextKey = "next.crt", "next.key"

// useOwnAnchor keeps the anchor in its Secret, and has meshup or cert-manager sign the issuer with it.
func (t *trust) useOwnAnchor(ctx context.Context) {
	t.refuseIfLinked(ctx)
	signer, lead := t.anchors()
	if t.env.Problems.Err() != nil {
		return
	}
	switch {
	case lead == nil:
		t.own.Set(anchorsValue, t.published)
	case t.rotation == "" && t.published != "":
		t.publish(t.roots, lead.Cert)
	default:
		t.publish([]*x509.Certificate{lead.Cert}, lead.Cert)
	}

	if signer == nil {
		t.cannotSign()
		return
	}
	request := pki.Request{Role: pki.Intermediate, CommonName: "identity.linkerd.cluster.local", Lifetime: t.issuerLifetime(t.mode)}
	replace := t.phase(spec.RotateIssuer) != "" || !signs(signer.Cert, t.issuer)
	if t.expired(t.issuer) && t.rotation == "" {
		t.env.Warn("identity", "the issuer has expired, and a proxy whose certificate ran out with it may not get a new one unaided",
			"restart any pod that goes on failing, or run `meshup certs rotate anchor`, which restarts them all")
	}

	if t.mode == byCertManager {
		t.requestIssuer(ctx, request, signer, replace)
	} else {
		t.signIssuer(request, signer, replace)
	}
}

func (t *trust) requestIssuer(ctx context.Context, request pki.Request, signer *pki.Pair, replace bool) {
	if t.now.Add(request.Lifetime).After(signer.Cert.NotAfter) {
		report := t.env.Warn
		if t.phase(spec.RotateIssuer) != "" {
			report = t.env.Refuse
		}
		report("identity.issuerValidity", anchorEnds(signer)+", and cert-manager's next issuer would outlive it",
			"run `meshup certs rotate anchor`, or shorten issuerValidity")
	}
	t.authority(anchorSecret)
	t.request(ctx, t.issuerStore, anchorSecret, request, replace)
	t.own.Set(schemeValue, tlsType)
}

func (t *trust) signIssuer(request pki.Request, signer *pki.Pair, replace bool) {
	issuer := t.issuer
	if replace || pki.InLastThird(issuer.Cert, t.now) && issuer.Cert.NotAfter.Before(signer.Cert.NotAfter) {
		var err error
		if issuer, err = pki.Issue(request, signer, t.now); t.env.Fail(err) {
			return
		}
		if issuer.Cert.NotAfter.Equal(signer.Cert.NotAfter) && t.published != "" && t.rotation == "" {
			t.env.Warn("identity", anchorEnds(signer)+", so the new issuer ends then too", "run `meshup certs rotate anchor` before that")
		}
	}
	t.useIssuer(issuer, signer.Cert)
}

func anchorEnds(anchor *pki.Pair) string {
	return "the trust anchor expires on " + anchor.Cert.NotAfter.Format(time.DateOnly)
}

// refuseIfLinked stops a rotation that would cut this cluster off from its peers. Under an expired anchor it already is.
func (t *trust) refuseIfLinked(ctx context.Context) {
	next := "bring your own files: apply a bundle of both anchors on every cluster, rotate each, then remove the old one"
	switch {
	case t.rotation == phaseReplace && t.expired(t.issuer) && !lapsed(nil, t.roots, t.now):
		next = "replace only the expired issuer: run `meshup certs rotate issuer`, or name your own files under linkerd.identity"
	case t.rotation != phaseTrust:
		return
	}
	if links := t.env.Find(ctx, linkAPI, "Link", "", ""); len(links) > 0 {
		t.env.Refuse("identity", "linked clusters ("+links[0].GetName()+") would not trust a new anchor", next)
	}
}

// anchors writes the anchor's Secret. signer may sign the issuer now, and lead is the one to end with.
// Either is nil where meshup has no such key: a published anchor is never made anew.
func (t *trust) anchors() (signer, lead *pki.Pair) {
	current := t.anchorStore.tls()
	next := t.anchorStore.pair(nextCert, nextKey)
	fresh := func() *pki.Pair {
		pair, err := pki.Issue(pki.Request{Role: pki.Root, CommonName: "root.linkerd.cluster.local", Lifetime: t.anchorLifetime()}, nil, t.now)
		t.env.Fail(err)
		return pair
	}
	data := map[string][]byte{}
	switch {
	case t.rotation == phaseTrust:
		if next == nil || !slices.ContainsFunc(t.roots, next.Cert.Equal) || signs(next.Cert, t.issuer) {
			next = fresh()
		}
		if next == nil {
			return nil, nil
		}
		signer, lead = t.inUse(current), next
		if t.anchorStore.live == nil {
			data = tlsData(next) // its type demands them, and nothing signs with them yet
		}
		data[nextCert], data[nextKey] = next.CertPEM, next.KeyPEM
		t.write(t.anchorStore, data)
		return signer, lead
	case t.rotation == phaseReplace:
		// Any other is the new anchor, which a run that was killed has already stored.
		if current == nil || t.expired(current) || t.expired(t.issuer) && signs(current.Cert, t.issuer) {
			current = fresh()
		}
	case t.rotation != "":
		current = next
		if next == nil || !slices.ContainsFunc(t.roots, next.Cert.Equal) {
			t.env.Refuse("identity", t.anchorStore.ref.String()+" has lost the new trust anchor", "restore that Secret, then run the same command again")
			return nil, nil
		}
	case t.published != "":
		current = t.inUse(current)
	case t.anchorStore.live == nil, t.anchorIsRetired():
		current = fresh()
	case current == nil || !current.Cert.IsCA || current.Cert.MaxPathLenZero || t.expired(current):
		t.env.Refuse("identity", t.anchorStore.ref.String()+" holds no trust anchor that can still sign an issuer", "delete it to have a new one made")
		return nil, nil
	}

	if current != nil {
		t.write(t.anchorStore, tlsData(current))
	}
	return current, current
}

// inUse returns the anchor if it is valid, and the one that proxies already go by.
func (t *trust) inUse(anchor *pki.Pair) *pki.Pair {
	if anchor == nil || t.expired(anchor) || !slices.ContainsFunc(t.roots, anchor.Cert.Equal) {
		return nil
	}
	if root := rootOf(t.issuer, t.roots); root != nil && !root.Equal(anchor.Cert) {
		return nil
	}
	return anchor
}

func (t *trust) cannotSign() {
	const cause = "the trust anchor has expired, or its key is not in Secret " + anchorSecret + ", so the issuer cannot be renewed"
	const next = "run `meshup certs rotate anchor`, which moves the mesh to a new one"
	switch {
	case t.rotation != "":
	case t.phase(spec.RotateIssuer) != "", t.mode == byCertManager:
		t.env.Refuse("identity", cause, next)
	default:
		t.env.Warn("identity", cause, next)
	}
	t.keepIssuerAsItIs()
}
