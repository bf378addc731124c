package linkerd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/addontest/fakecluster"
	"meshup/presets/spec"
)

// offer checks a block against what a cluster is like.
func offer(t *testing.T, block string, facts kube.Facts) (*Settings, *spec.Env) {
	t.Helper()
	doc, err := yamldoc.Parse("meshup.yaml", []byte("linkerd:\n  "+block+"\n"))
	require.NoError(t, err)
	env := &spec.Env{
		World:      spec.World{Facts: facts, Inventory: &record.Inventory{}},
		Offers:     &spec.Offers{},
		Doc:        doc,
		Key:        spec.Linkerd,
		Remembered: map[string]string{},
	}
	s := read(doc)
	s.Offer(t.Context(), env)
	return s, env
}

func nodes(ranges ...string) (facts kube.Facts) {
	for _, r := range ranges {
		facts.Nodes = append(facts.Nodes, corev1.Node{Spec: corev1.NodeSpec{PodCIDRs: []string{r}}})
	}
	return facts
}

func TestWhatAClusterCannotRunIsRefused(t *testing.T) {
	two := nodes("10.0.0.0/24", "10.0.1.0/24")
	_, env := offer(t, "ha: true", two)
	assert.ErrorContains(t, env.Problems.Err(), "meshup.yaml:2:")
	assert.ErrorContains(t, env.Problems.Err(), "needs 3 nodes, one for each replica, and the cluster has 2 nodes")

	two.Autoscaled = true
	_, env = offer(t, "ha: true", two)
	assert.NoError(t, env.Problems.Err())

	_, env = offer(t, "cni: {}", kube.Facts{Autopilot: true})
	assert.ErrorContains(t, env.Problems.Err(), "Autopilot")
}

func TestClusterNetworksCoverTheCluster(t *testing.T) {
	networks := func(block string, facts kube.Facts, recalled map[string]string) (string, *spec.Env) {
		s, env := offer(t, block, facts)
		env.Inventory.Remembered = recalled
		return s.clusterNetworks(t.Context(), env, env.Chosen(s.plane)), env
	}
	const private = "10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16,fd00::/8"
	value, _ := networks("ha: false", nodes("10.4.0.0/24"), nil)
	assert.Empty(t, value)

	value, env := networks("ha: false", nodes("240.1.0.0/24", "240.1.7.0/24", "2001:db8:1:2::/64"), nil)
	assert.Equal(t, private+",240.1.0.0/16,2001:db8:1::/48", value)
	later, _ := networks("ha: false", nodes("10.4.0.0/24"), env.Remembered)
	assert.Equal(t, value, later, "a node that leaves changes nothing")

	_, env = networks("clusterNetworks: [10.0.0.0/16]", nodes("10.4.0.0/24"), nil)
	assert.ErrorContains(t, env.Problems.Err(), "leaves out 10.4.0.0/16")
}

func TestCNIPathsFollowThePlatform(t *testing.T) {
	for platform, want := range map[string]any{
		"":         nil,
		"minikube": nil,
		"k3s":      "/var/lib/rancher/k3s/agent/etc/cni/net.d",
		"microk8s": "/var/snap/microk8s/current/args/cni-network",
	} {
		s, env := offer(t, "cni: {}", kube.Facts{})
		env.Stack.Platform = platform
		assert.Equal(t, want, s.cni(t.Context(), env).Release.Values[0].Values["destCNINetDir"], platform)
	}
}

func TestWhichProxyAPodShouldRun(t *testing.T) {
	p := &proxies{version: "edge-26.6.3"}
	meta := func(key, value string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: map[string]string{key: value}}
	}
	on, shieldedOn := meta(injectAnnotation, "enabled"), meta(injectAnnotation, "enabled")
	shieldedOn.Labels = map[string]string{webhooksLabel: "disabled"}
	for name, c := range map[string]struct {
		namespace, pod metav1.ObjectMeta
		host           bool
		want           string
	}{
		"by its namespace":    {namespace: on, want: "edge-26.6.3"},
		"by itself":           {pod: meta(injectAnnotation, "ingress"), want: "edge-26.6.3"},
		"pinned":              {namespace: on, pod: meta(pinAnnotation, "edge-25.9.4"), want: "edge-25.9.4"},
		"opted out":           {namespace: on, pod: meta(injectAnnotation, "disabled")},
		"on the host network": {namespace: on, host: true},
		"never asked about":   {namespace: shieldedOn},
		"unmarked":            {},
	} {
		pod := &corev1.PodTemplateSpec{ObjectMeta: c.pod, Spec: corev1.PodSpec{HostNetwork: c.host}}
		assert.Equal(t, c.want, p.Wanted(&corev1.Namespace{ObjectMeta: c.namespace}, pod).Name(), name)
	}
}

func TestTheStepsToHelmFitWhatInstalledIt(t *testing.T) {
	refusal := func(tag, createdBy string) problem.Problem {
		identity := object.New(object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "mesh", Name: identityName}, nil)
		object.SetLabel(identity, versionLabel, tag)
		object.Annotate(identity, "linkerd.io/created-by", createdBy+" "+tag)
		return withoutHelm(identity).Problem("identity", nil)
	}
	const flags = " --repo https://helm.linkerd.io/edge --version 2026.6.3 -n mesh --take-ownership"
	assert.Equal(t, []string{
		"1. helm install linkerd-crds linkerd-crds" + flags,
		"2. kubectl -n mesh get secret linkerd-config-overrides -o jsonpath='{.data.linkerd-config-overrides}' | base64 -d | " +
			"helm install linkerd-control-plane linkerd-control-plane" + flags + " -f -",
	}, refusal("edge-26.6.3", "linkerd/cli").Evidence)
	assert.NotContains(t, refusal("edge-26.6.3", "linkerd/helm").Evidence[1], "linkerd-config-overrides", "only the linkerd command writes that Secret")
	assert.Contains(t, refusal("edge-25.4.4", "linkerd/cli").Evidence[0], "enableHttpRoutes=false", "the cluster's Gateway API stays")
	for _, tag := range []string{"stable-2.14.10", "edge-23.12.4", ""} {
		assert.Empty(t, refusal(tag, "linkerd/cli").Evidence, tag)
		assert.Contains(t, refusal(tag, "linkerd/cli").Next, "2024.2.4 or later", tag)
	}
}

func TestANamespaceThatCannotHaveProxiesIsRefused(t *testing.T) {
	for _, c := range []struct{ label, value, more, cause string }{
		{spec.PodSecurityLabel, "baseline", "", "would refuse every new pod"},
		{spec.PodSecurityLabel, "restricted", ", cni: {}", ""},
		{spec.PodSecurityLabel, "restricted", ", values: {cniEnabled: true}", ""},
		{spec.PodSecurityLabel, "privileged", "", ""},
		{webhooksLabel, "disabled", "", "keeps it out of the mesh"},
	} {
		s, env := offer(t, "{inject: [shop]"+c.more+"}", kube.Facts{})
		shop := object.New(object.Namespace("shop"), nil)
		object.SetLabel(shop, c.label, c.value)
		env.Cluster = fakecluster.With(shop)
		if s.namespaces(t.Context(), env); c.cause == "" {
			assert.NoError(t, env.Problems.Err(), c)
		} else {
			assert.ErrorContains(t, env.Problems.Err(), c.cause, c)
		}
	}
}

func TestARefusedNamespaceIsNamedByItsPlaceInTheFile(t *testing.T) {
	s, env := offer(t, "{inject: [web, web, shop, shop]}", kube.Facts{})
	shop := object.New(object.Namespace("shop"), nil)
	object.SetLabel(shop, webhooksLabel, "disabled")
	env.Cluster = fakecluster.With(shop)

	built := s.namespaces(t.Context(), env)
	require.Len(t, env.Problems, 1)
	assert.Equal(t, "linkerd.inject[2]", env.Problems[0].Object)
	assert.Len(t, built[0].Namespaces, 2)
}
