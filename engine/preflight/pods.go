package preflight

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
)

// These checks predict what the cluster will do, and a cluster may have a way that they do not see.
const (
	checkPodSecurity  problem.Check = "pod-security"
	checkNodeCapacity problem.Check = "node-capacity"
	checkStorageClass problem.Check = "storage-class"
)

func named(check problem.Check, problems problem.List) problem.List {
	for i := range problems {
		problems[i].Check = check
	}
	return problems
}

func (c *checker) podSecurity() (problems problem.List) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	utilruntime.Must(err) // the library's own checks are valid
	for _, w := range c.workloads {
		level, err := psa.ParseLevel(c.namespaces[w.GetNamespace()][psa.EnforceLevelLabel])
		if err != nil {
			continue
		}
		version, _ := psa.ParseVersion(c.namespaces[w.GetNamespace()][psa.EnforceVersionLabel]) // latest when unset
		result := policy.AggregateCheckResults(evaluator.EvaluatePod(psa.LevelVersion{Level: level, Version: version}, &w.pod.ObjectMeta, &w.pod.Spec))
		if !result.Allowed {
			problems = append(problems, w.refuse(
				fmt.Sprintf("Pod Security level %q on its namespace forbids its pods: %s", level, result.ForbiddenReason()),
				fmt.Sprintf("change the label %s on namespace %s, choose another namespace, or set the pods' securityContext",
					psa.EnforceLevelLabel, w.GetNamespace())))
		}
	}
	return named(checkPodSecurity, problems)
}

func (c *checker) whyNoCapacity() string {
	switch {
	case c.facts.Autopilot:
		return "Autopilot makes nodes to fit"
	case len(c.facts.Nodes) == 0:
		return "no node could be listed"
	}
	return ""
}

// capacity finds pods that no node could ever take. Where nodes can be added, it only warns.
func (c *checker) capacity() (problems problem.List) {
	for _, w := range c.workloads {
		if w.GetKind() == "DaemonSet" {
			continue
		}
		if p, misfit := c.fit(w); misfit {
			p.Warning = c.facts.Autoscaled
			problems = append(problems, p)
		}
	}
	return named(checkNodeCapacity, problems)
}

func (c *checker) fit(w workload) (problem.Problem, bool) {
	pod := &corev1.Pod{Spec: w.pod.Spec}
	replicas, set, _ := unstructured.NestedInt64(w.Object.Object, "spec", "replicas")
	if set && replicas == 0 {
		return problem.Problem{}, false
	}
	nodes := slices.DeleteFunc(slices.Clone(c.facts.Nodes), func(node corev1.Node) bool {
		matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&node)
		_, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, lasting, false)
		return !matches || repelled
	})
	if len(nodes) == 0 {
		return w.refuse("no node matches its nodeSelector, affinity and tolerations", "label or add nodes, or change nodeSelector and tolerations"), true
	}

	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		var largest resource.Quantity
		for _, node := range nodes {
			if room := node.Status.Allocatable[name]; room.Cmp(largest) > 0 {
				largest = room
			}
		}
		if request := requests[name]; request.Cmp(largest) > 0 {
			return w.refuse(fmt.Sprintf("requests %s of %s, and the largest node it can run on has %s", request.String(), name, largest.String()),
				"lower its resources.requests under values, or add a larger node"), true
		}
	}

	if spreadsByHost(w.pod) && int(replicas) > len(nodes) {
		return w.refuse(fmt.Sprintf("needs %d nodes, one for each replica, and can run on %s", replicas, text.Count(len(nodes), "node")),
			"add nodes, or turn off high availability"), true
	}
	return problem.Problem{}, false
}

// lasting leaves out the taints that Kubernetes puts on a node for a passing condition.
func lasting(taint *corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.")
}

func spreadsByHost(pod *corev1.PodTemplateSpec) bool {
	affinity := pod.Spec.Affinity
	return affinity != nil && affinity.PodAntiAffinity != nil &&
		slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(pod.Labels))
		})
}

func (c *checker) storage() (problems problem.List) {
	for _, w := range c.written {
		claims := object.Maps(w.Object.Object, "spec", "volumeClaimTemplates")
		if w.GetKind() == "PersistentVolumeClaim" {
			claims = append(claims, w.Object.Object)
		}
		if w.created && c.facts.NoDefaultStorage && slices.ContainsFunc(claims, func(claim map[string]any) bool {
			spec := object.Map(claim, "spec")
			return spec["storageClassName"] == nil && spec["volumeName"] == nil
		}) {
			problems = append(problems, w.refuse("claims a volume, and the cluster has no default StorageClass",
				"mark a StorageClass as the default, or name one in this component's settings"))
		}
	}
	return named(checkStorageClass, problems)
}
