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
	certManagerAPI = "cert-manager.io/v1"
	// certsName is the component with cert-manager's objects for the control plane.
	certsName = "linkerd-certs"
)

func requestRef(namespace, name string) object.Ref {
	return object.Ref{APIVersion: certManagerAPI, Kind: "Certificate", Namespace: namespace, Name: name}
}

// authority has cert-manager sign with the CA in a Secret.
func (rc *releaseCerts) authority(secret string) {
	rc.requests = append(rc.requests, object.New(object.Ref{APIVersion: certManagerAPI, Kind: "Issuer", Namespace: rc.namespace, Name: secret},
		map[string]any{"spec": map[string]any{"ca": map[string]string{"secretName": secret}}}))
}

// request has cert-manager fill a Secret. It issues anew only for a change to the request,
// so to have a certificate replaced, the request's serial number comes to name it.
func (rc *releaseCerts) request(ctx context.Context, secret stored, authority string, r pki.Request, replace bool) {
	ref := requestRef(rc.namespace, secret.ref.Name)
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
	} else if live := rc.env.Get(ctx, ref); live != nil {
		fields.Set("subject.serialNumber", object.Text(live.Object, "spec", "subject", "serialNumber"))
	}
	rc.requests = append(rc.requests, object.New(ref, map[string]any{"spec": map[string]any(fields)}))
	if secret.charted() {
		rc.write(secret, nil) // or it would go when the chart stops rendering it
	}
	rc.remember(secret.ref.Name, remembered{Request: ref.Name})
}

// requested returns the component with cert-manager's objects, if there are any.
func (rc *releaseCerts) requested(name, path string, needs ...string) []component.Component {
	offer := rc.env.Offers.CertManager
	if len(rc.requests) == 0 || offer == nil {
		return nil
	}
	c := rc.env.Objects(name, path, rc.namespace, rc.requests, append(needs, offer.Needs...)...)
	c.Ready = []component.Condition{{Kind: "Issuer", Type: "Ready"}, {Kind: "Certificate", Type: "Ready"}}
	return []component.Component{c}
}

// unneeded names cert-manager's component once meshup or the user's files see to every certificate.
func (rc *releaseCerts) unneeded(name string) []string {
	if rc.mode != byMeshup && rc.mode != byFiles {
		return nil
	}
	return []string{name}
}
