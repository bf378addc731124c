package linkerd

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"

	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/pki"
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
func (k *keeper) keepWebhooks(ctx context.Context) {
	var ca *pki.Pair
	for _, w := range webhooks[k.component] {
		secret := k.read(ctx, w.secret())
		if k.leaveToOthers(w, secret) {
			k.rememberStored(secret, secret.tls())
			continue
		}
		if ca == nil {
			if ca = k.keepWebhookCA(ctx); ca == nil {
				return
			}
		}
		k.keepWebhook(ctx, w, secret, ca)
	}
}

// leaveToOthers reports whether the user's values, or whatever filled the Secret before meshup came, see to a webhook.
func (k *keeper) leaveToOthers(w webhook, secret stored) bool {
	others := slices.ContainsFunc(webhookValues, func(key string) bool { return k.chosen.Get(w.valuesKey+"."+key) != nil })
	if !others && secret.live != nil && !secret.kept() && k.installedValue(w.valuesKey+".externalSecret") == true {
		others = true
		for _, key := range []string{"externalSecret", "caBundle", "injectCaFrom", "injectCaFromSecret"} {
			if value := k.installedValue(w.valuesKey + "." + key); value != nil {
				k.own.Set(w.valuesKey+"."+key, value)
			}
		}
	}
	if others && k.phase(spec.RotateWebhooks) == phaseRenew {
		k.env.Warn("identity", "meshup does not issue "+secret.ref.String()+", so it stays as it is", "renew it where it comes from")
	}
	return others
}

func (k *keeper) keepWebhookCA(ctx context.Context) *pki.Pair {
	secret := k.read(ctx, webhookCA)
	ca, err := pki.Keep(secret.tls(), pki.Request{Role: pki.Root, CommonName: "webhook.linkerd.cluster.local", Lifetime: 30 * pki.Year}, nil, k.now)
	if k.env.Fail(err) {
		return nil
	}
	if k.write(secret, tlsData(ca)); k.mode == byCertManager {
		k.authority(webhookCA)
	}
	return ca
}

func (k *keeper) keepWebhook(ctx context.Context, w webhook, secret stored, ca *pki.Pair) {
	request := pki.Request{CommonName: w.service, Hosts: pki.ServiceHosts(w.service, k.namespace)[:1], Lifetime: k.webhookLifetime()}
	current, rotating := secret.tls(), k.phase(spec.RotateWebhooks) == phaseRenew
	inherited := current != nil && current.Cert.CheckSignatureFrom(ca.Cert) != nil
	k.own.Set(w.valuesKey+".externalSecret", true).Set(w.valuesKey+".caBundle", k.caBundle(w, ca, current, inherited))
	if k.installedValue(w.valuesKey+".keyPEM") != nil {
		k.replacedValues = append(k.replacedValues, w.valuesKey)
	}

	switch {
	case k.mode == byCertManager:
		k.request(ctx, secret, webhookCA, request, rotating || inherited)
		return
	case inherited && !rotating && !pki.InLastThird(current.Cert, k.now):
		k.pinChecksum(ctx, w)
	default:
		if rotating {
			current = nil
		}
		var err error
		if current, err = pki.Keep(current, request, ca, k.now); k.env.Fail(err) {
			return
		}
	}
	k.write(secret, tlsData(current))
	k.remember(secret.ref.Name, remembered{NotAfter: current.Cert.NotAfter})
}

// caBundle trusts the CA, and what was trusted before it: running pods may still serve that.
// Only a rotation, which has seen them replaced, leaves the CA alone in it.
func (k *keeper) caBundle(w webhook, ca, current *pki.Pair, inherited bool) string {
	trusted := []*x509.Certificate{ca.Cert}
	if k.phase(spec.RotateWebhooks) != phaseDrop {
		before, _ := k.installedValue(w.valuesKey + ".caBundle").(string)
		trusted = union(trusted, parseRoots(before))
	}
	if inherited && rootOf(current, trusted) == nil {
		trusted = append(trusted, current.Cert)
	}
	return encode(trusted)
}

// pinChecksum spares a restart to a pod that goes on serving the certificate which its chart made.
// The chart's checksum is of a random certificate, and so cannot be had again.
func (k *keeper) pinChecksum(ctx context.Context, w webhook) {
	const annotation = "checksum/config"
	live := k.env.Get(ctx, object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: k.namespace, Name: w.deployment})
	if live == nil {
		return
	}
	if sum := object.Text(object.PodTemplate(live), "metadata", "annotations", annotation); sum != "" {
		k.patches = append(k.patches, patch.Patch{
			Target: &patch.Target{Kind: "Deployment", Name: w.deployment},
			Text: fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %q}, spec: {template: {metadata: {annotations: {%q: %q}}}}}",
				w.deployment, annotation, sum),
		})
	}
}
