package linkerd

import (
	"cmp"
	"crypto/x509"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/image"
	"meshup/engine/object"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

const (
	proxyContainer = "linkerd-proxy"
	rootsVariable  = "LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS"
	pinAnnotation  = "config.linkerd.io/proxy-version"
	// oldRoots ends the name of a proxy that was given other trust roots than a new one would be.
	oldRoots = " with old roots"
)

type mesh struct{}

// proxies knows the mesh by its labels alone, whoever installed it.
type proxies struct {
	live      *spec.Live
	namespace string
	// plane holds the control plane's Deployments, by component.
	plane map[string]*appsv1.Deployment
	// version and roots are what the injector gives a new pod.
	version string
	roots   []*x509.Certificate
	// current remembers which bundles are those roots: thousands of pods share a few.
	current sync.Map
}

func (mesh) Listing() string  { return controlPlaneName }
func (mesh) Selector() string { return componentLabel + "=identity" }

func (mesh) Observe(live *spec.Live) spec.Proxies {
	if p := observe(live); p != nil {
		return p
	}
	return nil
}

func observe(live *spec.Live) *proxies {
	p := &proxies{live: live, plane: map[string]*appsv1.Deployment{}}
	for _, d := range watch.ByName(spec.Watched[*appsv1.Deployment](live, watch.Deployments, "")) {
		if name := d.Labels[componentLabel]; slices.Contains([]string{"identity", "destination", "proxy-injector"}, name) {
			p.plane[name], p.namespace, p.version = d, d.Namespace, d.Spec.Template.Annotations[versionAnnotation]
		}
	}
	if len(p.plane) == 0 {
		return nil
	}
	ref := object.ConfigMap(p.namespace, rootsMap)
	if published := spec.WatchedOne[*corev1.ConfigMap](live, ref); published != nil {
		p.roots = parseRoots(published.Data[rootsKey])
	}
	for _, o := range live.Planned {
		if object.RefOf(o) == ref {
			p.roots = parseRoots(object.Text(o.Object, "data", rootsKey))
		} else if o.GetKind() == "Deployment" && object.Label(o, componentLabel) == "proxy-injector" {
			p.version = object.Text(object.PodTemplate(o), "metadata", "annotations", versionAnnotation)
		}
	}
	return p
}

func injects(annotation string) bool { return annotation == "enabled" || annotation == "ingress" }

func (p *proxies) Follows(namespace *corev1.Namespace) string {
	mode := namespace.Annotations[injectAnnotation]
	if !injects(mode) || shielded(namespace) {
		return ""
	}
	return mode
}

// shielded reports whether the injector is never asked about a namespace's pods.
func shielded(namespace *corev1.Namespace) bool {
	return namespace.Labels[webhooksLabel] == "disabled" || slices.Contains(neverInjected, namespace.Name)
}

func (p *proxies) Wanted(namespace *corev1.Namespace, pod *metav1.ObjectMeta, hostNetwork bool) string {
	setting := func(key string) string { return cmp.Or(pod.Annotations[key], namespace.Annotations[key]) }
	if hostNetwork || shielded(namespace) || pod.Labels[componentLabel] != "" || !injects(setting(injectAnnotation)) {
		return ""
	}
	return cmp.Or(setting(pinAnnotation), p.version)
}

// Running leaves out the control plane's own proxies, which come from its chart and roll with it.
func (p *proxies) Running(pod *corev1.Pod) string {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == proxyContainer })
	if i < 0 || p.isPlane(pod) {
		return ""
	}
	version := pod.Annotations[versionAnnotation]
	if version == "" {
		image, _ := image.Parse(containers[i].Image) // one that cannot be read has no tag
		version = cmp.Or(image.Tag, "unknown")
	}
	for _, variable := range containers[i].Env {
		if variable.Name == rootsVariable && !p.areCurrent(variable.Value) {
			return version + oldRoots
		}
	}
	return version
}

func (p *proxies) isPlane(pod *corev1.Pod) bool {
	return pod.Namespace == p.namespace && pod.Labels[componentLabel] != ""
}

func (p *proxies) areCurrent(bundle string) bool {
	current, known := p.current.Load(bundle)
	if !known {
		current = len(p.roots) == 0 || sameRoots(parseRoots(bundle), p.roots)
		p.current.Store(bundle, current)
	}
	return current == true
}

func (p *proxies) Gateway(pod *metav1.ObjectMeta) bool {
	return pod.Annotations[injectAnnotation] == "ingress" || pod.Annotations["config.linkerd.io/enable-gateway"] == "true"
}

func (p *proxies) ControlPlanes() []spec.ControlPlane {
	plane := spec.ControlPlane{
		Name: p.version, Version: chartVersion(p.version), Role: "stable",
		Serves: func(proxy string) bool { return proxy != "" }, // there is no other to serve it
	}
	for _, d := range p.plane {
		plane.Workloads = append(plane.Workloads, object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: d.Namespace, Name: d.Name})
	}
	slices.SortFunc(plane.Workloads, func(a, b object.Ref) int { return strings.Compare(a.Name, b.Name) })
	return []spec.ControlPlane{plane}
}
