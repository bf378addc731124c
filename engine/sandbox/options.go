package sandbox

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"meshup/engine/problem"
	"meshup/engine/sandbox/internal/nodes"
)

// Options shape a sandbox. The zero value gives three roomy nodes, and pods that start at once.
type Options struct {
	// Nodes is how many nodes there are; 3 by default. Each holds 5,000 pods.
	Nodes int
	// NodeCPU and NodeMemory are each node's capacity, as Kubernetes quantities; "1000" and "4Ti" by default.
	NodeCPU, NodeMemory string
	// NodeLabels are added to every node.
	NodeLabels map[string]string
	// PodStartDelay is how long a scheduled pod takes to start.
	PodStartDelay time.Duration
	// Latency is added to every request made with the sandbox's kubeconfig.
	Latency time.Duration
	// NoDefaultStorageClass leaves the cluster without a StorageClass, so that claims stay pending.
	NoDefaultStorageClass bool
}

// machines applies the defaults, and reports every bad option at once.
func (o Options) machines() (nodes.Machines, error) {
	var problems problem.List
	reject := func(cause, next string) {
		problems = append(problems, problem.Problem{Object: "sandbox", Cause: cause, Next: next})
	}
	quantity := func(name, text string) resource.Quantity {
		parsed, err := resource.ParseQuantity(text)
		if err != nil || parsed.Sign() <= 0 {
			reject(fmt.Sprintf("%s %q is not a positive quantity", name, text), "write it as Kubernetes does, such as 4, 500m or 16Gi")
		}
		return parsed
	}
	machines := nodes.Machines{
		Count:  cmp.Or(o.Nodes, 3),
		CPU:    quantity("node CPU", cmp.Or(o.NodeCPU, "1000")),
		Memory: quantity("node memory", cmp.Or(o.NodeMemory, "4Ti")),
		Labels: o.NodeLabels,
	}
	if machines.Count < 1 || machines.Count > nodes.Max {
		reject(fmt.Sprintf("cannot have %d nodes", o.Nodes), fmt.Sprintf("ask for 1 to %d", nodes.Max))
	}
	if o.PodStartDelay < 0 || o.Latency < 0 {
		reject("the pod start delay and the latency cannot be negative", "use zero for no delay")
	}
	return machines, problems.Err()
}
