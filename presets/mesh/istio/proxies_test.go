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

func proxyAt(tag string) []corev1.Container {
	return []corev1.Container{{Name: proxyContainer, Image: "registry:5000/istio/proxyv2:" + tag}}
}

func TestWantedFollowsIstiosPrecedence(t *testing.T) {
	for name, c := range map[string]struct {
		namespace, labels, annotations set
		hostNetwork, everywhere        bool
		in, want                       string
	}{
		"nothing asks":                {},
		"enabled is the default tag":  {namespace: set{injectionLabel: "enabled"}, want: "blue"},
		"enabled beats a revision":    {namespace: set{injectionLabel: "enabled", revLabel: "green"}, want: "blue"},
		"any other value is none":     {namespace: set{injectionLabel: "true", revLabel: "green"}, labels: set{injectLabel: "true"}},
		"a namespace's tag":           {namespace: set{revLabel: "prod-canary"}, want: "green"},
		"a pod cannot override it":    {namespace: set{revLabel: "blue"}, labels: set{revLabel: "green"}, want: "blue"},
		"a pod's own revision":        {labels: set{revLabel: "green"}, want: "green"},
		"a pod that opts in":          {labels: set{injectLabel: "true"}, want: "blue"},
		"an annotation cannot opt in": {annotations: set{injectLabel: "true"}},
		"an annotation can opt out":   {namespace: set{revLabel: "blue"}, annotations: set{injectLabel: "false"}},
		"the label beats the annotation": {
			namespace:   set{revLabel: "blue"},
			labels:      set{injectLabel: "true"},
			annotations: set{injectLabel: "false"},
			want:        "blue",
		},
		"host network":                      {namespace: set{revLabel: "blue"}, hostNetwork: true},
		"a system namespace":                {in: "kube-system", namespace: set{revLabel: "blue"}},
		"a name that is no tag or revision": {namespace: set{revLabel: "gone"}},
		"namespaces on by default":          {everywhere: true, want: "blue"},
		"ambient is no sidecar":             {namespace: set{dataplaneLabel: ambient}, want: "ambient"},
		"a pod that opts out of ambient":    {namespace: set{dataplaneLabel: ambient}, labels: set{dataplaneLabel: "none"}},
	} {
		p := twoRevisions()
		p.everywhere = c.everywhere
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.in, Labels: c.namespace}}
		pod := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: c.labels, Annotations: c.annotations}}
		pod.Spec.HostNetwork = c.hostNetwork
		assert.Equal(t, c.want, p.Wanted(namespace, pod).Name(), name)
	}
}

func TestWantedFollowsIstiodsOwnSettings(t *testing.T) {
	const (
		templates = "defaultTemplates: [sidecar]\ntemplates: {sidecar: '- name: istio-proxy', grpc-simple: '- name: init'}\n" +
			"aliases: {both: [grpc-simple, sidecar]}\n"
		batch = "[{matchLabels: {kind: batch}}]"
	)
	for name, c := range map[string]struct {
		config, values      string
		labels, annotations set
		containers          []corev1.Container
		want                string
	}{
		"the policy is off":           {config: "policy: disabled"},
		"but the pod asks":            {config: "policy: disabled", labels: set{injectLabel: "true"}, want: "green"},
		"or a selector does":          {config: "policy: disabled\nalwaysInjectSelector: " + batch, labels: set{"kind": "batch"}, want: "green"},
		"a selector says never":       {config: "neverInjectSelector: " + batch, labels: set{"kind": "batch"}},
		"an empty one selects no pod": {config: "neverInjectSelector: [{}]", want: "green"},
		"a policy that is misspelt":   {config: "policy: enable", labels: set{injectLabel: "true"}},
		"a template without a proxy":  {config: templates, annotations: set{templatesAnnotation: "grpc-simple"}},
		"an alias that has one":       {config: templates, annotations: set{templatesAnnotation: "both"}, want: "green"},
		"a tag for the whole mesh":    {values: `{"global": {"tag": "1.29.6"}}`, want: "green@1.29.6"},
		"an image for the whole mesh": {values: `{"global": {"tag": "1.30.3", "proxy": {"image": "my/proxy:1.28.1"}}}`, want: "green@1.28.1"},
		"a vendor's suffix":           {values: `{"global": {"tag": "1.30.3-fips"}}`, want: "green"},
		"an image by annotation":      {annotations: set{imageAnnotation: "my/proxy:1.29.6"}, want: "green@1.29.6"},
		"an image by container":       {containers: proxyAt("1.29.6"), want: "green@1.29.6"},
		"a gateway's image auto":      {containers: []corev1.Container{{Name: proxyContainer, Image: "auto"}}, want: "green"},
		"injected by hand": {
			labels: set{injectLabel: "false"}, annotations: set{statusAnnotation: `{"revision": "blue"}`}, containers: proxyAt("1.29.6"), want: "blue",
		},
	} {
		p := twoRevisions()
		p.injections = map[string]injection{"green": parseInjection(c.config, c.values)}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: set{revLabel: "green"}}}
		pod := &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: c.labels, Annotations: c.annotations}}
		pod.Spec.Containers = c.containers
		assert.Equal(t, c.want, p.Wanted(namespace, pod).Name(), name)
	}
}

func TestRunningReadsWhatWasInjected(t *testing.T) {
	injected := set{revLabel: "blue", statusAnnotation: "{}"}
	for name, c := range map[string]struct {
		annotations set
		spec        corev1.PodSpec
		want        string
	}{
		"the label is only a request": {},
		"a container":                 {injected, corev1.PodSpec{Containers: proxyAt("1.29.6")}, "blue"},
		"a native sidecar":            {injected, corev1.PodSpec{InitContainers: proxyAt("1.29.6-distroless")}, "blue"},
		"only the status says":        {set{statusAnnotation: `{"revision":"blue"}`}, corev1.PodSpec{Containers: proxyAt("1.29.6")}, "blue"},
		"upgraded in place":           {injected, corev1.PodSpec{Containers: proxyAt("1.29.2")}, "blue@1.29.2"},
		"never injected":              {nil, corev1.PodSpec{Containers: proxyAt("1.29.6")}, ""},
		"enrolled by the node agent":  {set{"ambient.istio.io/redirection": "enabled"}, corev1.PodSpec{}, "ambient"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: set{revLabel: "green"}, Annotations: c.annotations}, Spec: c.spec}
		assert.Equal(t, c.want, twoRevisions().Running(pod).Name(), name)
	}
}
