package istio

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type set = map[string]string

func twoRevisions() *proxies {
	return &proxies{tags: set{"default": "blue", "prod-canary": "green"}, versions: set{"blue": "1.29.6", "green": "1.30.3"}}
}

func TestWantedFollowsIstiosPrecedence(t *testing.T) {
	for name, c := range map[string]struct {
		namespace, labels, annotations set
		hostNetwork, everywhere        bool
		in, want                       string
	}{
		"nothing asks":                      {},
		"enabled is the default tag":        {namespace: set{injectionLabel: "enabled"}, want: "blue"},
		"enabled beats a revision":          {namespace: set{injectionLabel: "enabled", revLabel: "green"}, want: "blue"},
		"any other value is none":           {namespace: set{injectionLabel: "true", revLabel: "green"}, labels: set{injectLabel: "true"}},
		"a namespace's tag":                 {namespace: set{revLabel: "prod-canary"}, want: "green"},
		"a pod cannot override it":          {namespace: set{revLabel: "blue"}, labels: set{revLabel: "green"}, want: "blue"},
		"a pod's own revision":              {labels: set{revLabel: "green"}, want: "green"},
		"a pod that opts in":                {labels: set{injectLabel: "true"}, want: "blue"},
		"an annotation cannot opt in":       {annotations: set{injectLabel: "true"}},
		"an annotation can opt out":         {namespace: set{revLabel: "blue"}, annotations: set{injectLabel: "false"}},
		"the label beats the annotation":    {namespace: set{revLabel: "blue"}, labels: set{injectLabel: "true"}, annotations: set{injectLabel: "false"}, want: "blue"},
		"host network":                      {namespace: set{revLabel: "blue"}, hostNetwork: true},
		"a system namespace":                {in: "kube-system", namespace: set{revLabel: "blue"}},
		"a name that is no tag or revision": {namespace: set{revLabel: "gone"}},
		"namespaces on by default":          {everywhere: true, want: "blue"},
		"ambient is no sidecar":             {namespace: set{dataplaneLabel: ambient}},
	} {
		p := twoRevisions()
		p.everywhere = c.everywhere
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.in, Labels: c.namespace}}
		assert.Equal(t, c.want, p.Wanted(namespace, &metav1.ObjectMeta{Labels: c.labels, Annotations: c.annotations}, c.hostNetwork), name)
	}
}

func TestRunningReadsWhatWasInjected(t *testing.T) {
	proxy := func(tag string) []corev1.Container {
		return []corev1.Container{{Name: proxyContainer, Image: "registry:5000/istio/proxyv2:" + tag}}
	}
	for name, c := range map[string]struct {
		annotations set
		spec        corev1.PodSpec
		want        string
	}{
		"the label is only a request": {},
		"a container":                 {set{revLabel: "blue", statusAnnotation: "{}"}, corev1.PodSpec{Containers: proxy("1.29.6")}, "blue"},
		"a native sidecar":            {set{revLabel: "blue", statusAnnotation: "{}"}, corev1.PodSpec{InitContainers: proxy("1.29.6-distroless")}, "blue"},
		"only the status says":        {set{statusAnnotation: `{"revision":"blue"}`}, corev1.PodSpec{Containers: proxy("1.29.6")}, "blue"},
		"upgraded in place":           {set{revLabel: "blue", statusAnnotation: "{}"}, corev1.PodSpec{Containers: proxy("1.29.2")}, "blue@1.29.2"},
		"never injected":              {nil, corev1.PodSpec{Containers: proxy("1.29.6")}, ""},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: set{revLabel: "green"}, Annotations: c.annotations}, Spec: c.spec}
		assert.Equal(t, c.want, twoRevisions().Running(pod), name)
	}
}
