package spec

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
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

// PodSecurityLabel sets a namespace's Pod Security level.
const PodSecurityLabel = "pod-security.kubernetes.io/enforce"

// Privileged returns a namespace whose pods may use the host. It loosens only a
// namespace that meshup creates and nobody has given a level; elsewhere the checks say what is forbidden.
func (e *Env) Privileged(ctx context.Context, name string) component.Namespace {
	if live := e.Get(ctx, object.Namespace(name)); live != nil || name == "kube-system" {
		if live == nil || object.Annotation(live, record.CreatedAnnotation) == "" || !slices.Contains([]string{"", "privileged"}, object.Label(live, PodSecurityLabel)) {
			return component.Namespace{Name: name}
		}
	}
	return component.Namespace{Name: name, Labels: map[string]string{PodSecurityLabel: "privileged"}}
}
