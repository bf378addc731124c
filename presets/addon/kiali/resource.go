package kiali

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/versions"
	"meshup/presets/spec"
)

// ownSpec uses the keys of that version: Kiali ignores the others without a word.
func (s *Settings) ownSpec(env *spec.Env, version string) spec.Values {
	stack := env.Stack
	labels := stack.LabelsExcept(
		"app", "version",
		"app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/version", "app.kubernetes.io/part-of",
	)
	own := spec.Values{}.Set("auth.strategy", "token").Set("deployment.view_only_mode", s.ViewOnly).
		Set("deployment.node_selector", stack.NodeSelector).Set("deployment.tolerations", stack.PodTolerations()).
		Set("deployment.pod_labels", labels).Set("deployment.image_pull_secrets", stack.ImagePullSecrets)
	if stack.Platform == "openshift" {
		own.Set("auth.strategy", "openshift")
	}
	if stack.ImageRegistry != "" {
		own.Set("deployment.image_name", stack.Image(serverImage))
	}
	if prometheus := env.Offers.Prometheus; prometheus != nil {
		own.Set("external_services.prometheus.url", prometheus.URL)
	}

	internal, external := "internal_url", "external_url"
	if !versions.AtLeast(version, "2.0") {
		internal, external = "in_cluster_url", "url"
	}
	own.Set("external_services.grafana", grafana(env.Offers.Prometheus, internal, external))
	own.Set("external_services.tracing.enabled", env.Offers.Tracing != nil)
	if tracing := env.Offers.Tracing; tracing != nil {
		own.Set("external_services.tracing.use_grpc", true)
		own.Set("external_services.tracing."+internal, tracing.QueryURL)
		own.Set("external_services.tracing."+external, tracing.Link)
	}

	s.setNamespaces(own, env.Offers.Mesh, version)
	if !versions.AtLeast(version, "2.12") {
		setControlPlane(own, env.Offers.Mesh)
	}
	return own
}

// grafana names no dashboards: Kiali would need a login to look them up, and its defaults are ones that meshup does not install.
func grafana(prometheus *spec.PrometheusOffer, internalKey, externalKey string) map[string]any {
	if prometheus == nil || prometheus.GrafanaURL == "" {
		return map[string]any{"enabled": false}
	}
	return map[string]any{
		"enabled": true, internalKey: prometheus.GrafanaURL, externalKey: prometheus.GrafanaLink,
		"health_check_url": prometheus.GrafanaURL + "/api/health", "dashboards": []any{},
	}
}

func (s *Settings) setNamespaces(own spec.Values, mesh *spec.MeshOffer, version string) {
	names := append([]string{mesh.Namespace, mesh.RootNamespace}, s.Namespaces...)
	if mesh.Gateway != nil {
		names = append(names, mesh.Gateway.Namespace)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	all := len(s.Namespaces) == 0
	switch {
	case !versions.AtLeast(version, "2.0") && all:
		own.Set("deployment.accessible_namespaces", []string{"**"})
	case !versions.AtLeast(version, "2.0"):
		own.Set("deployment.accessible_namespaces", names)
	case !all:
		// Access stays cluster-wide: otherwise a namespace made later would stay hidden until the operator next ran.
		own.Set("deployment.discovery_selectors.default", []any{map[string]any{
			"matchExpressions": []any{map[string]any{"key": corev1.LabelMetadataName, "operator": "In", "values": names}},
		}})
	}
}

// setControlPlane names the stable revision, for the versions that cannot find it.
func setControlPlane(own spec.Values, mesh *spec.MeshOffer) {
	const istio = "external_services.istio."
	core := []any{map[string]any{"app_label": "istiod", "is_core": true, "is_proxy": false, "namespace": mesh.Namespace}}
	if gateway := mesh.Gateway; gateway != nil {
		core = append(core, map[string]any{"app_label": gateway.Name, "is_core": true, "is_proxy": true, "namespace": gateway.Namespace})
	}
	own.Set("istio_namespace", mesh.Namespace).Set(istio+"root_namespace", mesh.RootNamespace).Set(istio+"istiod_deployment_name", mesh.Istiod).
		Set(istio+"config_map_name", mesh.Config).Set(istio+"istio_sidecar_injector_config_map_name", mesh.Injector).
		Set(istio+"component_status.components", core)
}
