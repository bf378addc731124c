package istio

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/presets/kit"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	imageAnnotation     = "sidecar.istio.io/proxyImage"
	templatesAnnotation = "inject.istio.io/templates"
)

// injection is how one istiod treats the pods that its webhooks send it, as its ConfigMap istio-sidecar-injector says.
// The zero value injects every one of them.
type injection struct {
	Policy           string                 `json:"policy"`
	Never            []metav1.LabelSelector `json:"neverInjectSelector"`
	Always           []metav1.LabelSelector `json:"alwaysInjectSelector"`
	DefaultTemplates []string               `json:"defaultTemplates"`
	Templates        map[string]string      `json:"templates"`
	Aliases          map[string][]string    `json:"aliases"`

	// image is the proxy's, or "" if the ConfigMap does not say.
	image string
}

// parseInjection reads the ConfigMap's two keys. An istiod that cannot read them does not start, which is a finding of its own.
func parseInjection(config, values string) (settings injection) {
	_ = yaml.Unmarshal([]byte(config), &settings)
	var chart struct {
		Global struct {
			Tag   any
			Proxy struct{ Image string }
		}
	}
	_ = json.Unmarshal([]byte(values), &chart)

	if strings.Contains(chart.Global.Proxy.Image, "/") {
		settings.image = chart.Global.Proxy.Image
	} else if chart.Global.Tag != nil {
		settings.image = fmt.Sprint("proxyv2:", chart.Global.Tag)
	}
	return settings
}

// injects follows istiod's own order: the pod's word, the selectors, then the policy.
func (i injection) injects(pod *corev1.PodTemplateSpec) bool {
	matches := func(selector metav1.LabelSelector) bool {
		empty := len(selector.MatchLabels) == 0 && len(selector.MatchExpressions) == 0
		return !empty && object.Selects(&selector, pod.Labels)
	}
	word := injectWord(&pod.ObjectMeta)
	switch {
	case !slices.Contains([]string{"", "enabled", "disabled"}, i.Policy), word == "false":
		return false
	case word == "true":
		return true
	case slices.ContainsFunc(i.Never, matches):
		return false
	case slices.ContainsFunc(i.Always, matches):
		return true
	}
	return i.Policy != "disabled"
}

// injectWord is what a pod itself says about injection. Its label beats its annotation.
func injectWord(pod *metav1.ObjectMeta) string {
	if word, labelled := pod.Labels[injectLabel]; labelled {
		return word
	}
	return pod.Annotations[injectLabel]
}

// addsProxy reports whether the templates that a pod asks for have a proxy in them. Those for proxyless gRPC may not.
func (i injection) addsProxy(pod *corev1.PodTemplateSpec) bool {
	names := i.DefaultTemplates
	if asked := pod.Annotations[templatesAnnotation]; asked != "" {
		names = strings.Split(strings.ReplaceAll(asked, " ", ""), ",")
	}
	if len(i.Templates) == 0 || len(names) == 0 {
		return true
	}
	for _, name := range names {
		for _, template := range append([]string{name}, i.Aliases[name]...) {
			if strings.Contains(i.Templates[template], "name: "+proxyContainer) {
				return true
			}
		}
	}
	return false
}

// imageFor returns the image that a pod's proxy would have. The pod's own container goes over its annotation, and that over the mesh's.
func (i injection) imageFor(pod *corev1.PodTemplateSpec) string {
	_, injectedBefore := pod.Annotations[statusAnnotation] // istiod takes such a proxy out, and injects afresh
	if own := proxyIn(&pod.Spec); own != nil && own.Image != "auto" && own.Image != "" && !injectedBefore {
		return own.Image
	}
	annotated := pod.Annotations[imageAnnotation]
	if !strings.Contains(annotated, "/") {
		annotated = "" // a bare name changes only the image's name, and keeps its tag
	}
	return cmp.Or(annotated, i.image)
}

func proxyIn(pod *corev1.PodSpec) *corev1.Container { return kit.Container(pod, proxyContainer) }

// injectedBy names the revision that injected a pod, or is "". The label of the same name is only the request.
func injectedBy(annotations map[string]string) string {
	if revision := annotations[revLabel]; revision != "" {
		return revision
	}
	status, injected := annotations[statusAnnotation]
	if !injected {
		return ""
	}
	var parsed struct{ Revision string }
	_ = json.Unmarshal([]byte(status), &parsed) // old injectors wrote no revision
	return cmp.Or(parsed.Revision, defaultName)
}
