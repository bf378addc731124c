// Package nodes simulates the machines under a cluster: kubelets, container logs,
// load balancers and volumes. No container ever runs.
package nodes

import (
	"context"
	"fmt"
	"maps"
	"runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox/internal/cluster"
)

const (
	// Max is the most nodes that the address plan has room for.
	Max = 128
	// KubeletPort is the port on which the API server asks a node for logs.
	KubeletPort = 10250

	podsPerNode = 5000
)

// Machines describes the nodes, which are all alike.
type Machines struct {
	Count       int
	CPU, Memory resource.Quantity
	Labels      map[string]string
}

func nodeName(index int) string { return fmt.Sprintf("sandbox-%d", index+1) }

func nodeIP(index int) string { return fmt.Sprintf("10.0.0.%d", index+10) }

func podIP(nodeIndex, serial int) string {
	serial %= 256 * 250
	return fmt.Sprintf("10.%d.%d.%d", 128+nodeIndex, serial/250, serial%250+2)
}

// Register creates the Node objects, Ready and spread over three zones.
func Register(ctx context.Context, c *cluster.Cluster, machines Machines) error {
	version, err := c.Client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	for index := range machines.Count {
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, machines.node(index, version.GitVersion), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating node %s: %w", nodeName(index), err)
		}
	}
	return nil
}

func (m Machines) node(index int, version string) *corev1.Node {
	name, now := nodeName(index), metav1.Now()
	labels := map[string]string{
		corev1.LabelHostname:       name,
		corev1.LabelOSStable:       "linux",
		corev1.LabelArchStable:     runtime.GOARCH,
		corev1.LabelTopologyRegion: "sandbox",
		corev1.LabelTopologyZone:   fmt.Sprintf("sandbox-%c", 'a'+index%3),
	}
	maps.Copy(labels, m.Labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              m.CPU,
		corev1.ResourceMemory:           m.Memory,
		corev1.ResourceEphemeralStorage: resource.MustParse("100Ti"),
		corev1.ResourcePods:             *resource.NewQuantity(podsPerNode, resource.DecimalSI),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{PodCIDR: fmt.Sprintf("10.%d.0.0/16", 128+index)},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				Message: "this node is simulated", LastHeartbeatTime: now, LastTransitionTime: now,
			}},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: nodeIP(index)},
				{Type: corev1.NodeHostName, Address: name},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: KubeletPort}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: version, OperatingSystem: "linux", Architecture: runtime.GOARCH,
				OSImage: "meshup sandbox", ContainerRuntimeVersion: "simulated://1",
			},
		},
	}
}
