package webhooks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"meshup/engine/sandbox/internal/cluster"
)

const linkerdProxy = "linkerd-proxy"

// linkerdValues is the part of the ConfigMap linkerd-config that decides the proxy.
type linkerdValues struct {
	LinkerdVersion string `json:"linkerdVersion"`
	Proxy          struct {
		NativeSidecar bool `json:"nativeSidecar"`
		Image         struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"image"`
	} `json:"proxy"`
}

// injectLinkerd gives pod a proxy if it or its namespace asks for one. It reads past the
// caches, so that a pod made just after a change of roots or annotations sees that change.
func injectLinkerd(ctx context.Context, c *cluster.Cluster, controlPlane string, pod *corev1.Pod) (bool, error) {
	core := c.Client.CoreV1()
	namespace, err := core.Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	setting := func(name string) string { return cmp.Or(pod.Annotations[name], namespace.Annotations[name]) }
	mode := setting("linkerd.io/inject")
	meshed := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers),
		func(c corev1.Container) bool { return c.Name == linkerdProxy })
	if mode != "enabled" && mode != "ingress" || meshed || pod.Spec.HostNetwork {
		return false, nil
	}

	config, err := core.ConfigMaps(controlPlane).Get(ctx, "linkerd-config", metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	var values linkerdValues
	if err := yaml.Unmarshal([]byte(config.Data["values"]), &values); err != nil {
		return false, err
	}
	trustRoots, err := core.ConfigMaps(controlPlane).Get(ctx, "linkerd-identity-trust-roots", metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	roots := trustRoots.Data["ca-bundle.crt"]
	version := cmp.Or(setting("config.linkerd.io/proxy-version"), values.Proxy.Image.Version, values.LinkerdVersion)

	addProxy(pod, corev1.Container{
		Name:  linkerdProxy,
		Image: values.Proxy.Image.Name + ":" + version,
		Env:   []corev1.EnvVar{{Name: "LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS", Value: roots}},
		Ports: []corev1.ContainerPort{{Name: "linkerd-admin", ContainerPort: 4191, Protocol: corev1.ProtocolTCP}},
	}, values.Proxy.NativeSidecar)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "linkerd.io/control-plane-ns", controlPlane)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "linkerd.io/inject", mode)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "linkerd.io/proxy-version", version)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "linkerd.io/trust-root-sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(roots))))
	return true, nil
}
