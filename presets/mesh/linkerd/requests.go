package linkerd

import (
	"context"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	// requestAnnotation is cert-manager's, and names the Certificate that fills a Secret.
	requestAnnotation = "cert-manager.io/certificate-name"
	certManagerAPI    = "cert-manager.io/v1"
	// certsName is the component with cert-manager's objects for the control plane.
	certsName = "linkerd-certs"
)

func requestRef(namespace, name string) object.Ref {
	return object.Ref{APIVersion: certManagerAPI, Kind: "Certificate", Namespace: namespace, Name: name}
}

// authority has cert-manager sign with the CA in a Secret.
func (k *keeper) authority(secret string) {
	k.requests = append(k.requests, object.New(object.Ref{APIVersion: certManagerAPI, Kind: "Issuer", Namespace: k.namespace, Name: secret},
		map[string]any{"spec": map[string]any{"ca": map[string]string{"secretName": secret}}}))
}

// request has cert-manager fill a Secret. It issues anew only for a change to the request,
// so to have a certificate replaced, the request's serial number comes to name it.
func (k *keeper) request(ctx context.Context, secret stored, authority string, r pki.Request, replace bool) {
	ref := requestRef(k.namespace, secret.ref.Name)
	fields := spec.Values{
		"secretName": ref.Name, "duration": r.Lifetime.String(), "issuerRef": map[string]string{"kind": "Issuer", "name": authority},
		"privateKey":     map[string]string{"algorithm": "ECDSA", "encoding": "PKCS8", "rotationPolicy": "Always"},
		"secretTemplate": map[string]any{"annotations": map[string]string{kit.KeptAnnotation: "true"}},
		"usages":         []string{"digital signature", "server auth"},
	}.Set("commonName", r.CommonName).Set("dnsNames", r.Hosts)
	if r.Role == pki.Intermediate {
		fields.Set("isCA", true).Set("usages", []string{"cert sign", "crl sign", "server auth", "client auth"})
	}
	if current := secret.tls(); replace && current != nil {
		fields.Set("subject.serialNumber", pki.Fingerprint(current.Cert))
	} else if live := k.env.Get(ctx, ref); live != nil {
		fields.Set("subject.serialNumber", object.Text(live.Object, "spec", "subject", "serialNumber"))
	}
	k.requests = append(k.requests, object.New(ref, map[string]any{"spec": map[string]any(fields)}))
	if secret.charted() {
		k.write(secret, nil) // or it would go when the chart stops rendering it
	}
	k.remember(secret.ref.Name, remembered{Request: ref.Name})
}

// requested returns the component with cert-manager's objects, if there are any.
func (k *keeper) requested(name, path string, needs ...string) []component.Component {
	offer := k.env.Offers.CertManager
	if len(k.requests) == 0 || offer == nil {
		return nil
	}
	c := k.env.Objects(name, path, k.namespace, k.requests, append(needs, offer.Needs...)...)
	c.Ready = []component.Condition{{Kind: "Issuer", Type: "Ready"}, {Kind: "Certificate", Type: "Ready"}}
	return []component.Component{c}
}

// unneeded names cert-manager's component once meshup or the user's files see to every certificate.
func (k *keeper) unneeded(name string) []string {
	if k.mode != byMeshup && k.mode != byFiles {
		return nil
	}
	return []string{name}
}
