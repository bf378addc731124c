package istio

import (
	"crypto/x509"
	"slices"
	"time"

	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	rootPath = "ca.rootFile"
	certPath = "ca.certFile"
)

// signer is a CA that istiod can sign with.
type signer struct {
	*pki.Pair
	// chain starts with the pair's own certificate, and leads to one of the roots.
	chain, roots []*x509.Certificate
}

func (s *Settings) checkCA(env *spec.Env) {
	if s.CA != nil && slices.Contains([]string{s.CA.RootFile, s.CA.CertFile, s.CA.KeyFile}, "") {
		env.Refuse("ca", "your own CA takes three files", "set rootFile, certFile and keyFile")
	}
}

// read returns nil if the files do not make a CA that works now. installed may be nil.
func (files *CA) read(env *spec.Env, installed *pki.Pair) *signer {
	_, roots := kit.ReadCertificates(env, kit.File{Key: rootPath, Name: files.RootFile})
	pair := kit.ReadPair(env, kit.File{Key: certPath, Name: files.CertFile}, kit.File{Key: "ca.keyFile", Name: files.KeyFile}, installed)
	var between []*x509.Certificate
	if files.ChainFile != "" {
		_, between = kit.ReadCertificates(env, kit.File{Key: "ca.chainFile", Name: files.ChainFile})
	}
	if roots == nil || pair == nil {
		return nil
	}

	ca := &signer{Pair: pair, roots: roots, chain: kit.Union(kit.CertificatesIn(pair.CertPEM), between)}
	if !files.check(env, ca, time.Now()) {
		return nil
	}
	return ca
}

func (files *CA) check(env *spec.Env, ca *signer, now time.Time) bool {
	notCA := func(cert *x509.Certificate) bool { return !cert.IsCA }
	coversIt := func(root *x509.Certificate) bool { return !ca.Cert.NotAfter.After(root.NotAfter) }
	unverified := pki.Verify(ca.Cert, ca.roots, ca.chain, now)

	switch {
	case slices.ContainsFunc(ca.roots, notCA):
		env.Refuse(rootPath, files.RootFile+" holds a certificate that is not a CA", "name the root that signed "+files.CertFile)
	case notCA(ca.Cert):
		env.Refuse(certPath, files.CertFile+" is not a CA, so it cannot sign the proxies' certificates", "issue it as an intermediate CA")
	case !ca.Cert.NotAfter.After(now):
		env.Refuse(certPath, files.CertFile+" expired on "+ca.Cert.NotAfter.Format(time.DateOnly), "issue a new one under the same root")
	case unverified != nil:
		env.Refuse(certPath, files.CertFile+" is not valid under "+files.RootFile+": "+unverified.Error(),
			"name the root that signed it, and put any certificates between the two in chainFile")
	case !slices.ContainsFunc(ca.roots, coversIt):
		env.Refuse(certPath, files.CertFile+" would outlive its root", "issue it with a shorter lifetime")
	default:
		err := ca.trySigning(now)
		if err == nil {
			return true
		}
		env.Refuse(certPath, "proxies would reject what "+files.CertFile+" signs: "+err.Error(),
			"issue it with the key usage keyCertSign, under a root whose path length allows it")
	}
	return false
}

// trySigning meets the limits that only apply to a whole chain, such as a root's path length.
func (ca *signer) trySigning(now time.Time) error {
	leaf, err := pki.Issue(pki.Request{Role: pki.Client, CommonName: "workload", Lifetime: time.Hour}, ca.Pair, now)
	if err != nil {
		return err
	}
	return pki.Verify(leaf.Cert, ca.roots, ca.chain, now)
}

func sameCertificates(a, b []*x509.Certificate) bool {
	within := func(some, all []*x509.Certificate) bool {
		return !slices.ContainsFunc(some, func(cert *x509.Certificate) bool { return !slices.ContainsFunc(all, cert.Equal) })
	}
	return within(a, b) && within(b, a)
}
