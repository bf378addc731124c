package istio

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"meshup/engine/diff"
	"meshup/engine/object"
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
	p := &proxies{live: live, tags: map[string]string{}, versions: map[string]string{}, istiods: map[string]*appsv1.Deployment{}}
	for _, d := range spec.Watched[*appsv1.Deployment](live, watch.Deployments, "") {
		if d.Labels["app"] == "istiod" {
			revision := cmp.Or(d.Labels[revLabel], defaultName)
			p.istiods[revision], p.versions[revision] = d, imageVersion(d.Spec.Template.Spec.Containers[0].Image)
		}
	}
	for _, injector := range spec.Watched[*admissionv1.MutatingWebhookConfiguration](live, mutatingWebhooks, "") {
		if injector.Labels[revLabel] == "" {
			continue
		}
		p.injectors = append(p.injectors, injector)
		if tag := injector.Labels[tagLabel]; tag != "" {
			p.tags[tag] = injector.Labels[revLabel]
		}
		p.everywhere = p.everywhere || slices.ContainsFunc(injector.Webhooks, func(w admissionv1.MutatingWebhook) bool {
			return strings.HasPrefix(w.Name, "auto.")
		})
	}
	for _, o := range live.Planned {
		if tag := object.Label(o, tagLabel); tag != "" && o.GetKind() == diff.MutatingWebhooks {
			p.tags[tag] = object.Label(o, revLabel)
		} else if o.GetKind() == "Deployment" && object.Label(o, "app") == "istiod" {
			p.versions[cmp.Or(object.Label(o, revLabel), defaultName)] = imageVersion(object.Text(object.Containers(o)[0], "image"))
		}
	}
	return p
}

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

// asked returns the tag or revision that a pod asks for, by the order of Istio's own rules.
func (p *proxies) asked(namespace *corev1.Namespace, pod *metav1.ObjectMeta, hostNetwork bool) string {
	inject, labelled := pod.Labels[injectLabel]
	if !labelled {
		inject = pod.Annotations[injectLabel]
	}
	_, namespaceDecides := namespace.Labels[injectionLabel]
	switch {
	case pod.Labels[managedLabel] != "":
		return ""
	case hostNetwork, inject == "false", slices.Contains(neverInjected, namespace.Name):
		return ""
	case namespaceDecides || namespace.Labels[revLabel] != "":
		return p.Follows(namespace)
	case pod.Labels[revLabel] != "":
		return pod.Labels[revLabel]
	case labelled && inject == "true", p.everywhere && !labelled:
		return defaultName
	}
	return ""
}

func (p *proxies) Follows(namespace *corev1.Namespace) string {
	switch injection, set := namespace.Labels[injectionLabel]; {
	case injection == "enabled":
		return defaultName
	case set:
		return ""
	case namespace.Labels[revLabel] == "" && namespace.Labels[dataplaneLabel] == ambient:
		return ambient
	}
	return namespace.Labels[revLabel]
}

func (p *proxies) Wanted(namespace *corev1.Namespace, pod *metav1.ObjectMeta, hostNetwork bool) string {
	if pod.Labels[managedLabel] != "" {
		return pod.Annotations[revLabel] // istiod writes the revision into the template
	}
	return p.resolve(p.asked(namespace, pod, hostNetwork))
}

// Running reads the annotation: the label of the same name is only the request.
func (p *proxies) Running(pod *corev1.Pod) string {
	if pod.Labels[managedLabel] != "" {
		return pod.Annotations[revLabel]
	}
	status, injected := pod.Annotations[statusAnnotation]
	isProxy := func(c corev1.Container) bool { return c.Name == proxyContainer }
	containers := pod.Spec.Containers
	if !slices.ContainsFunc(containers, isProxy) {
		containers = pod.Spec.InitContainers
	}
	i := slices.IndexFunc(containers, isProxy)
	if !injected || i < 0 {
		return ""
	}
	revision := pod.Annotations[revLabel]
	if revision == "" {
		var parsed struct{ Revision string }
		_ = json.Unmarshal([]byte(status), &parsed) // old injectors wrote no revision
		revision = cmp.Or(parsed.Revision, defaultName)
	}
	// After an upgrade in place, the revision is the same and only the image tells.
	_, pinned := pod.Annotations["sidecar.istio.io/proxyImage"]
	if version, current := imageVersion(containers[i].Image), p.versions[revision]; !pinned && current != "" && version != "" && version != current && !versions.AtLeast(version, current) {
		return revision + "@" + version
	}
	return revision
}

func (p *proxies) Gateway(pod *metav1.ObjectMeta) bool {
	return strings.Contains(pod.Annotations["inject.istio.io/templates"], "gateway")
}

func (p *proxies) ControlPlanes() []spec.ControlPlane {
	recalled, defaults := spec.Recall(p.live.Inventory, spec.Istio), NewSettings().Tags
	var planes []spec.ControlPlane
	for _, revision := range slices.Sorted(maps.Keys(p.istiods)) {
		d := p.istiods[revision]
		plane := spec.ControlPlane{
			Name: revision, Version: p.versions[revision],
			Workloads: []object.Ref{{APIVersion: "apps/v1", Kind: "Deployment", Namespace: d.Namespace, Name: d.Name}},
			Serves:    func(proxy string) bool { return proxy == revision || strings.HasPrefix(proxy, revision+"@") },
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
		if _, tagged := p.tags[cmp.Or(recalled["role/"+Stable], defaults.Stable)]; !tagged && (p.resolve(defaultName) == revision || len(p.istiods) == 1) {
			plane.Role = Stable
		}
		planes = append(planes, plane)
	}
	slices.SortStableFunc(planes, func(a, b spec.ControlPlane) int { return versions.Compare(a.Version, b.Version) })
	return planes
}

func (p *proxies) Certificates() []spec.Certificate {
	var earliest time.Time
	for _, injector := range p.injectors {
		for _, hook := range injector.Webhooks {
			roots, _ := cert.ParseCertsPEM(hook.ClientConfig.CABundle) // a bundle that is empty is a finding of its own
			for _, root := range roots {
				if earliest.IsZero() || root.NotAfter.Before(earliest) {
					earliest = root.NotAfter
				}
			}
		}
	}
	if earliest.IsZero() {
		return nil
	}
	return []spec.Certificate{{Name: "Istio root CA", NotAfter: earliest, Renew: "rotate the root in Secret cacerts or istio-ca-secret, then restart istiod and every meshed pod"}}
}
