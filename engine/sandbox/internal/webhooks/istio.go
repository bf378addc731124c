package webhooks

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"meshup/engine/sandbox/internal/cluster"
)

const (
	istioProxy  = "istio-proxy"
	istioStatus = "sidecar.istio.io/status"
	istioInject = "sidecar.istio.io/inject"
	istioRev    = "istio.io/rev"
)

var (
	istioIgnoredNamespaces = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}
	istioNativeSince       = version.MajorMinor(1, 27)
)

type istioSidecarStatus struct {
	InitContainers []string `json:"initContainers"`
	Containers     []string `json:"containers"`
	Revision       string   `json:"revision"`
}

// InjectedTwice marks a pod that two of Istio's webhooks matched. As with a real
// istiod the second proxy replaces the first, so nothing else would show it.
const InjectedTwice = "sandbox.meshup.io/injected-twice"

// injectIstio gives pod the proxy of one istiod.
func injectIstio(c *cluster.Cluster, istiod, pod *corev1.Pod) (bool, error) {
	optedOut := cmp.Or(pod.Labels[istioInject], pod.Annotations[istioInject]) == "false"
	if optedOut || pod.Spec.HostNetwork || slices.Contains(istioIgnoredNamespaces, pod.Namespace) {
		return false, nil
	}
	injector, err := injectorOf(c, istiod)
	if err != nil || injector != nil && (!injector.requires(pod) || !injector.rendersProxy(pod)) {
		return false, err
	}
	pilot := cluster.ParseImage(istiod.Spec.Containers[0].Image)
	image := path.Join(pilot.Hub, "proxyv2") + ":" + cmp.Or(pilot.Tag, "latest")
	if injector != nil {
		image = injector.proxyImage()
	}
	image = cmp.Or(pod.Annotations["sidecar.istio.io/proxyImage"], image)
	status := istioSidecarStatus{Revision: cmp.Or(istiod.Labels[istioRev], "default"), Containers: []string{istioProxy}}

	isProxy := func(c corev1.Container) bool { return c.Name == istioProxy }
	if pod.Annotations[istioStatus] != "" {
		pod.Annotations[InjectedTwice] = "true"
		pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isProxy)
		pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, isProxy)
	}

	own := slices.IndexFunc(pod.Spec.Containers, isProxy)
	if own >= 0 {
		if gateway := &pod.Spec.Containers[own]; gateway.Image == "auto" {
			gateway.Image = image
		}
	} else {
		release, err := version.ParseGeneric(pilot.Tag)
		native := err != nil || release.AtLeast(istioNativeSince)
		if native {
			status.InitContainers, status.Containers = status.Containers, nil
		}
		addProxy(pod, corev1.Container{
			Name: istioProxy, Image: image, Args: []string{"proxy", "sidecar"},
			Ports: []corev1.ContainerPort{{Name: "http-envoy-prom", ContainerPort: 15090, Protocol: corev1.ProtocolTCP}},
		}, native)
		metav1.SetMetaDataLabel(&pod.ObjectMeta, "security.istio.io/tlsMode", "istio")
	}

	encoded, err := json.Marshal(status)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, istioStatus, string(encoded))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, istioRev, status.Revision)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "service.istio.io/canonical-revision", cmp.Or(pod.Labels["version"], "latest"))
	return true, err
}
