package linkerd

import (
	"cmp"
	"context"
	"strings"

	"meshup/engine/component"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// extension is one of them while it is being put together.
type extension struct {
	*releaseCerts
	placed       spec.Placed
	path         string
	home         component.Namespace
	needs, notes []string
}

// extensions returns those that are on. mode is who issues their certificates.
func (s *Settings) extensions(ctx context.Context, env *spec.Env, mode string) (components []component.Component) {
	// The control plane's names for the cluster must be the extensions' too.
	plane := env.Chosen(s.plane)
	domain := plane.Text("clusterDomain")
	trustDomain := cmp.Or(plane.Text("identityTrustDomain"), plane.Text("clusterDomain"))
	if viz := s.Extensions.Viz; viz != nil && viz.On() {
		e := s.extension(ctx, env, vizName, &viz.Chart, mode)
		e.own.Set("clusterDomain", domain).Set("identityTrustDomain", trustDomain)
		e.usePrometheus(viz)
		if s.HA {
			e.own.Set("tapInjector.replicas", 2) // the chart's HA values stop a pod before they start the next, and leave this at one
		}
		e.notes = []string{"Linkerd's dashboard: meshup open viz"}
		components = append(components, e.components(s.HA)...)
	}

	if multicluster := s.Extensions.Multicluster; multicluster != nil && multicluster.On() {
		e := s.extension(ctx, env, multiclusterName, &multicluster.Chart, mode)
		e.own.Set("identityTrustDomain", trustDomain).Set("gateway.serviceType", multicluster.ServiceType)
		e.notes = []string{"Linkerd multicluster: link clusters that share this trust anchor with `linkerd multicluster link-gen`"}
		components = append(components, e.components(s.HA)...)
	}

	if s.Extensions.Jaeger.Present() {
		e := s.extension(ctx, env, jaegerName, s.Extensions.Jaeger, mode)
		e.own.Set("clusterDomain", domain).Set("webhook.collectorSvcAddr", "collector."+e.namespace+":4317")
		e.forwardTraces()
		components = append(components, e.components(false)...) // its chart has no HA values
	}
	return components
}

func (s *Settings) extension(ctx context.Context, env *spec.Env, name string, block *spec.Chart, mode string) *extension {
	short := strings.TrimPrefix(name, "linkerd-")
	e := &extension{path: "extensions." + short}
	e.placed = s.place(ctx, env, name, e.path, block)
	if e.placed.Namespace == s.plane.Namespace {
		env.Refuse(e.path+".namespace", "is the control plane's, where no pod gets a proxy, and an extension's need one", "choose another namespace")
	}
	e.releaseCerts = s.readCerts(ctx, env, e.placed)
	e.mode = mode
	e.keepWebhooks(ctx)
	// The chart's Job would only mark the namespace, which meshup does before any pod starts.
	e.own.Set("linkerdNamespace", s.plane.Namespace).Set("createNamespaceMetadataJob", false)
	e.home = labelled(ctx, env, e.namespace, s.podSecurity(), map[string]string{extensionLabel: short})
	return e
}

// components returns the release, after cert-manager's objects if there are any.
func (e *extension) components(ha bool) []component.Component {
	c := e.build(e.placed, append(e.needs, controlPlaneName)...)
	c.Namespaces, c.Notes = []component.Namespace{e.home}, e.notes
	if ha {
		c.Release.ChartValues = []string{haValues}
	}
	certs := e.requested(e.component+"-certs", e.path)
	if len(certs) == 0 {
		c.Objects, c.Replaces = e.secrets, e.unneeded(e.component+"-certs")
		return []component.Component{c}
	}
	certs[0].Objects = e.secrets
	c.Needs = append(c.Needs, certs[0].Name)
	return append(certs, c)
}

// usePrometheus points viz at its URL, else at the add-on, and otherwise leaves it its own.
func (e *extension) usePrometheus(viz *Viz) {
	url, chosenURL := viz.PrometheusURL, e.chosen.Text("prometheusUrl")
	if offer := e.env.Offers.Prometheus; url == "" && chosenURL == "" && offer != nil && e.chosen.Get("prometheus.enabled") != true {
		url = offer.URL
		e.needs = append(e.needs, offer.Needs...)
	}
	if url != "" {
		e.own.Set("prometheus.enabled", false).Set("prometheusUrl", url)
	}
	// `linkerd viz check` goes by this, and without it looks for viz's own Prometheus. A URL that holds a secret stays out of it.
	_, secret := viz.SecretValues["prometheusUrl"]
	url = cmp.Or(chosenURL, url)
	if url != "" && !secret && valid.URL(url) == nil {
		e.home.Annotations = map[string]string{"viz.linkerd.io/external-prometheus": url}
	}
}

// forwardTraces has the jaeger extension send to the add-on, in place of a Jaeger of its own.
func (e *extension) forwardTraces() {
	if collector := e.env.Offers.Tracing; collector != nil && e.chosen.Get("jaeger.enabled") != true {
		exporter := map[string]any{"endpoint": endpoint(collector), "tls": map[string]any{"insecure": true}} // the proxies encrypt it
		e.own.Set("jaeger.enabled", false).Set("collector.config.exporters", map[string]any{"jaeger": nil, "otlp": exporter}).
			Set("collector.config.service.pipelines.traces.exporters", []string{"otlp"})
	}
}
