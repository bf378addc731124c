package webhooks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"meshup/engine/sandbox/internal/cluster"
)

// istioInjector is what an istiod reads from its ConfigMap istio-sidecar-injector.
type istioInjector struct {
	Policy               string
	NeverInjectSelector  []metav1.LabelSelector
	AlwaysInjectSelector []metav1.LabelSelector
	DefaultTemplates     []string
	Templates            map[string]string

	values struct {
		Global struct {
			Hub   string
			Tag   any
			Proxy struct{ Image string }
		}
	}
}

// parsedInjectors holds each ConfigMap's content as it was parsed, since its templates are long.
var parsedInjectors sync.Map

// injectorOf returns nil for an istiod that has no such ConfigMap.
func injectorOf(c *cluster.Cluster, istiod *corev1.Pod) (*istioInjector, error) {
	name := "istio-sidecar-injector"
	if revision := cmp.Or(istiod.Labels[istioRev], "default"); revision != "default" {
		name += "-" + revision
	}
	stored, found := c.ConfigMaps.Get(istiod.Namespace, name)
	if !found {
		return nil, nil
	}
	content := [2]string{stored.Data["config"], stored.Data["values"]}
	if known, ok := parsedInjectors.Load(content); ok {
		return known.(*istioInjector), nil
	}

	injector := &istioInjector{}
	if err := cmp.Or(yaml.Unmarshal([]byte(content[0]), injector), json.Unmarshal([]byte(content[1]), &injector.values)); err != nil {
		return nil, err
	}
	parsedInjectors.Store(content, injector)
	return injector, nil
}

// requires is istiod's decision for a pod that has not opted out.
func (i *istioInjector) requires(pod *corev1.Pod) bool {
	matches := func(written metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		return err == nil && !selector.Empty() && selector.Matches(labels.Set(pod.Labels))
	}
	if cmp.Or(pod.Labels[istioInject], pod.Annotations[istioInject]) == "true" {
		return true
	}
	if slices.ContainsFunc(i.NeverInjectSelector, matches) {
		return false
	}
	return i.Policy == "enabled" || slices.ContainsFunc(i.AlwaysInjectSelector, matches)
}

func (i *istioInjector) rendersProxy(pod *corev1.Pod) bool {
	names := i.DefaultTemplates
	if asked := pod.Annotations["inject.istio.io/templates"]; asked != "" {
		names = strings.Split(asked, ",")
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.Contains(i.Templates[strings.TrimSpace(name)], "- name: "+istioProxy)
	})
}

func (i *istioInjector) proxyImage() string {
	global := i.values.Global
	if strings.Contains(global.Proxy.Image, "/") {
		return global.Proxy.Image
	}
	return fmt.Sprintf("%s/%s:%v", global.Hub, global.Proxy.Image, global.Tag)
}
