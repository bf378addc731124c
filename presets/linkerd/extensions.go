package linkerd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/presets/spec"
)

func (s *Settings) extensions(ctx context.Context, env *spec.Env, mode string) (components []component.Component) {
	add := func(name string, block *spec.Chart, configure func(*keeper) (needs, notes []string)) {
		if !block.Present() {
			return
		}
		short := strings.TrimPrefix(name, "linkerd-")
		placed := s.place(ctx, env, name, "extensions."+short, block)
		if placed.Namespace == s.plane.Namespace {
			env.Refuse("extensions."+short+".namespace", "is the control plane's, where no pod gets a proxy, and an extension's need one", "choose another namespace")
		}
		k := s.keeper(ctx, env, placed)
		k.mode = mode
		k.keepWebhooks(ctx)
		// The chart's Job would only label the namespace, which meshup does before any pod starts.
		k.own.Set("linkerdNamespace", s.plane.Namespace).Set("createNamespaceMetadataJob", false)
		needs, notes := configure(k)
		namespace := labelled(ctx, env, placed.Namespace, s.podSecurity(), map[string]string{extensionLabel: short})

		c := k.build(placed, append(needs, controlPlaneName)...)
		c.Namespaces, c.Notes = []component.Namespace{namespace}, notes
		if s.HA && name != jaegerName {
			c.Release.ChartValues = []string{haValues}
		}
		if certs := k.requested(name+"-certs", "extensions."+short); len(certs) > 0 {
			certs[0].Objects, c.Needs = k.secrets, append(c.Needs, certs[0].Name)
			components = append(components, certs...)
		} else {
			c.Objects = k.secrets
		}
		components = append(components, c)
	}

	// The control plane's names for the cluster must be the extensions' too.
	plane := env.Chosen(s.plane)
	domain, trustDomain := plane.Text("clusterDomain"), cmp.Or(plane.Text("identityTrustDomain"), plane.Text("clusterDomain"))
	if viz := s.Extensions.Viz; viz != nil {
		add(vizName, &viz.Chart, func(k *keeper) (needs, notes []string) {
			k.own.Set("clusterDomain", domain).Set("identityTrustDomain", trustDomain)
			return viz.usePrometheus(env, k), []string{fmt.Sprintf("Linkerd's dashboard: kubectl -n %s port-forward service/web 8084", k.namespace)}
		})
	}
	if multicluster := s.Extensions.Multicluster; multicluster != nil {
		add(multiclusterName, &multicluster.Chart, func(k *keeper) (needs, notes []string) {
			k.own.Set("identityTrustDomain", trustDomain).Set("gateway.serviceType", multicluster.ServiceType)
			return nil, []string{"Linkerd multicluster: link clusters that share this trust anchor with `linkerd multicluster link-gen`"}
		})
	}
	add(jaegerName, s.Extensions.Jaeger, func(k *keeper) (needs, notes []string) {
		k.own.Set("clusterDomain", domain).Set("webhook.collectorSvcAddr", "collector."+k.namespace+":4317")
		if collector := env.Offers.Tracing; collector != nil && k.chosen.Get("jaeger.enabled") != true {
			exporter := map[string]any{"endpoint": endpoint(collector), "tls": map[string]any{"insecure": true}} // the proxies encrypt it
			k.own.Set("jaeger.enabled", false).Set("collector.config.exporters", map[string]any{"jaeger": nil, "otlp": exporter}).
				Set("collector.config.service.pipelines.traces.exporters", []string{"otlp"})
		}
		return nil, nil
	})
	return components
}

// usePrometheus returns the components that viz then waits for.
func (v *Viz) usePrometheus(env *spec.Env, k *keeper) (needs []string) {
	url := v.PrometheusURL
	if offer := env.Offers.Prometheus; url == "" && offer != nil && k.chosen.Get("prometheus.enabled") != true && k.chosen.Text("prometheusUrl") == "" {
		url, needs = offer.URL, offer.Needs
	}
	if url != "" {
		k.own.Set("prometheus.enabled", false).Set("prometheusUrl", url)
	}
	return slices.Clone(needs)
}
