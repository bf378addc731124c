package istio

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/engine/versions"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

const (
	proxyContainer   = "istio-proxy"
	statusAnnotation = "sidecar.istio.io/status"
	// Gateways and waypoints that istiod deploys carry this label. It rolls them itself when their tag moves.
	managedLabel = "gateway.istio.io/managed"
)

var neverInjected = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}

var mutatingWebhooks = admissionv1.SchemeGroupVersion.WithKind(diff.MutatingWebhooks)

type mesh struct{}

// proxies knows the mesh as istioctl does: by labels alone, whoever installed it.
type proxies struct {
	live *spec.Live
	// tags maps each tag to its revision, and versions each revision to its version.
	tags, versions map[string]string
	istiods        map[string]*appsv1.Deployment
	injectors      []*admissionv1.MutatingWebhookConfiguration
	// injections holds the settings of each revision's injector.
	injections map[string]injection
	// everywhere is true when the default revision also injects namespaces that have no label.
	everywhere bool
}

func (mesh) Listing() string  { return "istiod" }
func (mesh) Selector() string { return "app=istiod" }

func (mesh) Observe(live *spec.Live) spec.Proxies {
	if p := observe(live); len(p.istiods)+len(p.tags) > 0 {
		return p
	}
	return nil
}

func observe(live *spec.Live) *proxies {
	p := &proxies{
		live: live, tags: map[string]string{}, versions: map[string]string{},
		istiods: map[string]*appsv1.Deployment{}, injections: map[string]injection{},
	}
	for _, d := range spec.Watched[*appsv1.Deployment](live, watch.Deployments, "") {
		if d.Labels["app"] == "istiod" {
			p.readIstiod(d)
		}
	}
	for _, injector := range spec.Watched[*admissionv1.MutatingWebhookConfiguration](live, mutatingWebhooks, "") {
		if injector.Labels[revLabel] != "" {
			p.readInjector(injector)
		}
	}
	for _, o := range live.Planned {
		p.readPlanned(o)
	}
	return p
}

func (p *proxies) readIstiod(d *appsv1.Deployment) {
	revision := cmp.Or(d.Labels[revLabel], defaultName)
	p.istiods[revision] = d
	p.versions[revision] = imageVersion(d.Spec.Template.Spec.Containers[0].Image)

	ref := object.ConfigMap(d.Namespace, suffixed(ownInjector, revision))
	if config := spec.WatchedOne[*corev1.ConfigMap](p.live, ref); config != nil {
		p.injections[revision] = watch.Parsed(p.live.Hub, ref, config, func(c *corev1.ConfigMap) injection {
			return parseInjection(c.Data["config"], c.Data["values"])
		})
	}
}

func (p *proxies) readInjector(injector *admissionv1.MutatingWebhookConfiguration) {
	p.injectors = append(p.injectors, injector)
	if tag := injector.Labels[tagLabel]; tag != "" {
		p.tags[tag] = injector.Labels[revLabel]
	}
	for _, hook := range injector.Webhooks {
		p.everywhere = p.everywhere || strings.HasPrefix(hook.Name, "auto.")
	}
}

// readPlanned puts an object that is about to be written in place of the live one.
func (p *proxies) readPlanned(o object.Object) {
	revision := labelledRevision(o)
	switch {
	case o.GetKind() == diff.MutatingWebhooks && object.Label(o, tagLabel) != "":
		p.tags[object.Label(o, tagLabel)] = revision
	case o.GetKind() == "Deployment" && object.Label(o, "app") == "istiod":
		p.versions[revision] = imageVersion(object.Text(object.Containers(o)[0], "image"))
	case o.GetKind() == "ConfigMap" && o.GetName() == suffixed(ownInjector, revision):
		p.injections[revision] = parseInjection(object.Text(o.Object, "data", "config"), object.Text(o.Object, "data", "values"))
	}
}

// labelledRevision names the revision that one of an istiod's objects belongs to.
func labelledRevision(o object.Object) string { return cmp.Or(object.Label(o, revLabel), defaultName) }

// imageVersion reads a version from an image's tag, without a variant such as -distroless.
func imageVersion(image string) string {
	image, _, _ = strings.Cut(image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return strings.TrimSuffix(strings.TrimSuffix(tag, "-distroless"), "-debug")
}

// resolve turns a tag or a revision into a revision. A name that is neither injects nothing.
func (p *proxies) resolve(name string) string {
	if revision, isTag := p.tags[name]; isTag {
		return revision
	}
	if _, isRevision := p.versions[name]; isRevision {
		return name
	}
	return ""
}

// asked returns the tag or revision whose webhook is called for a pod, by the order of Istio's own selectors.
func (p *proxies) asked(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) string {
	inject, labelled := pod.Labels[injectLabel]
	_, namespaceDecides := namespace.Labels[injectionLabel]
	switch {
	case pod.Spec.HostNetwork, slices.Contains(neverInjected, namespace.Name):
		return ""
	case namespaceDecides || namespace.Labels[revLabel] != "":
		return p.Follows(namespace)
	case pod.Labels[revLabel] != "":
		return pod.Labels[revLabel]
	case inject == "true", p.everywhere && !labelled:
		return defaultName
	}
	return ""
}

func (p *proxies) Follows(namespace *corev1.Namespace) string { return followedBy(namespace.Labels) }

// followedBy says what a namespace's labels ask for: a tag, a revision, ambient or "".
func followedBy(labels map[string]string) string {
	label, set := labels[injectionLabel]
	switch {
	case label == "enabled":
		return defaultName
	case set:
		return ""
	case labels[revLabel] == "" && labels[dataplaneLabel] == ambient:
		return ambient
	}
	return labels[revLabel]
}

func (p *proxies) Wanted(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) proxy.Proxy {
	if pod.Labels[managedLabel] != "" {
		return p.wantedByGateway(namespace, pod)
	}
	revision := p.resolve(p.asked(namespace, pod))
	settings := p.injections[revision]
	if revision != "" && settings.injects(pod) && settings.addsProxy(pod) {
		return p.sidecar(revision, settings.imageFor(pod))
	}
	// A template that `istioctl kube-inject` wrote brings its proxy with it.
	if own := p.Running(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}); own.InPod() {
		return own
	}
	if asksForAmbient(namespace.Labels, pod) || isZtunnel(pod.Labels) { // ztunnel is judged by its traffic, like any proxy
		return proxy.Proxy{Kind: proxy.Ambient}
	}
	return proxy.Proxy{}
}

func asksForAmbient(namespaceLabels map[string]string, pod *corev1.PodTemplateSpec) bool {
	mode := cmp.Or(pod.Labels[dataplaneLabel], namespaceLabels[dataplaneLabel])
	return mode == ambient && !pod.Spec.HostNetwork
}

// sidecar describes a revision's proxy with an image, or for "" with the revision's own.
func (p *proxies) sidecar(revision, image string) proxy.Proxy {
	own := p.versions[revision]
	sidecar := proxy.Proxy{Kind: proxy.Sidecar, Revision: revision, Version: own}
	if image != "" {
		sidecar.Version = imageVersion(image)
		sidecar.Mismatched = own != "" && sidecar.Version != "" && versions.Compare(sidecar.Version, own) != 0
	}
	return sidecar
}

func (p *proxies) Running(pod *corev1.Pod) proxy.Proxy {
	_, injected := pod.Annotations[statusAnnotation]
	container := proxyIn(&pod.Spec)
	switch {
	case container != nil && (injected || pod.Labels[managedLabel] != ""):
		return p.sidecar(cmp.Or(injectedBy(pod.Annotations), defaultName), container.Image)
	case pod.Annotations[redirectionAnnotation] == "enabled":
		return proxy.Proxy{Kind: proxy.Ambient}
	}
	return proxy.Proxy{}
}

func (p *proxies) Traits(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) restart.Traits {
	if pod.Labels[managedLabel] != "" {
		follows := p.gatewayFollows(namespace, pod)
		_, isTag := p.tags[follows]
		return restart.Traits{Gateway: true, RollsItself: true, ByTag: isTag || follows == defaultName}
	}
	return restart.Traits{Gateway: isGatewayPod(pod.Annotations)}
}

func (p *proxies) ControlPlanes() []spec.ControlPlane {
	recalled := spec.Recall(p.live.Inventory, spec.Istio)
	defaults := newSettings().Tags
	var planes []spec.ControlPlane
	for _, revision := range slices.Sorted(maps.Keys(p.versions)) {
		plane := spec.ControlPlane{Name: revision, Version: p.versions[revision]}
		if d := p.istiods[revision]; d != nil { // one that is only planned has none yet
			plane.Workloads = []object.Ref{{APIVersion: "apps/v1", Kind: "Deployment", Namespace: d.Namespace, Name: d.Name}}
		}
		for _, tag := range slices.Backward(slices.Sorted(maps.Keys(p.tags))) {
			if p.tags[tag] == revision {
				plane.Tags = append(plane.Tags, tag)
			}
		}
		for _, role := range []string{OldStable, Canary, Stable} {
			if slices.Contains(plane.Tags, cmp.Or(recalled["role/"+role], defaults.Of(role))) {
				plane.Role = role
			}
		}
		_, hasStableTag := p.tags[cmp.Or(recalled["role/"+Stable], defaults.Stable)]
		servesByDefault := p.resolve(defaultName) == revision || len(p.istiods) == 1
		if !hasStableTag && servesByDefault {
			plane.Role = Stable
		}
		planes = append(planes, plane)
	}
	slices.SortStableFunc(planes, func(a, b spec.ControlPlane) int { return versions.Compare(a.Version, b.Version) })
	return planes
}
