package linkerd

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const rememberedPrefix, issuerName = "certificate/", "issuer"

// remembered lets someone with no right to Secrets see when a certificate ends.
type remembered struct {
	NotAfter time.Time `json:"notAfter,omitzero"`
	// Request names cert-manager's Certificate, whose status has the date instead.
	Request string `json:"request,omitempty"`
}

func (rc *releaseCerts) remember(secret string, r remembered) {
	data, _ := json.Marshal(r) // a time and a string always encode
	rc.env.Remember(rememberedPrefix+rc.component+"/"+secret, string(data))
}

// rememberStored is for a certificate that this run does not write. pair may be nil.
func (rc *releaseCerts) rememberStored(secret stored, pair *pki.Pair) {
	if secret.request != "" {
		rc.remember(secret.ref.Name, remembered{Request: secret.request})
	} else if pair != nil {
		rc.remember(secret.ref.Name, remembered{NotAfter: pair.Cert.NotAfter})
	}
}

func anchorCertificates(roots []*x509.Certificate) (certificates []spec.Certificate) {
	for _, root := range roots {
		name := "trust anchor"
		if len(roots) > 1 {
			name += " " + pki.Fingerprint(root)
		}
		certificates = append(certificates, spec.Certificate{Name: name, NotAfter: root.NotAfter, Renew: "run `meshup certs rotate anchor`"})
	}
	return certificates
}

func certificateIn(secret string, notAfter time.Time, renewed bool) spec.Certificate {
	c := spec.Certificate{Name: "webhook " + strings.TrimSuffix(secret, "-k8s-tls"), NotAfter: notAfter, Renew: "run `meshup certs rotate webhooks`"}
	if secret == issuerSecret {
		c.Name, c.Renew = issuerName, "run `meshup certs rotate issuer`"
	}
	if renewed {
		c.RenewedBy = byCertManager
	}
	return c
}

func (p *proxies) Certificates() []spec.Certificate {
	certificates := anchorCertificates(p.roots)
	recalled := spec.Recall(p.live.Inventory, spec.Linkerd)
	for _, key := range slices.Sorted(maps.Keys(recalled)) {
		name, secret, _ := strings.Cut(strings.TrimPrefix(key, rememberedPrefix), "/")
		entry, installed := p.live.Inventory.Entry(name)
		var r remembered
		if !installed || json.Unmarshal([]byte(recalled[key]), &r) != nil {
			continue
		}
		if r.Request != "" {
			if request := spec.WatchedOne[object.Object](p.live, requestRef(entry.Namespace, r.Request)); request != nil {
				r.NotAfter, _ = time.Parse(time.RFC3339, object.Text(request.Object, "status", "notAfter")) // absent until it is issued
			}
		}
		if !r.NotAfter.IsZero() {
			certificates = append(certificates, certificateIn(secret, r.NotAfter, r.Request != ""))
		}
	}

	if recalled["managedBy"] == "" {
		certificates = append(certificates, p.othersIssuer()...)
	}
	for i, c := range certificates {
		if c.Name == issuerName && (recalled["managedBy"] == "" || recalled["managedBy"] == byOthers) {
			certificates[i].Renew = "renew it where it was issued; `meshup certs rotate anchor` hands an imported mesh's identity to meshup"
		}
	}
	return certificates
}

// othersIssuer reads the Secret, as no record of meshup's has its date. Without the right to, the picture says so and loses only this.
func (p *proxies) othersIssuer() []spec.Certificate {
	found, synced := p.live.Hub.Get(object.Secret(p.namespace, issuerSecret))
	p.live.Behind = p.live.Behind || !synced
	secret, _ := found.(*corev1.Secret)
	issuer := pairInSecret(secret)
	if issuer == nil {
		return nil
	}
	return []spec.Certificate{certificateIn(issuerSecret, issuer.Cert.NotAfter, secret.Annotations[kit.RequestAnnotation] != "")}
}

// ReadCertificates lists the certificates from their Secrets, whoever made them. It returns none where there is no Linkerd.
func ReadCertificates(ctx context.Context, cluster kube.Reader) ([]spec.Certificate, error) {
	planes, err := cluster.List(ctx, "apps/v1", "Deployment", "", mesh{}.Selector())
	if err != nil || len(planes) == 0 {
		return nil, err
	}
	namespace := planes[0].GetNamespace()
	refs := []object.Ref{object.Secret(namespace, issuerSecret)}
	for _, w := range webhooks[controlPlaneName] {
		refs = append(refs, object.Secret(namespace, w.secret()))
	}

	extensions, err := cluster.List(ctx, "apps/v1", "Deployment", "", extensionLabel)
	if err != nil {
		return nil, err
	}
	for _, d := range extensions {
		for _, w := range webhooks["linkerd-"+object.Label(d, extensionLabel)] {
			if w.deployment == d.GetName() {
				refs = append(refs, object.Secret(d.GetNamespace(), w.secret()))
			}
		}
	}

	get := func(ctx context.Context, ref object.Ref) object.Object {
		live, failure := cluster.Get(ctx, ref)
		err = cmp.Or(err, failure)
		return live
	}
	var certificates []spec.Certificate
	if published := get(ctx, object.ConfigMap(namespace, rootsMap)); published != nil {
		certificates = anchorCertificates(kit.CertificatesIn(object.Text(published.Object, "data", rootsKey)))
	}

	for _, ref := range refs {
		secret := readStored(ctx, get, ref)
		if chain := kit.CertificatesIn(string(secret.data("tls.crt")) + string(secret.data(chartCert))); len(chain) > 0 {
			certificates = append(certificates, certificateIn(ref.Name, chain[0].NotAfter, secret.request != ""))
		}
	}
	return certificates, err
}
