package prometheus

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const chartName = "kube-prometheus-stack"

func (s *Settings) place(ctx context.Context, env *spec.Env) spec.Placed {
	return env.Place(ctx, spec.Release{Name: name, ReleaseName: chartName, Listing: name, Blocks: []spec.Block{{Chart: &s.Chart}}})
}

func serviceName(chosen spec.Chosen) string {
	return chosen.Fullname("", chartName, 26) + "-prometheus"
}

// Offer implements spec.Preset.
func (s *Settings) Offer(ctx context.Context, env *spec.Env) {
	env.Check("url", s.URL, valid.URL, "write one such as http://prometheus.monitoring.svc:9090")
	env.Check("retention", s.Retention, validRetention, "use the units y, w, d, h, m and s")
	env.Check("storage.size", s.Storage.Size, valid.Size, "write a number and a unit")
	if s.URL != "" {
		env.Offers.Prometheus = &spec.PrometheusOffer{URL: s.URL}
		return
	}

	switch {
	case s.Storage.Size == "" && s.Storage.StorageClass != "":
		env.Refuse("storage", "has a class but no size", "add size, such as 50Gi")
	case s.Storage.Size != "" && s.Storage.StorageClass == "" && env.Facts.NoDefaultStorage:
		env.Refuse("storage", "claims a volume, and the cluster has no default StorageClass", "name one with storageClass, or mark one as the default")
	}

	placed := s.place(ctx, env)
	chosen := env.Chosen(placed)
	offer := &spec.PrometheusOffer{URL: fmt.Sprintf("http://%s.%s.svc:9090", serviceName(chosen), placed.Namespace), Needs: []string{name}}
	if hasGrafana(chosen) {
		port := cmp.Or(chosen.Get("grafana.service.port"), 80)
		offer.GrafanaURL = fmt.Sprintf("http://%s.%s.svc:%v", grafanaName(chosen), placed.Namespace, port)
		offer.GrafanaLink = grafanaLink(env.Stack.Domain)
	}
	env.Offers.Prometheus = offer
}

func hasGrafana(chosen spec.Chosen) bool { return chosen.Get("grafana.enabled") != false }

func grafanaName(chosen spec.Chosen) string { return chosen.Fullname("grafana.", "grafana", 63) }

// grafanaLink falls back on the port forward that the component's notes show.
func grafanaLink(domain string) string {
	if domain == "" {
		return "http://localhost:3000"
	}
	return "https://grafana." + domain
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	mesh := env.Offers.Mesh
	// Monitors work from any namespace and a release cannot move, so they stay where they are.
	monitors, _ := env.Inventory.Entry(meshName)
	switch {
	case s.URL == "":
		stack := s.stack(ctx, env)
		if mesh == nil {
			return []component.Component{stack}
		}
		return []component.Component{stack, s.meshMonitoring(env, cmp.Or(monitors.Namespace, stack.Release.Namespace), name)}
	case mesh == nil:
	case env.Serves(group, "PodMonitor"):
		return []component.Component{s.meshMonitoring(env, cmp.Or(s.Namespace, monitors.Namespace, mesh.Namespace))}
	case env.Cluster != nil:
		env.Warn("url",
			"the cluster has no PodMonitor kind, so meshup cannot make that Prometheus scrape the mesh",
			"add the mesh's scrape jobs to its configuration")
	}
	return nil
}

func (s *Settings) stack(ctx context.Context, env *spec.Env) component.Component {
	placed := s.place(ctx, env)
	env.Prefetch(ctx, object.Namespace(placed.Namespace))
	warnOfAnother(ctx, env, placed)
	chosen, own := env.Chosen(placed), s.values(env)
	var secrets []object.Object
	notes := []string{"Prometheus: meshup open prometheus"}
	if hasGrafana(chosen) {
		grafana := grafanaName(chosen)
		secret := chosen.Text("grafana.admin.existingSecret")
		if chosen.Get("grafana.admin.existingSecret") == nil && chosen.Get("grafana.adminPassword") == nil {
			secret = grafana + "-admin"
			own.Set("grafana.admin.existingSecret", secret)
			secrets = append(secrets, adminSecret(env.Secret(ctx, placed.Namespace, secret, "Opaque"), chosen))
		}
		notes = append(notes,
			"Grafana: meshup open grafana",
			fmt.Sprintf("Grafana's password for %s: kubectl -n %s get secret %s -o jsonpath='{.data.%s}' | base64 -d",
				adminUser(chosen), placed.Namespace, cmp.Or(secret, grafana), passwordKey(chosen)))
	}

	c := env.Component(placed, own)
	kit.KeepHooksOutOfMesh(ctx, env, &c)
	c.Objects, c.Notes = secrets, notes
	if !env.Facts.Autopilot && chosen.Get("nodeExporter.enabled") != false {
		c.Namespaces = []component.Namespace{env.Privileged(ctx, placed.Namespace)}
	}

	// The chart's hook Job may turn its webhooks from Ignore to Fail.
	for _, kind := range []string{diff.MutatingWebhooks, diff.ValidatingWebhooks} {
		c.NotDrift = append(c.NotDrift, diff.Field{Kind: kind, Path: []string{"webhooks", "*", "failurePolicy"}})
	}
	c.Ready = []component.Condition{{Kind: "Prometheus", Type: "Available"}, {Kind: "Alertmanager", Type: "Available"}}
	rule := object.Ref{APIVersion: group + "/v1", Kind: "PrometheusRule", Namespace: placed.Namespace, Name: "meshup-probe"}
	c.Probes = []component.Probe{{Waiting: "the operator's webhook to answer", Object: object.New(rule, map[string]any{"spec": map[string]any{}})}}
	return c
}

func adminUser(chosen spec.Chosen) string { return cmp.Or(chosen.Text("grafana.adminUser"), "admin") }

func passwordKey(chosen spec.Chosen) string {
	return cmp.Or(chosen.Text("grafana.admin.passwordKey"), "admin-password")
}

func adminSecret(kept spec.Secret, chosen spec.Chosen) object.Object {
	userKey := cmp.Or(chosen.Text("grafana.admin.userKey"), "admin-user")
	return kept.With(map[string][]byte{
		userKey:             kit.Credential(kept, userKey, adminUser(chosen), "admin"),
		passwordKey(chosen): kit.KeepPassword(kept, passwordKey(chosen)),
	})
}

func (s *Settings) values(env *spec.Env) spec.Values {
	own := spec.Values{}.Set("global.imageRegistry", strings.TrimSuffix(env.Stack.ImageRegistry, "/")).Set("global.imagePullSecrets", env.Stack.PullSecrets()).
		Set("alertmanager.alertmanagerSpec.replicas", env.Replicas(2)).Set("prometheus.prometheusSpec.retention", s.Retention)
	// The operator makes these pods, so the stack's settings have to travel in their resources.
	for _, pods := range []string{"prometheus.prometheusSpec", "alertmanager.alertmanagerSpec"} {
		own.Set(pods+".nodeSelector", env.Stack.NodeSelector)
		own.Set(pods+".tolerations", env.Stack.PodTolerations())
		own.Set(pods+".podMetadata.labels", env.Stack.Labels)
	}

	// Otherwise only those that carry this release's label are read.
	for _, kind := range []string{"serviceMonitor", "podMonitor", "rule", "probe", "scrapeConfig"} {
		own.Set("prometheus.prometheusSpec."+kind+"SelectorNilUsesHelmValues", false)
	}
	// Managed clusters hide these and kubeadm binds them to loopback, so they would only raise alerts.
	unreachable := []string{"kubeEtcd", "kubeScheduler", "kubeControllerManager", "kubeProxy"}
	if env.Facts.Autopilot {
		unreachable = append(unreachable, "coreDns", "nodeExporter")
	}

	for _, target := range unreachable {
		own.Set(target+".enabled", false)
	}
	if s.Storage.Size != "" {
		const claim = "prometheus.prometheusSpec.storageSpec.volumeClaimTemplate.spec."
		own.Set(claim+"accessModes", []string{"ReadWriteOnce"})
		own.Set(claim+"resources.requests.storage", s.Storage.Size)
		own.Set(claim+"storageClassName", s.Storage.StorageClass)
	}

	ini := spec.Values{}.Set("news.news_feed_enabled", false).Set("security.disable_gravatar", true).Set("plugins.public_key_retrieval_disabled", true)
	for _, check := range []string{"reporting_enabled", "check_for_updates", "check_for_plugin_updates"} {
		ini.Set("analytics."+check, false)
	}
	if env.Stack.Domain != "" {
		ini.Set("server.root_url", grafanaLink(env.Stack.Domain))
		own.Set("prometheus.prometheusSpec.externalUrl", "https://prometheus."+env.Stack.Domain).
			Set("alertmanager.alertmanagerSpec.externalUrl", "https://alertmanager."+env.Stack.Domain)
	}
	object.Ensure(own, "grafana")["grafana.ini"] = map[string]any(ini)
	return own
}

// warnOfAnother looks for a Prometheus of someone else's, whose operator would contend with ours.
func warnOfAnother(ctx context.Context, env *spec.Env, placed spec.Placed) {
	if _, installed := env.Inventory.Entry(name); installed {
		return
	}
	for _, other := range env.Find(ctx, group+"/v1", "Prometheus", "", "") {
		if release, namespace := helm.Owner(other); release != placed.ReleaseName || namespace != placed.Namespace {
			env.Warn("", fmt.Sprintf("the cluster already has %s, and this installs a second operator beside it", object.RefOf(other)),
				fmt.Sprintf("to use that one, set `url: http://prometheus-operated.%s.svc:9090`", other.GetNamespace()))
			return
		}
	}
}
