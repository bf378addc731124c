package fission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/presets/pki"
	"meshup/presets/spec"
)

// Offer implements spec.Preset.
func (s *Settings) Offer(_ context.Context, env *spec.Env) {
	s.DefaultNamespace = cmp.Or(s.DefaultNamespace, "default")
	env.CheckName("defaultNamespace", s.DefaultNamespace)
	// The chart would render a namespace's Roles once for each mention.
	s.AdditionalNamespaces = slices.DeleteFunc(env.UserNamespaces("additionalNamespaces", s.AdditionalNamespaces, env.CheckName), func(n string) bool { return n == s.DefaultNamespace })
	env.Check("storage.size", s.Storage.Size, spec.ValidSize, "write a number and a unit")
	s.Images.check(env)
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed := env.PlaceAddon(ctx, name, name, &s.Chart)
	chosen := env.Chosen(placed)
	crds := env.Bare(crdsName, "")
	crds.Version, crds.Timeout = placed.Version, s.Timeout
	crds.Manifests = []string{spec.Catalogue()[crdsName].ManifestURL("v" + strings.TrimPrefix(placed.Version, "v"))}

	own, needs := s.values(env, placed.Version), []string{crdsName}
	var certificate object.Object
	switch {
	case chosen.Get("webhook.crtPEM") != nil: // the user's, or when empty the chart's
	case s.issuer(ctx, env, placed, chosen) != certManager:
		certificate = webhookCertificate(ctx, env, placed.Namespace, own)
	case env.Offers.CertManager == nil:
		env.Refuse("webhookCertificate", "the webhook's certificate comes from cert-manager, which the cluster does not have", "add `certManager: {}` under addons, or set `webhookCertificate: meshup`")
	default:
		own.Set("webhook.certManager.enabled", true)
		needs = append(needs, env.Offers.CertManager.Needs...)
	}
	if chosen.Get("authentication.enabled") == true {
		warning := chosen.Problem("authentication.enabled", "the chart draws a new router password on every upgrade", "read Secret router again after each")
		warning.Warning = true
		env.Fail(warning)
	}

	c := env.Component(placed, own, needs...)
	if certificate != nil {
		spec.ReplaceSecret(&c, certificate)
	}
	for _, namespace := range append([]string{s.DefaultNamespace}, s.AdditionalNamespaces...) {
		c.Namespaces = append(c.Namespaces, component.Namespace{Name: namespace, Users: true})
	}
	c.Ready = []component.Condition{{Kind: "Certificate", Type: "Ready"}}
	// The webhook's Deployment has no readiness probe of its own.
	probe := object.Ref{APIVersion: "fission.io/v1", Kind: "Package", Namespace: s.DefaultNamespace, Name: "meshup-probe"}
	c.Probes = []component.Probe{{Waiting: "Fission's webhook to answer", Object: object.New(probe, map[string]any{
		"spec": map[string]any{"environment": map[string]any{"name": probe.Name, "namespace": probe.Namespace}},
	})}}
	c.Notes = []string{fmt.Sprintf("Fission's router: kubectl -n %s port-forward service/router 8888:80", placed.Namespace)}
	return []component.Component{crds, c}
}

func (s *Settings) values(env *spec.Env, version string) spec.Values {
	own := spec.Values{}.Set("analytics", false).Set("routerServiceType", cmp.Or(s.RouterServiceType, "ClusterIP")).Set("pullPolicy", s.PullPolicy).
		Set("defaultNamespace", s.DefaultNamespace).Set("additionalFissionNamespaces", s.AdditionalNamespaces).
		Set("persistence.size", s.Storage.Size).Set("persistence.accessMode", s.Storage.AccessMode).Set("persistence.storageClass", s.Storage.StorageClass)
	s.Images.set(own, env.Stack, version)
	// Fission makes the pods of functions and builders.
	pod := spec.Values{}.Set("nodeSelector", env.Stack.NodeSelector).Set("tolerations", env.Stack.PodTolerations()).Set("imagePullSecrets", env.Stack.PullSecrets())
	if len(pod) > 0 {
		pod["securityContext"] = nil // the chart's example would come on with the rest, and break images that run as root
		for _, pods := range []string{"runtimePodSpec", "builderPodSpec"} {
			own.Set(pods+".enabled", true).Set(pods+".podSpec", pod)
		}
	}
	return own
}

// issuer says who issues the webhook's certificate.
func (s *Settings) issuer(ctx context.Context, env *spec.Env, placed spec.Placed, chosen spec.Chosen) string {
	managed, said := chosen.Get("webhook.certManager.enabled").(bool)
	if !said && s.WebhookCertificate != "" {
		return s.WebhookCertificate
	}
	if !said {
		managed = env.Offers.CertManager != nil
		if installed := env.Installed(ctx, placed.Namespace, placed.ReleaseName); installed != nil {
			managed = object.Map(installed.Values(), "webhook", "certManager")["enabled"] == true
		}
	}
	return map[bool]string{true: certManager, false: "meshup"}[managed]
}

// webhookCertificate returns the webhook's Secret, and gives the chart the public half for its caBundle.
func webhookCertificate(ctx context.Context, env *spec.Env, namespace string, own spec.Values) object.Object {
	kept := env.Secret(ctx, namespace, "fission-webhook-certs", "kubernetes.io/tls")
	request := pki.Request{CommonName: "fission-webhook", Hosts: pki.ServiceHosts("webhook-service", namespace), Lifetime: 5 * pki.Year}
	pair, err := pki.Keep(pki.Own(kept.Data["tls.crt"], kept.Data["tls.key"]), request, nil, time.Now())
	if env.Fail(err) {
		return nil
	}
	own.Set("webhook.caBundlePEM", string(pair.CertPEM)).Set("webhook.crtPEM", string(pair.CertPEM)).
		Set("webhook.keyPEM", "(kept outside Helm)") // with none, the chart fails to render
	return kept.With(map[string][]byte{"ca.crt": pair.CertPEM, "tls.crt": pair.CertPEM, "tls.key": pair.KeyPEM})
}

func guard(ctx context.Context, r spec.Removal) problem.List {
	if !r.Goes(name) {
		return nil
	}
	functions, err := r.Cluster.List(ctx, "fission.io/v1", "Function", "", "")
	return append(problem.From(err), spec.InUse(name, functions, "Function", "delete them first: only Fission's executor clears their pods and finalizers")...)
}

// findings reports a chart that a plain `helm upgrade` took past its CRDs.
func findings(live *spec.Live) problem.List {
	entry, installed := live.Inventory.Entry(name)
	if !installed {
		return nil
	}
	executor := spec.WatchedOne[*appsv1.Deployment](live, object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: entry.Namespace, Name: "executor"})
	crds, _ := live.Inventory.Entry(crdsName)
	if executor == nil {
		return nil
	}
	version, known := strings.CutPrefix(executor.Labels["chart"], "fission-all-")
	if !known || spec.AtLeast(crds.Version, version) {
		return nil
	}
	return problem.List{{
		Warning: true, Object: name, Cause: fmt.Sprintf("runs %s on the CRDs of %s, so newer fields are silently dropped", version, crds.Version),
		Next: "run `meshup apply` at that version, which upgrades the CRDs",
	}}
}
