package istio

import (
	"bytes"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// Certificates lists the root that istiod has given its webhooks, and the intermediate that it signs with, if it has one.
func (p *proxies) Certificates() []spec.Certificate {
	var earliest time.Time
	for _, injector := range p.injectors {
		for _, hook := range injector.Webhooks {
			for _, root := range kit.CertificatesIn(hook.ClientConfig.CABundle) {
				if earliest.IsZero() || root.NotAfter.Before(earliest) {
					earliest = root.NotAfter
				}
			}
		}
	}
	if earliest.IsZero() {
		return nil // a bundle that is empty is a finding of its own
	}

	root := spec.Certificate{
		Name: "Istio root CA", NotAfter: earliest,
		Renew: "rotate the root in Secret cacerts or istio-ca-secret, then restart istiod and every meshed pod",
	}
	return append([]spec.Certificate{root}, p.intermediate()...)
}

// intermediate reads the Secret where the user may. Otherwise it goes by what meshup last wrote there.
func (p *proxies) intermediate() []spec.Certificate {
	revisions := slices.Sorted(maps.Keys(p.istiods))
	if len(revisions) == 0 {
		return nil
	}
	ref := object.Secret(p.istiods[revisions[0]].Namespace, caSecret)

	// Only a Secret that is known to be there, with a date that is not, leaves a gap in the picture.
	recalled, read := spec.Recall(p.live.Inventory, spec.Istio)[rememberedCA], p.live.Hub.Peek
	if recalled == othersCA {
		read = p.live.Hub.Get
	}
	found, synced := read(ref)
	p.live.Behind = p.live.Behind || !synced

	certificate := spec.Certificate{Name: "Istio intermediate CA", Renew: "name a new intermediate of the same root under istio.ca, and run `meshup apply`"}
	secret, readable := found.(*corev1.Secret)
	if !readable {
		var err error
		if certificate.NotAfter, err = time.Parse(time.RFC3339, recalled); err != nil {
			return nil
		}
		return []spec.Certificate{certificate}
	}

	signs := signingCertificate(secret.Data)
	if signs == nil || bytes.Equal(signs.RawIssuer, signs.RawSubject) {
		return nil // the root itself signs
	}
	certificate.NotAfter = signs.NotAfter
	if secret.Annotations[kit.KeptAnnotation] == "" {
		certificate.Renew = "put a new intermediate of the same root in " + ref.String() + "; istiod reloads it"
	}
	if secret.Annotations[kit.RequestAnnotation] != "" {
		certificate.RenewedBy = "cert-manager"
	}
	return []spec.Certificate{certificate}
}
