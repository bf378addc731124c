package istio

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"meshup/engine/component"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
	"meshup/presets/kit"
	"meshup/presets/mesh/istio/ambientaudit"
	"meshup/presets/spec"
)

const checkAmbientPolicies problem.Check = "ambient-policies"

// auditPolicies refuses to move namespaces to ambient mode while that would undo any of their Istio resources.
func (s *Settings) auditPolicies(ctx context.Context, env *spec.Env, istiod component.Component) {
	if s.Mode != ambient || env.Cluster == nil {
		return
	}
	list := func(apiVersion, kind, selector string) []object.Object {
		return listAll(ctx, env, apiVersion, kind, selector)
	}

	mesh := ambientaudit.Mesh{NamespaceLabels: map[string]map[string]string{}}
	for _, namespace := range list("v1", "Namespace", "") {
		mesh.NamespaceLabels[namespace.GetName()] = namespace.GetLabels()
	}
	mesh.Running = runsAmbient(env.Inventory) || slices.ContainsFunc(list("apps/v1", "DaemonSet", ""), func(agent object.Object) bool {
		return object.Text(object.PodTemplate(agent), "metadata", "labels", "app") == ztunnelName
	})
	mesh.Ambient = s.joiningAmbient(env, mesh)
	if len(mesh.Ambient) == 0 {
		return
	}

	mesh.RootNamespace = s.rootNamespaceOf(istiod)
	mesh.RegistryOnly = userText(istiod, "meshConfig.outboundTrafficPolicy.mode") == registryOnly
	for _, kind := range ambientaudit.Kinds {
		mesh.Resources = append(mesh.Resources, list(kind.GroupVersion().String(), kind.Kind, "")...)
	}
	for _, service := range list("v1", "Service", ambientaudit.UseWaypointLabel) {
		mesh.Services = append(mesh.Services, ambientaudit.Member{Namespace: service.GetNamespace(), Name: service.GetName(), Labels: service.GetLabels()})
	}
	pods, err := env.Cluster.RunningPods(ctx, func(pod kube.Metadata) bool { return slices.Contains(mesh.Ambient, pod.Namespace) })
	env.Fail(err)
	for _, pod := range pods {
		mesh.Pods = append(mesh.Pods, auditedPod(pod.Namespace, pod.Labels, pod.Annotations))
	}

	for _, finding := range ambientaudit.Audit(mesh) {
		env.Fail(problem.Problem{
			Check: checkAmbientPolicies, At: env.Doc.At(env.Path("mode")), Object: finding.Object,
			Cause: "in ambient mode it would " + finding.Outcome, Evidence: finding.Evidence, Next: finding.Instead,
		})
	}
}

const registryOnly = "REGISTRY_ONLY"

// rootNamespaceOf is the namespace whose Istio config an istiod applies to the whole mesh.
func (s *Settings) rootNamespaceOf(istiod component.Component) string {
	return cmp.Or(userText(istiod, "meshConfig.rootNamespace"), s.RootNamespace, s.Namespace)
}

func userText(c component.Component, key string) string {
	value, _, _ := kit.UserValue(c, key)
	text, _ := value.(string)
	return text
}

// joiningAmbient names the namespaces that are not in ambient mode now, and will be.
func (s *Settings) joiningAmbient(env *spec.Env, mesh ambientaudit.Mesh) []string {
	wanted := slices.Clone(s.Inject)
	for name, labels := range mesh.NamespaceLabels {
		if labels[dataplaneLabel] == ambient {
			wanted = append(wanted, name)
		}
	}
	// An add-on's namespace joins the mesh in the mesh's mode.
	for _, entry := range env.Inventory.Installed() {
		for _, namespace := range entry.Namespaces {
			if entry.Owner != spec.Istio && namespace.Labels[revLabel] != "" {
				wanted = append(wanted, namespace.Name)
			}
		}
	}

	slices.Sort(wanted)
	return slices.DeleteFunc(slices.Compact(wanted), func(name string) bool {
		return mesh.Running && mesh.NamespaceLabels[name][dataplaneLabel] == ambient
	})
}

func auditedPod(namespace string, labels, annotations map[string]string) ambientaudit.Pod {
	asksForSidecar := labels[injectLabel] == "true" || labels[revLabel] != "" && labels[injectLabel] != "false"
	return ambientaudit.Pod{Namespace: namespace, Labels: labels, KeepsProxy: isAnyGatewayPod(labels, annotations) || asksForSidecar}
}

// idlePolicies reports the resources that ambient mode has undone. Lost routing is a warning; lost enforcement is an error.
func (p *proxies) idlePolicies() (problems problem.List) {
	// Its own view, so that a user who may not read policies still gets the other findings.
	live := &spec.Live{Hub: p.live.Hub, Inventory: p.live.Inventory}
	mesh := p.ambientMesh(live)
	p.live.Behind = p.live.Behind || live.Behind
	if live.Blind {
		return nil
	}

	for _, finding := range ambientaudit.Audit(mesh) {
		problems = append(problems, problem.Problem{
			Warning: !finding.Enforcement, Object: finding.Object,
			Cause: "ambient mode makes it " + finding.Outcome, Evidence: finding.Evidence, Next: finding.Instead,
		})
	}
	return problems
}

func (p *proxies) ambientMesh(live *spec.Live) ambientaudit.Mesh {
	mesh := ambientaudit.Mesh{NamespaceLabels: map[string]map[string]string{}}
	mesh.Running = slices.ContainsFunc(spec.Watched[*appsv1.DaemonSet](live, watch.DaemonSets, ""), func(agent *appsv1.DaemonSet) bool {
		return isZtunnel(agent.Spec.Template.Labels)
	})
	for _, namespace := range watch.ByName(spec.Watched[*corev1.Namespace](live, watch.Namespaces, "")) {
		mesh.NamespaceLabels[namespace.Name] = namespace.Labels
		if mesh.Running && p.Follows(namespace) == ambient {
			mesh.Ambient = append(mesh.Ambient, namespace.Name)
		}
	}
	if len(mesh.Ambient) == 0 {
		return mesh
	}

	mesh.RootNamespace, mesh.RegistryOnly = p.meshConfig(live)
	for _, kind := range ambientaudit.Kinds {
		mesh.Resources = append(mesh.Resources, spec.Watched[object.Object](live, kind, "")...)
	}
	for _, service := range spec.Watched[*corev1.Service](live, schema.GroupVersionKind{Version: "v1", Kind: "Service"}, "") {
		if service.Labels[ambientaudit.UseWaypointLabel] != "" {
			mesh.Services = append(mesh.Services, ambientaudit.Member{Namespace: service.Namespace, Name: service.Name, Labels: service.Labels})
		}
	}
	for _, namespace := range mesh.Ambient {
		for _, pod := range spec.Watched[*corev1.Pod](live, watch.Pods, namespace) {
			mesh.Pods = append(mesh.Pods, auditedPod(pod.Namespace, pod.Labels, pod.Annotations))
		}
	}
	return mesh
}

// meshConfig reads the settings of the istiod that serves the default name.
func (p *proxies) meshConfig(live *spec.Live) (rootNamespace string, isRegistryOnly bool) {
	revision := p.resolve(defaultName)
	istiod := p.istiods[revision]
	if istiod == nil {
		return "", false
	}
	var config struct {
		RootNamespace         string `json:"rootNamespace"`
		OutboundTrafficPolicy struct {
			Mode string `json:"mode"`
		} `json:"outboundTrafficPolicy"`
	}
	if stored := spec.WatchedOne[*corev1.ConfigMap](live, object.ConfigMap(istiod.Namespace, suffixed("istio", revision))); stored != nil {
		_ = yaml.Unmarshal([]byte(stored.Data["mesh"]), &config) // istiod too takes its defaults for a config that it cannot read
	}
	return cmp.Or(config.RootNamespace, istiod.Namespace), config.OutboundTrafficPolicy.Mode == registryOnly
}
