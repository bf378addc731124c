package linkerd

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"meshup/presets/pki"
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
	replace := t.phase(commandIssuer) != "" || rootOf(t.issuer, []*x509.Certificate{signer.Cert}) == nil
	outlives := t.now.Add(request.Lifetime).After(signer.Cert.NotAfter)
	ends := "the trust anchor expires on " + signer.Cert.NotAfter.Format(time.DateOnly)
	if t.mode == byCertManager {
		if outlives {
			report := map[bool]func(path, cause, next string){true: t.env.Refuse, false: t.env.Warn}[t.phase(commandIssuer) != ""]
			report("identity.issuerValidity", ends+", and cert-manager's next issuer would outlive it", "run `meshup "+commandAnchor+"`, or shorten issuerValidity")
		}
		t.authority(anchorSecret)
		t.request(ctx, t.issuerStore, anchorSecret, request, replace)
		t.own.Set(schemeValue, tlsType)
		return
	}
	issuer := t.issuer
	if replace || pki.InLastThird(issuer.Cert, t.now) && issuer.Cert.NotAfter.Before(signer.Cert.NotAfter) {
		var err error
		if issuer, err = pki.Issue(request, signer, t.now); t.env.Fail(err) {
			return
		}
		if outlives && t.published != "" && t.rotation == "" {
			t.env.Warn("identity", ends+", so the new issuer ends then too", "run `meshup "+commandAnchor+"` before that")
		}
	}
	t.useIssuer(issuer, signer.Cert)
}

// anchors writes the anchor's Secret. signer may sign the issuer now, and lead is the one to end with.
// Either is nil where meshup has no such key: a published anchor is never made anew.
func (t *trust) anchors() (signer, lead *pki.Pair) {
	current, next := t.anchorStore.tls(), t.anchorStore.pair(nextCert, nextKey)
	fresh := func() *pki.Pair {
		pair, err := pki.Issue(pki.Request{Role: pki.Root, CommonName: "root.linkerd.cluster.local", Lifetime: t.anchorLifetime()}, nil, t.now)
		t.env.Fail(err)
		return pair
	}
	data := map[string][]byte{}
	switch {
	case t.rotation == phaseTrust:
		if next == nil || !slices.ContainsFunc(t.roots, next.Cert.Equal) || rootOf(t.issuer, []*x509.Certificate{next.Cert}) != nil {
			next = fresh()
		}
		if next == nil {
			return nil, nil
		}
		if signer, lead = t.inUse(current), next; t.anchorStore.live == nil {
			data = tlsData(next) // its type demands them, and nothing signs with them yet
		}
		data[nextCert], data[nextKey] = next.CertPEM, next.KeyPEM
		t.write(t.anchorStore, data)
		return signer, lead
	case t.rotation == phaseReplace:
		if current == nil || t.expired(current) {
			current = fresh()
		}
	case t.rotation != "":
		if current = next; next == nil || !slices.ContainsFunc(t.roots, next.Cert.Equal) {
			t.env.Refuse("identity", t.anchorStore.ref.String()+" has lost the new trust anchor", "restore that Secret, then run the same command again")
			return nil, nil
		}
	case t.published != "":
		current = t.inUse(current)
	case t.anchorStore.live == nil:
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
	const next = "run `meshup " + commandAnchor + "`, which moves the mesh to a new one"
	switch {
	case t.rotation != "":
	case t.phase(commandIssuer) != "", t.mode == byCertManager:
		t.env.Refuse("identity", cause, next)
	default:
		t.env.Warn("identity", cause, next)
	}
	t.keepIssuerAsItIs()
}
