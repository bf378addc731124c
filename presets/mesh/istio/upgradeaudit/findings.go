package upgradeaudit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/object"
	"meshup/presets/kit/precheck"
)

// Findings works out the conditions that assets/upgrades/istio.yaml names. namespace is istiod's.
func Findings(cluster precheck.Cluster, namespace string, isAmbient bool) map[string][]string {
	findings := map[string][]string{"contested-hosts": contestedHosts(cluster), "ambient": nil, "kiali-elsewhere": nil, "excluded-ambient-pods": nil}
	add := func(name, evidence string) { findings[name] = append(findings[name], evidence) }
	if isAmbient {
		add("ambient", "the mesh is in ambient mode")
	}

	excluded := excludedNamespaces(cluster)
	for _, pod := range cluster.Pods {
		if pod.Labels["app.kubernetes.io/name"] == "kiali" && pod.Namespace != namespace {
			add("kiali-elsewhere", pod.String())
		}
		if pod.Annotations["ambient.istio.io/redirection"] == "enabled" && slices.Contains(excluded, any(pod.Namespace)) {
			add("excluded-ambient-pods", pod.String())
		}
	}
	return findings
}

func excludedNamespaces(cluster precheck.Cluster) []any {
	for _, setting := range cluster.SettingsAt("excludeNamespaces") {
		if names, isList := setting.Value.([]any); isList && setting.Component == "istio-cni" {
			return names
		}
	}
	return []any{"kube-system"} // the chart's default
}

// contestedHosts lists the destinations of routes for which the oldest ServiceEntry is not the first by namespace.
func contestedHosts(cluster precheck.Cluster) (contested []string) {
	entries := map[string][]object.Object{}
	for _, entry := range cluster.Objects[serviceEntries] {
		exportTo, _, _ := unstructured.NestedStringSlice(entry.Object, "spec", "exportTo")
		if slices.Equal(exportTo, []string{"."}) {
			continue // a sidecar takes its own namespace's entry on any version
		}
		hosts, _, _ := unstructured.NestedStringSlice(entry.Object, "spec", "hosts")
		for _, host := range hosts {
			entries[host] = append(entries[host], entry)
		}
	}

	routed := destinations(cluster.Objects[virtualServices])
	for _, host := range slices.Sorted(maps.Keys(entries)) {
		first := slices.MinFunc(entries[host], func(a, b object.Object) int { return strings.Compare(a.GetNamespace(), b.GetNamespace()) })
		oldest := slices.MinFunc(entries[host], func(a, b object.Object) int { return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time) })
		if routed[host] && first.GetNamespace() != oldest.GetNamespace() {
			contested = append(contested, fmt.Sprintf("%s: from %s to %s", host, object.RefOf(first), object.RefOf(oldest)))
		}
	}
	return contested
}

func destinations(virtualServices []object.Object) map[string]bool {
	hosts := map[string]bool{}
	for _, service := range virtualServices {
		for _, protocol := range []string{"http", "tls", "tcp"} {
			for _, rule := range object.Maps(service.Object, "spec", protocol) {
				for _, route := range object.Maps(rule, "route") {
					hosts[object.Text(route, "destination", "host")] = true
				}
			}
		}
	}
	return hosts
}
