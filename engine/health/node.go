package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// outOfService says why a node cannot run a DaemonSet's pod. It is "" if it can, or if that is not known.
func (c *checker) outOfService(name string) string {
	node := c.node(name)
	switch {
	case node == nil:
		return ""
	case kube.VirtualNode(node):
		return "is virtual"
	}
	return whyDown(node)
}

func (c *checker) node(name string) *corev1.Node {
	node, _ := c.get(object.Ref{APIVersion: "v1", Kind: "Node", Name: name}).(*corev1.Node)
	return node
}

func whyDown(node *corev1.Node) string {
	for _, condition := range node.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionUnknown:
			return "is unreachable"
		case condition.Status == corev1.ConditionFalse:
			return "is not ready"
		}
	}
	return ""
}

// nodeFor names a pod's node, or the one that its DaemonSet made it for.
func nodeFor(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil {
		return pod.Spec.NodeName
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return ""
	}
	for _, term := range required.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

// stranded finds that a pod's node is down. It reads nodes only for a pod that looks so: the
// control plane has marked it unready, while its kubelet's last word is that all is well.
func (c *checker) stranded(pod *corev1.Pod) *Trouble {
	containersReady := !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return !s.Ready })
	if PodReady(pod) || pod.Status.Phase != corev1.PodRunning || !containersReady {
		return nil
	}
	node := c.node(pod.Spec.NodeName)
	if node == nil || whyDown(node) == "" {
		return nil
	}
	return &Trouble{Problem: problem.Problem{
		Object: podName(pod), Cause: "its node " + node.Name + " " + whyDown(node),
		Next: "bring the node back, or delete the Node so that its pods are made elsewhere",
	}}
}

func (c *checker) strandedAmong(pods []*corev1.Pod) *Trouble {
	for _, pod := range pods {
		if trouble := c.stranded(pod); trouble != nil {
			return trouble
		}
	}
	return nil
}
