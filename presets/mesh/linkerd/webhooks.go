package linkerd

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"

	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// webhookCA signs the webhooks' certificates in its namespace. It is no part of the mesh's
// identity. Since it stays, a certificate is renewed without a moment in which it is not trusted.
const webhookCA = "linkerd-webhook-ca"

// webhook is a server that the API server calls.
type webhook struct{ valuesKey, service, deployment string }

func (w webhook) secret() string { return w.service + "-k8s-tls" }

// webhooks lists them by component.
var webhooks = map[string][]webhook{
	controlPlaneName: {
		{"proxyInjector", "linkerd-proxy-injector", "linkerd-proxy-injector"},
		{"profileValidator", "linkerd-sp-validator", "linkerd-destination"},
		{"policyValidator", "linkerd-policy-validator", "linkerd-destination"},
	},
	vizName:    {{"tap", "tap", "tap"}, {"tapInjector", "tap-injector", "tap-injector"}},
	jaegerName: {{"webhook", "jaeger-injector", "jaeger-injector"}},
}

// webhookValues are the keys, under a webhook's own, that say where its certificate comes from.
var webhookValues = []string{"externalSecret", "crtPEM", "keyPEM", "caBundle", "injectCaFrom", "injectCaFromSecret"}

// keepWebhooks stands in for the chart's certificates, which are new on every render.
func (rc *releaseCerts) keepWebhooks(ctx context.Context) {
	var ca *pki.Pair
	for _, w := range webhooks[rc.component] {
		secret := rc.read(ctx, w.secret())
		if rc.leaveToOthers(w, secret) {
			rc.rememberStored(secret, secret.tls())
			continue
		}
		if ca == nil {
			ca = rc.keepWebhookCA(ctx)
			if ca == nil {
				return
			}
		}
		rc.keepWebhook(ctx, w, secret, ca)
	}
}

// leaveToOthers reports whether the user's values, or whatever filled the Secret before meshup came, see to a webhook.
func (rc *releaseCerts) leaveToOthers(w webhook, secret stored) bool {
	others := slices.ContainsFunc(webhookValues, func(key string) bool { return rc.chosen.Get(w.valuesKey+"."+key) != nil })
	if !others && secret.live != nil && !secret.kept() && rc.installedValue(w.valuesKey+".externalSecret") == true {
		others = true
		for _, key := range []string{"externalSecret", "caBundle", "injectCaFrom", "injectCaFromSecret"} {
			if value := rc.installedValue(w.valuesKey + "." + key); value != nil {
				rc.own.Set(w.valuesKey+"."+key, value)
			}
		}
	}
	if others && rc.phase(spec.RotateWebhooks) == phaseRenew {
		rc.env.Warn("identity", "meshup does not issue "+secret.ref.String()+", so it stays as it is", "renew it where it comes from")
	}
	return others
}

func (rc *releaseCerts) keepWebhookCA(ctx context.Context) *pki.Pair {
	secret := rc.read(ctx, webhookCA)
	ca, err := pki.Keep(secret.tls(), pki.Request{Role: pki.Root, CommonName: "webhook.linkerd.cluster.local", Lifetime: 30 * pki.Year}, nil, rc.now)
	if rc.env.Fail(err) {
		return nil
	}
	rc.write(secret, tlsData(ca))
	if rc.mode == byCertManager {
		rc.authority(webhookCA)
	}
	return ca
}

func (rc *releaseCerts) keepWebhook(ctx context.Context, w webhook, secret stored, ca *pki.Pair) {
	request := pki.Request{CommonName: w.service, Hosts: pki.ServiceHosts(w.service, rc.namespace)[:1], Lifetime: rc.webhookLifetime()}
	current := secret.tls()
	rotating := rc.phase(spec.RotateWebhooks) == phaseRenew
	inherited := current != nil && current.Cert.CheckSignatureFrom(ca.Cert) != nil
	rc.own.Set(w.valuesKey+".externalSecret", true).Set(w.valuesKey+".caBundle", rc.caBundle(w, ca, current, inherited))
	if rc.installedValue(w.valuesKey+".keyPEM") != nil {
		rc.replacedValues = append(rc.replacedValues, w.valuesKey)
	}

	switch {
	case rc.mode == byCertManager:
		rc.request(ctx, secret, webhookCA, request, rotating || inherited)
		return
	case inherited && !rotating && !pki.InLastThird(current.Cert, rc.now):
		rc.pinChecksum(ctx, w)
	default:
		if rotating {
			current = nil
		}
		var err error
		if current, err = pki.Keep(current, request, ca, rc.now); rc.env.Fail(err) {
			return
		}
	}
	rc.write(secret, tlsData(current))
	rc.remember(secret.ref.Name, remembered{NotAfter: current.Cert.NotAfter})
}

// caBundle trusts the CA, and what was trusted before it: running pods may still serve that.
// Only a rotation, which has seen them replaced, leaves the CA alone in it.
func (rc *releaseCerts) caBundle(w webhook, ca, current *pki.Pair, inherited bool) string {
	trusted := []*x509.Certificate{ca.Cert}
	if rc.phase(spec.RotateWebhooks) != phaseDrop {
		before, _ := rc.installedValue(w.valuesKey + ".caBundle").(string)
		trusted = kit.Union(trusted, kit.CertificatesIn(before))
	}
	if inherited && rootOf(current, trusted) == nil {
		trusted = append(trusted, current.Cert)
	}
	return string(kit.Bundle(trusted...))
}

// pinChecksum spares a restart to a pod that goes on serving the certificate which its chart made.
// The chart's checksum is of a random certificate, and so cannot be had again.
func (rc *releaseCerts) pinChecksum(ctx context.Context, w webhook) {
	const annotation = "checksum/config"
	live := rc.env.Get(ctx, object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: rc.namespace, Name: w.deployment})
	if live == nil {
		return
	}
	if sum := object.Text(object.PodTemplate(live), "metadata", "annotations", annotation); sum != "" {
		rc.patches = append(rc.patches, patch.Patch{
			Target: &patch.Target{Kind: "Deployment", Name: w.deployment},
			Text: fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %q}, spec: {template: {metadata: {annotations: {%q: %q}}}}}",
				w.deployment, annotation, sum),
		})
	}
}
