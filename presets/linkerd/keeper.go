package linkerd

import (
	"context"
	"encoding/base64"
	"slices"
	"time"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/values"
	"meshup/presets/pki"
	"meshup/presets/spec"
)

const (
	tlsType = "kubernetes.io/tls"
	// keptAnnotation tells the Secrets that meshup looks after from those that something else writes.
	keptAnnotation = "meshup.io/kept"
	// requestAnnotation is cert-manager's, and names the Certificate that fills a Secret.
	requestAnnotation = "cert-manager.io/certificate-name"
	certManagerAPI    = "cert-manager.io/v1"
)

// keeper works out the certificates of one release. Keys go in Secrets outside Helm, and only public halves in values.
type keeper struct {
	Identity
	env                           *spec.Env
	component, release, namespace string
	// mode is who issues.
	mode string
	now  time.Time
	// chosen are the user's values, and installed those of the release, or nil.
	chosen    spec.Chosen
	installed *helm.Release

	own     spec.Values
	patches []patch.Patch
	secrets []object.Object
	// supplants names the installed values whose key has moved into a Secret.
	supplants []string
	// requests are cert-manager's Issuers and Certificates.
	requests []object.Object
}

func (s *Settings) keeper(ctx context.Context, env *spec.Env, placed spec.Placed) *keeper {
	return &keeper{
		Identity: s.Identity, env: env, component: placed.Name, release: placed.ReleaseName, namespace: placed.Namespace, now: time.Now(),
		chosen: env.Chosen(placed), installed: env.Installed(ctx, placed.Namespace, placed.ReleaseName), own: spec.Values{},
	}
}

// build returns the release's component, with what the certificates ask of it.
func (k *keeper) build(placed spec.Placed, needs ...string) component.Component {
	c := k.env.Component(placed, k.own, needs...)
	c.Transform.Patches, c.Release.Supplants = slices.Concat(k.patches, c.Transform.Patches), k.supplants
	return c
}

// installedValue returns the release's own value at a dotted key, or nil.
func (k *keeper) installedValue(key string) any {
	if k.installed == nil {
		return nil
	}
	return values.Get(k.installed.Values(), key)
}

// phase returns the phase of a rotation, while that rotation is being planned.
func (k *keeper) phase(command string) string {
	if step := k.env.Inventory.Step; step != nil && step.Command == command {
		return step.Phase
	}
	return ""
}

// stored is a Secret as the cluster has it. live is nil if it has none.
type stored struct {
	ref  object.Ref
	live object.Object
}

func (k *keeper) read(ctx context.Context, name string) stored {
	ref := object.Secret(k.namespace, name)
	return stored{ref, k.env.Get(ctx, ref)}
}

func (s stored) data(key string) []byte {
	if s.live == nil {
		return nil
	}
	data, _ := base64.StdEncoding.DecodeString(object.Text(s.live.Object, "data", key)) // the API server encoded it
	return data
}

func (s stored) annotation(key string) string {
	if s.live == nil {
		return ""
	}
	return object.Annotation(s.live, key)
}

// pair returns nil when the keys do not hold a certificate and its key.
func (s stored) pair(certKey, keyKey string) *pki.Pair {
	pair, _ := pki.Parse(s.data(certKey), s.data(keyKey))
	return pair
}

func (s stored) tls() *pki.Pair { return s.pair("tls.crt", "tls.key") }
func (s stored) kept() bool     { return s.annotation(keptAnnotation) != "" }

// charted reports whether a chart made the Secret.
func (s stored) charted() bool {
	if s.live == nil {
		return false
	}
	release, _ := helm.Owner(s.live)
	return release != ""
}

func tlsData(pair *pki.Pair) map[string][]byte {
	return map[string][]byte{"tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM}
}

// write keeps a Secret outside Helm. One that exists keeps its type, and the keys that data leaves out.
func (k *keeper) write(s stored, data map[string][]byte) {
	fields := map[string]any{}
	if s.live == nil {
		fields["type"] = tlsType
	}
	if data != nil {
		fields["data"] = data
	}
	secret := object.New(s.ref, fields)
	secret.SetLabels(k.env.Stack.Labels)
	object.Annotate(secret, keptAnnotation, "true")
	k.secrets = append(k.secrets, secret)
}

// authority has cert-manager sign with the CA in a Secret.
func (k *keeper) authority(secret string) {
	k.requests = append(k.requests, object.New(object.Ref{APIVersion: certManagerAPI, Kind: "Issuer", Namespace: k.namespace, Name: secret},
		map[string]any{"spec": map[string]any{"ca": map[string]string{"secretName": secret}}}))
}

// request has cert-manager fill a Secret. It issues anew only for a change to the request,
// so to have a certificate replaced, the request's serial number comes to name it.
func (k *keeper) request(ctx context.Context, secret stored, authority string, r pki.Request, replace bool) {
	ref := object.Ref{APIVersion: certManagerAPI, Kind: "Certificate", Namespace: k.namespace, Name: secret.ref.Name}
	fields := spec.Values{
		"secretName": ref.Name, "duration": r.Lifetime.String(), "issuerRef": map[string]string{"kind": "Issuer", "name": authority},
		"privateKey":     map[string]string{"algorithm": "ECDSA", "encoding": "PKCS8", "rotationPolicy": "Always"},
		"secretTemplate": map[string]any{"annotations": map[string]string{keptAnnotation: "true"}},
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
