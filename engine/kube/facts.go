package kube

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/object"
	"meshup/engine/versions"
)

// Facts is what a cluster is like, as far as installing on it goes. The zero
// value, with a Version, stands for an unknown cluster.
type Facts struct {
	Version string
	// Nodes is nil when the user may not list them.
	Nodes []corev1.Node
	// Platform is gke, eks, aks, openshift, k3s, k3d, minikube, microk8s, or "".
	Platform  string
	Autopilot bool
	// Autoscaled is true when nodes that do not exist yet may be added for a pod.
	Autoscaled bool
	// NoDefaultStorage is true only when the cluster is known to have no default StorageClass.
	NoDefaultStorage bool
}

// Minor is the Kubernetes version as people say it, such as 1.34.
func (f Facts) Minor() string { return versions.Minor(f.Version) }

// Facts reads the cluster. What the user may not read stays unknown.
func (c *Cluster) Facts(ctx context.Context) (Facts, error) {
	facts := Facts{Version: c.Version}
	var group errgroup.Group
	read := func(subject string, attempt func() error) {
		group.Go(func() error {
			if err := Retry(ctx, attempt); !apierrors.IsForbidden(err) {
				return Explain("list", subject, err)
			}
			return nil
		})
	}
	read("nodes", func() error {
		nodes, err := c.Typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err == nil {
			facts.Nodes = nodes.Items
		}
		return err
	})
	read("storage classes", func() error {
		classes, err := c.Typed.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		facts.NoDefaultStorage = true
		for _, class := range classes.Items {
			if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
				class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true" {
				facts.NoDefaultStorage = false
			}
		}
		return nil
	})
	group.Go(func() error {
		status, _ := c.Get(ctx, object.ConfigMap("kube-system", "cluster-autoscaler-status")) // unknown counts as absent
		facts.Autoscaled = status != nil
		return nil
	})
	if err := group.Wait(); err != nil {
		return facts, err
	}

	_, facts.Autopilot = c.Kinds.AnyVersion(schema.GroupVersionKind{Group: "auto.gke.io", Kind: "AllowlistedWorkload"})
	facts.Autopilot = facts.Autopilot || facts.anyNodeNamed("gk3-")
	_, karpenter := c.Kinds.AnyVersion(schema.GroupVersionKind{Group: "karpenter.sh", Kind: "NodePool"})
	facts.Autoscaled = facts.Autoscaled || facts.Autopilot || karpenter || slices.ContainsFunc(facts.Nodes, isFargate)
	_, openShift := c.Kinds.AnyVersion(schema.GroupVersionKind{Group: "security.openshift.io", Kind: "SecurityContextConstraints"})
	facts.Platform = facts.platform(openShift)
	return facts, nil
}

func (f Facts) platform(openShift bool) string {
	switch {
	case openShift:
		return "openshift"
	case f.Autopilot || strings.Contains(f.Version, "-gke") || f.anyNodeLabelled("cloud.google.com/gke-nodepool"):
		return "gke"
	case strings.Contains(f.Version, "-eks-") || f.anyNodeLabelled("eks.amazonaws.com/nodegroup"):
		return "eks"
	case f.anyNodeLabelled("kubernetes.azure.com/cluster"):
		return "aks"
	case strings.Contains(f.Version, "+k3s") && f.anyNodeNamed("k3d-"):
		return "k3d"
	case strings.Contains(f.Version, "+k3s"):
		return "k3s"
	case f.anyNodeLabelled("minikube.k8s.io/name"):
		return "minikube"
	case f.anyNodeLabelled("microk8s.io/cluster"):
		return "microk8s"
	}
	return ""
}

func (f Facts) anyNodeNamed(prefix string) bool {
	return slices.ContainsFunc(f.Nodes, func(n corev1.Node) bool { return strings.HasPrefix(n.Name, prefix) })
}

func (f Facts) anyNodeLabelled(key string) bool {
	return slices.ContainsFunc(f.Nodes, func(n corev1.Node) bool { return n.Labels[key] != "" })
}

// isFargate tells a node that EKS made for one pod, as it will for the next.
func isFargate(node corev1.Node) bool {
	return node.Labels["eks.amazonaws.com/compute-type"] == "fargate"
}

// VirtualNode reports whether a node stands for a cloud's container service, which runs no DaemonSet.
func VirtualNode(node *corev1.Node) bool {
	return isFargate(*node) || node.Labels["type"] == "virtual-kubelet"
}
