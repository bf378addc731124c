package nodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"meshup/engine/sandbox/internal/cluster"
)

// SetDown cuts a node's kubelet off, or brings it back. It marks and taints the Node as the node lifecycle controller would.
func (k *Kubelet) SetDown(ctx context.Context, name string, down bool) error {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastTransitionTime: metav1.Now()}
	var taints []corev1.Taint
	if down {
		ready.Status = corev1.ConditionUnknown
		ready.Reason = "NodeStatusUnknown"
		ready.Message = "Kubelet stopped posting node status."
		taints = []corev1.Taint{
			{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule},
			{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Now())},
		}
	}

	nodes := k.cluster.Client.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = taints
		if node, err = nodes.Update(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
		node.Status.Conditions = []corev1.NodeCondition{ready}
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return err
	}

	k.mu.Lock()
	k.down[name] = down
	k.mu.Unlock()
	k.enqueueAll(k.cluster.Pods.List())
	return nil
}

func (k *Kubelet) isDown(node string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.down[node]
}

// markUnready is all that happens to a pod on a node that is down. Its containers' statuses stay, and a deletion never ends.
func (k *Kubelet) markUnready(ctx context.Context, pod *corev1.Pod) error {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	if !slices.ContainsFunc(pod.Status.Conditions, isReady) {
		return nil
	}
	pod = pod.DeepCopy()
	setCondition(&pod.Status, corev1.PodReady, false, "", "")
	_, err := k.cluster.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return cluster.IgnoreNotFound(err)
}

// AddVirtual registers a node as Fargate does: ready, tainted, and with no room for another pod.
func AddVirtual(ctx context.Context, c *cluster.Cluster, name string) error {
	const computeType, fargate = "eks.amazonaws.com/compute-type", "fargate"
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}

	machine := Machines{CPU: resource.MustParse("250m"), Memory: resource.MustParse("512Mi")}
	machine.Labels = map[string]string{computeType: fargate, corev1.LabelHostname: name}
	node := machine.node(Max-1, version.GitVersion)
	node.Name = name
	node.Spec = corev1.NodeSpec{Taints: []corev1.Taint{{Key: computeType, Value: fargate, Effect: corev1.TaintEffectNoSchedule}}}
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("0")
	_, err = c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

// Evict ends a pod as a kubelet that is short of memory does. The object stays, and its controller makes another.
func Evict(ctx context.Context, c *cluster.Cluster, namespace, name string, restarts int32) error {
	pods := c.Client.CoreV1().Pods(namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}

		status := &pod.Status
		status.Phase = corev1.PodFailed
		status.Reason = "Evicted"
		status.Message = "The node was low on resource: memory."
		setCondition(status, corev1.PodReady, false, "PodFailed", "")
		setCondition(status, corev1.ContainersReady, false, "PodFailed", "")
		for i := range status.ContainerStatuses {
			container := &status.ContainerStatuses[i]
			container.Ready, container.Started, container.RestartCount = false, new(false), restarts
			container.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "ContainerStatusUnknown"}}
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"})
		return err
	})
}
