package linkerd

import (
	"cmp"
	"crypto/x509"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/image"
	"meshup/engine/object"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/engine/watch"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

const (
	proxyContainer = "linkerd-proxy"
	rootsVariable  = "LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS"
	pinAnnotation  = "config.linkerd.io/proxy-version"
	createdBy      = "linkerd.io/created-by"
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
	// rootsWritten is when something other than the chart last wrote the roots. It is zero while they are the chart's.
	rootsWritten time.Time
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
			p.plane[name] = d
			p.namespace = d.Namespace
			p.version = d.Spec.Template.Annotations[versionAnnotation]
		}
	}

	if len(p.plane) == 0 {
		return nil
	}
	ref := object.ConfigMap(p.namespace, rootsMap)
	if published := spec.WatchedOne[*corev1.ConfigMap](live, ref); published != nil {
		p.roots = kit.CertificatesIn(published.Data[rootsKey])
		p.rootsWritten = writtenByOthers(published)
	}

	for _, o := range live.Planned {
		if object.RefOf(o) == ref {
			p.roots = kit.CertificatesIn(object.Text(o.Object, "data", rootsKey))
		} else if o.GetKind() == "Deployment" && object.Label(o, componentLabel) == "proxy-injector" {
			p.version = object.Text(object.PodTemplate(o), "metadata", "annotations", versionAnnotation)
		}
	}
	return p
}

func writtenByOthers(roots *corev1.ConfigMap) (last time.Time) {
	if roots.Annotations[createdBy] != "" {
		return last
	}
	for _, write := range roots.ManagedFields {
		if write.Time != nil && write.Time.After(last) {
			last = write.Time.Time
		}
	}
	return last
}

func injects(annotation string) bool { return annotation == "enabled" || annotation == "ingress" }

func (p *proxies) Follows(namespace *corev1.Namespace) string {
	mode := namespace.Annotations[injectAnnotation]
	if !injects(mode) || hiddenFromInjector(namespace) {
		return ""
	}
	return mode
}

// hiddenFromInjector reports whether the injector is never asked about a namespace's pods.
func hiddenFromInjector(namespace *corev1.Namespace) bool {
	return namespace.Labels[webhooksLabel] == "disabled" || slices.Contains(neverInjected, namespace.Name)
}

func (p *proxies) Wanted(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) proxy.Proxy {
	setting := func(key string) string { return cmp.Or(pod.Annotations[key], namespace.Annotations[key]) }
	switch {
	case pod.Labels[componentLabel] != "" && namespace.Name == p.namespace:
		return p.planeProxy(&pod.ObjectMeta)
	case pod.Labels[componentLabel] != "":
		return proxy.Proxy{}
	case proxyIn(&pod.Spec) != nil: // `linkerd inject --manual` wrote it, and the injector leaves it as it is
		return p.Running(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	case pod.Spec.HostNetwork, hiddenFromInjector(namespace), !injects(setting(injectAnnotation)):
		return proxy.Proxy{}
	}
	return p.sidecar(cmp.Or(setting(pinAnnotation), p.version))
}

func (p *proxies) sidecar(version string) proxy.Proxy {
	return proxy.Proxy{Kind: proxy.Sidecar, Version: version, Mismatched: version != p.version}
}

// planeProxy leaves out the control plane's own proxies while the chart holds the roots, since the chart then rolls them.
func (p *proxies) planeProxy(pod *metav1.ObjectMeta) proxy.Proxy {
	if p.rootsWritten.IsZero() || pod.Annotations[versionAnnotation] == "" {
		return proxy.Proxy{}
	}
	return proxy.Proxy{Kind: proxy.Sidecar, Version: pod.Annotations[versionAnnotation]}
}

func (p *proxies) Running(pod *corev1.Pod) proxy.Proxy {
	container := proxyIn(&pod.Spec)
	if container == nil {
		return proxy.Proxy{}
	}
	if p.isPlane(pod) {
		// These read the roots from the ConfigMap, and only as they start.
		running := p.planeProxy(&pod.ObjectMeta)
		running.OldRoots = running.InPod() && pod.CreationTimestamp.Time.Before(p.rootsWritten)
		return running
	}

	parsed, _ := image.Parse(container.Image) // one that cannot be read has no tag
	running := p.sidecar(cmp.Or(pod.Annotations[versionAnnotation], parsed.Tag))
	for _, variable := range container.Env {
		if variable.Name == rootsVariable {
			running.OldRoots = !p.areCurrent(variable.Value)
		}
	}
	return running
}

func proxyIn(pod *corev1.PodSpec) *corev1.Container { return kit.Container(pod, proxyContainer) }

func (p *proxies) isPlane(pod *corev1.Pod) bool {
	return pod.Namespace == p.namespace && pod.Labels[componentLabel] != ""
}

func (p *proxies) areCurrent(bundle string) bool {
	current, known := p.current.Load(bundle)
	if !known {
		current = len(p.roots) == 0 || sameRoots(kit.CertificatesIn(bundle), p.roots)
		p.current.Store(bundle, current)
	}
	return current == true
}

func (p *proxies) Traits(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) restart.Traits {
	return restart.Traits{
		Gateway:      pod.Annotations[injectAnnotation] == "ingress" || pod.Annotations["config.linkerd.io/enable-gateway"] == "true",
		ControlPlane: pod.Labels[componentLabel] != "" && namespace.Name == p.namespace,
	}
}

func (p *proxies) ControlPlanes() []spec.ControlPlane {
	plane := spec.ControlPlane{Name: p.version, Version: chartVersion(p.version), Role: "stable"}
	for _, d := range p.plane {
		plane.Workloads = append(plane.Workloads, object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: d.Namespace, Name: d.Name})
	}
	slices.SortFunc(plane.Workloads, func(a, b object.Ref) int { return strings.Compare(a.Name, b.Name) })
	return []spec.ControlPlane{plane}
}
