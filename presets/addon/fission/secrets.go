package fission

import (
	"context"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// passwords returns the Secrets for which the chart would draw new passwords on every render.
func passwords(ctx context.Context, env *spec.Env, namespace string, chosen spec.Chosen) (secrets []object.Object) {
	if chosen.Get("authentication.enabled") == true {
		kept := env.Secret(ctx, namespace, "router", "Opaque")
		signingKey := string(kit.KeepPassword(kept, "jwtSigningKey"))
		secrets = append(secrets, kept.With(map[string][]byte{
			"username":      kit.Credential(kept, "username", chosen.Text("authentication.authUsername"), "admin"),
			"password":      kit.KeepPassword(kept, "password"),
			"jwtSigningKey": kit.Credential(kept, "jwtSigningKey", chosen.Text("authentication.jwtSigningKey"), signingKey),
		}))
	}

	if chosen.Get("influxdb.enabled") == true {
		kept := env.Secret(ctx, namespace, "influxdb", "Opaque")
		secrets = append(secrets, kept.With(map[string][]byte{
			"username": kit.Credential(kept, "username", chosen.Text("logger.influxdbAdmin"), "admin"),
			"password": kit.KeepPassword(kept, "password"),
		}))
	}
	return secrets
}

// webhookCertificate returns the webhook's Secret where meshup issues it, and what to wait for where cert-manager does.
func (s *Settings) webhookCertificate(
	ctx context.Context, env *spec.Env, placed spec.Placed, chosen spec.Chosen, own spec.Values,
) (secrets []object.Object, needs []string) {
	switch {
	case chosen.Get("webhook.crtPEM") != nil: // the user's, or when empty the chart's
	case !s.usesCertManager(ctx, env, placed, chosen):
		secrets = ownCertificate(ctx, env, placed.Namespace, own)
	case env.Offers.CertManager == nil:
		env.Refuse("webhookCertificate", "the webhook's certificate comes from cert-manager, which the cluster does not have",
			"add `certManager: {}` under addons, or set `webhookCertificate: meshup`")
	default:
		own.Set("webhook.certManager.enabled", true)
		needs = append(needs, env.Offers.CertManager.Needs...)
	}
	return secrets, needs
}

func (s *Settings) usesCertManager(ctx context.Context, env *spec.Env, placed spec.Placed, chosen spec.Chosen) bool {
	if managed, said := chosen.Get("webhook.certManager.enabled").(bool); said {
		return managed
	}
	if s.WebhookCertificate != "" {
		return s.WebhookCertificate == certManager
	}
	if installed := env.Installed(ctx, placed.Namespace, placed.ReleaseName); installed != nil {
		return object.Map(installed.Values(), "webhook", "certManager")["enabled"] == true
	}
	return env.Offers.CertManager != nil
}

// ownCertificate returns the webhook's Secret, and gives the chart the public half for its caBundle.
func ownCertificate(ctx context.Context, env *spec.Env, namespace string, own spec.Values) []object.Object {
	kept := env.Secret(ctx, namespace, "fission-webhook-certs", "kubernetes.io/tls")
	request := pki.Request{CommonName: "fission-webhook", Hosts: pki.ServiceHosts("webhook-service", namespace), Lifetime: 5 * pki.Year}
	pair := kit.KeepPair(env, kept, "tls", request, nil)
	if pair == nil {
		return nil
	}
	own.Set("webhook.caBundlePEM", string(pair.CertPEM)).Set("webhook.crtPEM", string(pair.CertPEM)).
		Set("webhook.keyPEM", "(kept outside Helm)") // with none, the chart fails to render
	return []object.Object{kept.With(map[string][]byte{"ca.crt": pair.CertPEM, "tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM})}
}
