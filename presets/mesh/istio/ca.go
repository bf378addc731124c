package istio

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	caName = "istio-ca"
	// istiod signs with caSecret if that is there when it starts, and else with a root of its own in selfSignedSecret.
	caSecret         = "cacerts"
	selfSignedSecret = "istio-ca-secret"
	// rootsMap is where istiod publishes the roots that proxies trust.
	rootsMap = "istio-ca-root-cert"
)

// The keys of caSecret. istiod prefers those of a TLS Secret, which cert-manager writes.
const (
	rootKey  = "root-cert.pem"
	certKey  = "ca-cert.pem"
	keyKey   = "ca-key.pem"
	chainKey = "cert-chain.pem"
)

// rememberedCA is when meshup's own intermediate ends, for those who may not read Secrets. It is othersCA for someone else's.
const rememberedCA, othersCA = "ca", "others"

// signingCertificate reads the CA in the data of caSecret, or is nil.
func signingCertificate(data map[string][]byte) *x509.Certificate {
	if certs := kit.CertificatesIn(slices.Concat(data[corev1.TLSCertKey], data[certKey])); len(certs) > 0 {
		return certs[0]
	}
	return nil
}

// authority returns the component that writes the user's CA to its Secret, and false if there is none for meshup to write.
func (s *Settings) authority(ctx context.Context, env *spec.Env) (component.Component, bool) {
	live := env.Get(ctx, object.Secret(s.Namespace, caSecret))
	stored := env.Secret(ctx, s.Namespace, caSecret, string(corev1.SecretTypeOpaque))
	isOthers := live != nil && (object.Annotation(live, kit.KeptAnnotation) == "" || stored.Data[corev1.TLSCertKey] != nil)

	if isOthers || s.CA == nil {
		if live != nil {
			env.Remember(rememberedCA, othersCA)
		}
		if s.CA != nil && !env.InStep() {
			s.checkOthersCA(env, stored)
		}
		return component.Component{}, false
	}

	// A step has no key file, and is not about the CA. It goes by what is installed.
	data := stored.Data
	if !env.InStep() {
		data = s.caData(ctx, env, stored)
	}
	signs := signingCertificate(data)
	if signs == nil {
		if env.InStep() && !env.WayBack {
			env.Refuse("ca", "the Secret "+caSecret+" is missing or empty, so a new istiod would make a root of its own", "restore it with `meshup apply`")
		}
		return component.Component{}, false
	}
	env.Remember(rememberedCA, signs.NotAfter.Format(time.RFC3339))

	secret := stored.With(data)
	object.Annotate(secret, kit.KeptAnnotation, "true")
	c := env.Bare(caName, "ca")
	c.Namespaces, c.Objects = []component.Namespace{{Name: s.Namespace}}, []object.Object{secret}
	return c, true
}

// checkOthersCA lets the files stand beside a Secret that meshup did not make, as long as the two agree.
func (s *Settings) checkOthersCA(env *spec.Env, stored spec.Secret) {
	_, wanted := kit.ReadCertificates(env, kit.File{Key: certPath, Name: s.CA.CertFile})
	if wanted == nil || wanted[0].Equal(signingCertificate(stored.Data)) {
		return
	}

	next := "remove `ca` to go on using it"
	if stored.Data[corev1.TLSCertKey] == nil {
		annotate := fmt.Sprintf("kubectl -n %s annotate secret %s %s=true", s.Namespace, caSecret, kit.KeptAnnotation)
		next += "; if nothing else writes it, hand it over with `" + annotate + "`"
	}
	env.Refuse("ca", "differs from the Secret "+s.Namespace+"/"+caSecret+", which meshup did not make and leaves alone", next)
}

// caData returns what the Secret is to hold, or nil if the files are refused.
func (s *Settings) caData(ctx context.Context, env *spec.Env, stored spec.Secret) map[string][]byte {
	installed, _ := pki.Parse(stored.Data[certKey], stored.Data[keyKey]) // nil before the first install
	ca := s.CA.read(env, installed)
	if ca == nil {
		return nil
	}

	if trusted := s.trustedRoots(ctx, env, stored); len(trusted) > 0 {
		if !sameCertificates(trusted, ca.roots) {
			refuseNewRoot(env, trusted)
			return nil
		}
		if len(stored.Data) == 0 {
			env.Warn("ca", "is new to a running mesh, and an istiod that started without it goes on signing as before",
				"after the apply, run `kubectl -n "+s.Namespace+" rollout restart deployment -l app=istiod`")
		}
	}

	key, err := pki.EncodeKey(ca.Key)
	if env.Fail(err) {
		return nil
	}

	// A running istiod takes up a new intermediate only if the roots are the same to the byte.
	roots := kit.Bundle(ca.roots...)
	if sameCertificates(kit.CertificatesIn(stored.Data[rootKey]), ca.roots) {
		roots = stored.Data[rootKey]
	}
	return map[string][]byte{rootKey: roots, certKey: kit.Bundle(ca.Cert), keyKey: key, chainKey: kit.Bundle(ca.chain...)}
}

// trustedRoots lists the roots of a running mesh. It is empty where none runs.
func (s *Settings) trustedRoots(ctx context.Context, env *spec.Env, stored spec.Secret) []*x509.Certificate {
	listed := slices.ContainsFunc(env.Inventory.Installed(), func(e record.Entry) bool { return e.Chart == "istiod" })
	if !listed && len(env.Find(ctx, "apps/v1", "Deployment", s.Namespace, mesh{}.Selector())) == 0 {
		return nil
	}

	var published string
	if live := env.Get(ctx, object.ConfigMap(s.Namespace, rootsMap)); live != nil {
		published = object.Text(live.Object, "data", rootKey)
	}
	selfSigned := env.Secret(ctx, s.Namespace, selfSignedSecret, "")
	return kit.CertificatesIn(cmp.Or(string(stored.Data[rootKey]), published, string(selfSigned.Data[certKey])))
}

func refuseNewRoot(env *spec.Env, trusted []*x509.Certificate) {
	refusal := problem.Problem{
		At: env.Doc.At(env.Path(rootPath)), Object: env.Path(rootPath).String(),
		Cause: "changes the root of a running mesh: proxies under the old root and the new would reject each other, and istiod does not reload it",
		Next:  "issue the intermediate under the root in use; another root takes a mesh that is installed anew",
	}
	for _, root := range trusted {
		refusal.Evidence = append(refusal.Evidence, fmt.Sprintf("in use: %s (%s)", root.Subject, pki.Fingerprint(root)))
	}
	env.Fail(refusal)
}
