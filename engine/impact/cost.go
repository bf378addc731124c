// Package impact says what a plan means for a cluster: what its pods request, and what it opens up or replaces.
package impact

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	resourcehelper "k8s.io/component-helpers/resource"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// Cost is a number of pods, and what they request.
type Cost struct{ Pods, MilliCPU, MemoryBytes int64 }

// Plus adds another cost, a number of times. That may be negative.
func (c Cost) Plus(other Cost, times int64) Cost {
	return Cost{c.Pods + other.Pods*times, c.MilliCPU + other.MilliCPU*times, c.MemoryBytes + other.MemoryBytes*times}
}

// CPU writes the cores, as in "1.9".
func (c Cost) CPU() string { return fmt.Sprintf("%g", float64(c.MilliCPU/10)/100) }

// Memory writes the bytes, as in "5.2 GiB".
func (c Cost) Memory() string {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	if max(c.MemoryBytes, -c.MemoryBytes) < gibibyte {
		return fmt.Sprintf("%d MiB", c.MemoryBytes/mebibyte)
	}
	return strings.Replace(fmt.Sprintf("%.1f GiB", float64(c.MemoryBytes)/gibibyte), ".0", "", 1)
}

// Requests writes both, as in "1.9 CPU, 5.2 GiB".
func (c Cost) Requests() string { return c.CPU() + " CPU, " + c.Memory() }

// CostOf sums the workloads among some objects. It cannot know the pods that an operator will make.
func CostOf(objects []object.Object, nodes int) (total Cost) {
	for _, o := range objects {
		total = total.Plus(onePod(o), replicas(o, objects, nodes))
	}
	return total
}

// onePod is zero for anything but a workload that keeps running.
func onePod(o object.Object) Cost {
	if o == nil || o.GetAPIVersion() != "apps/v1" {
		return Cost{}
	}
	template, err := object.As[corev1.PodTemplateSpec](&unstructured.Unstructured{Object: object.PodTemplate(o)})
	if err != nil {
		return Cost{} // the plan reports it
	}
	return costOfPod(&corev1.Pod{Spec: template.Spec})
}

func costOfPod(pod *corev1.Pod) Cost {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return Cost{Pods: 1, MilliCPU: requests.Cpu().MilliValue(), MemoryBytes: requests.Memory().Value()}
}

// replicas is what a workload starts with: its own number, else the minimum of its autoscaler among the others.
func replicas(workload object.Object, others []object.Object, nodes int) int64 {
	if workload.GetKind() == "DaemonSet" {
		return int64(max(nodes, 1))
	}
	if count, set, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas"); set {
		return count
	}
	for _, o := range others {
		if o.GetKind() == "HorizontalPodAutoscaler" && object.Text(o.Object, "spec", "scaleTargetRef", "name") == workload.GetName() {
			least, _, _ := unstructured.NestedInt64(o.Object, "spec", "minReplicas")
			return max(least, 1)
		}
	}
	return 1
}

// Free is what the nodes can hold, less what their pods request. It reads every pod, a page at a time.
func Free(ctx context.Context, cluster *kube.Cluster, nodes []corev1.Node) (free Cost, err error) {
	open := map[string]bool{}
	for _, node := range nodes {
		room := node.Status.Allocatable
		if !node.Spec.Unschedulable {
			open[node.Name] = true
			free = free.Plus(Cost{room.Pods().Value(), room.Cpu().MilliValue(), room.Memory().Value()}, 1)
		}
	}

	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return cluster.Typed.CoreV1().Pods("").List(ctx, options)
	})
	pods.PageBufferSize = 1
	err = pods.EachListItem(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}, func(item runtime.Object) error {
		if pod := item.(*corev1.Pod); open[pod.Spec.NodeName] {
			free = free.Plus(costOfPod(pod), -1)
		}
		return nil
	})
	if err != nil {
		return Cost{}, kube.Explain("list", "pods", err)
	}
	return free, nil
}
