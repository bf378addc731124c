package agones

import (
	"cmp"
	"context"
	"slices"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// The Secrets that the allocator's clients read, under the chart's names.
const (
	clientSecret = "allocator-client.default"
	trustSecret  = "allocator-tls-ca"
)

const (
	caLifetime   = 10 * pki.Year
	leafLifetime = 5 * pki.Year
	tlsType      = "kubernetes.io/tls"
)

// certificates stands in for the chart's own, which are either new on every
// render or, with generateTLS off, a pair that anyone can read in the chart.
type certificates struct {
	env       *spec.Env
	namespace string
	chosen    spec.Chosen
	own       spec.Values
}

// webhook returns the Secret of the webhooks and the APIService, or nil where the user's values see to it.
func (c certificates) webhook(ctx context.Context) object.Object {
	const controller = "agones.controller."
	if c.chosen.Get(controller+"generateTLS") == true || c.chosen.Get(controller+"disableSecret") == true {
		return nil
	}
	c.own.Set(controller+"generateTLS", false).Set("agones.extensions.generateTLS", false)
	if c.brings(controller+"tlsCert", controller+"tlsKey") {
		return nil
	}
	kept := c.env.Secret(ctx, c.namespace, c.chosen.Fullname("", name, 63)+"-cert", "Opaque")
	request := pki.Request{CommonName: "agones-controller-service", Hosts: pki.ServiceHosts("agones-controller-service", c.namespace), Lifetime: leafLifetime}
	pair := kit.KeepPair(c.env, kept, "server", request, nil)
	if pair == nil {
		return nil
	}
	c.own.Set(controller+"tlsCert", string(pair.CertPEM))
	// The annotation restarts the server on a renewal, which would otherwise reach it a minute after the new caBundle.
	c.own.Set("agones.extensions.annotations", map[string]string{"meshup.io/certificate": pki.Fingerprint(pair.Cert)})
	return kept.With(map[string][]byte{"server.crt": pair.CertPEM, "server.key": pair.KeyPEM})
}

// allocator returns the Secrets of the allocator and its clients, or nil where the user's values see to them.
func (c certificates) allocator(ctx context.Context, s *Settings) []object.Object {
	const allocator = "agones.allocator."
	disabled := c.chosen.Get(allocator + "disableSecretCreation")
	if c.chosen.Get(allocator+"generateTLS") == true || c.chosen.Get(allocator+"install") == false {
		return nil
	}
	c.own.Set(allocator+"generateTLS", false)
	if disabled == true || c.brings(allocator+"tlsCert", allocator+"tlsKey", allocator+"clientCAs") {
		return nil
	}
	if disabled == false {
		c.env.Fail(c.chosen.Problem(allocator+"disableSecretCreation", "would have the chart install a key that is public",
			"remove it, or give tlsCert, tlsKey and clientCAs"))
	}
	c.own.Set(allocator+"disableSecretCreation", true)

	var secrets []object.Object
	keep := func(namespace, secret string, request pki.Request, issuer *pki.Pair) *pki.Pair {
		kept := c.env.Secret(ctx, namespace, secret, tlsType)
		pair := kit.KeepPair(c.env, kept, "tls", request, issuer)
		if pair != nil {
			secrets = append(secrets, kept.With(map[string][]byte{"tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM}))
		}
		return pair
	}
	ca := keep(c.namespace, "allocator-ca", pki.Request{Role: pki.Root, CommonName: "agones-allocator-ca", Lifetime: caLifetime}, nil)
	if ca == nil {
		return nil
	}

	hosts := pki.ServiceHosts(cmp.Or(c.chosen.Text(allocator+"service.name"), "agones-allocator"), c.namespace)
	if address := cmp.Or(c.chosen.Text(allocator+"service.loadBalancerIP"), s.AllocatorAddress); address != "" {
		hosts = append(hosts, address)
	}
	keep(c.namespace, "allocator-tls", pki.Request{CommonName: "agones-allocator", Hosts: hosts, Lifetime: leafLifetime}, ca)
	for _, namespace := range s.GameServerNamespaces {
		keep(namespace, clientSecret, pki.Request{Role: pki.Client, CommonName: namespace, Lifetime: leafLifetime}, ca)
	}
	return append(secrets,
		c.env.Secret(ctx, c.namespace, trustSecret, "Opaque").With(map[string][]byte{"tls-ca.crt": ca.CertPEM}),
		c.env.Secret(ctx, c.namespace, "allocator-client-ca", "Opaque").With(map[string][]byte{"client-ca.crt": ca.CertPEM}))
}

// brings reports whether the user sets any of these values. Each one left out
// would be filled from the chart's public files, so only all or none will do.
func (c certificates) brings(keys ...string) bool {
	isSet := func(key string) bool {
		entries, _ := c.chosen.Get(key).(map[string]any)
		return c.chosen.Text(key) != "" || len(entries) > 0
	}
	first := slices.IndexFunc(keys, isSet)
	for _, key := range keys {
		if first >= 0 && !isSet(key) {
			c.env.Fail(c.chosen.Problem(keys[first], "is set without "+key+", for which the chart would use a file that is public",
				"set that too, or remove this to have meshup make the certificates"))
		}
	}
	return first >= 0
}
