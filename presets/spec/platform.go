package spec

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/values"
)

// CNIFolders says where a node keeps its CNI plugins and their config.
type CNIFolders struct{ Bin, Config string }

// CNIFolders returns the platform's folders. It is zero where they are the usual ones.
func (s Stack) CNIFolders() CNIFolders {
	const k3sConfig = "/var/lib/rancher/k3s/agent/etc/cni/net.d"
	return map[string]CNIFolders{
		"gke":       {"/home/kubernetes/bin", "/etc/cni/net.d"},
		"k3s":       {"/var/lib/rancher/k3s/data/cni", k3sConfig},
		"k3d":       {"/bin", k3sConfig},
		"microk8s":  {"/var/snap/microk8s/current/opt/cni/bin", "/var/snap/microk8s/current/args/cni-network"},
		"openshift": {"/var/lib/cni/bin", "/etc/kubernetes/cni/net.d"},
	}[s.Platform]
}

// Replicas is how many pods to run of something that should survive a node's loss.
func (e *Env) Replicas(wanted int) int {
	if len(e.Facts.Nodes) == 1 {
		return 1
	}
	return wanted
}

// OffVirtualNodes returns the node affinity that keeps a node agent off Fargate and virtual nodes, where its pods could never start.
// It is nil on other platforms, and where the user sets one of keys, the values that hold the chart's affinity.
func (e *Env) OffVirtualNodes(ctx context.Context, agent Placed, keys ...string) map[string]any {
	if e.Stack.Platform != "eks" && e.Stack.Platform != "aks" {
		return nil
	}
	chosen := e.Chosen(agent)
	if slices.ContainsFunc(keys, func(key string) bool { return chosen.Get(key) != nil }) {
		return nil
	}
	// An agent that runs without it is not restarted for this alone. It gets it with its next version.
	installed := e.Installed(ctx, agent.Namespace, agent.ReleaseName)
	if installed != nil && installed.Version() == agent.Version && values.Get(installed.Values(), keys[0]) == nil {
		return nil
	}

	return object.Plain(corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: "eks.amazonaws.com/compute-type", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"fargate"}},
			{Key: "type", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"virtual-kubelet"}},
		}}},
	}})
}

// PodSecurityLabel sets a namespace's Pod Security level.
const PodSecurityLabel = "pod-security.kubernetes.io/enforce"

// Privileged returns a namespace whose pods may use the host. It loosens only a
// namespace that meshup creates and nobody has given a level; elsewhere the checks say what is forbidden.
func (e *Env) Privileged(ctx context.Context, name string) component.Namespace {
	live := e.Get(ctx, object.Namespace(name))
	mayLoosen := name != "kube-system"
	if live != nil {
		level := object.Label(live, PodSecurityLabel)
		mayLoosen = object.Annotation(live, record.CreatedAnnotation) != "" && (level == "" || level == "privileged")
	}

	if !mayLoosen {
		return component.Namespace{Name: name}
	}
	return component.Namespace{Name: name, Labels: map[string]string{PodSecurityLabel: "privileged"}}
}
