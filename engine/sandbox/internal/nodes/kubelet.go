package nodes

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/fault"
)

// A start shorter than this is not reported as ContainerCreating, which saves a write per pod.
const visibleDelay = 200 * time.Millisecond

// Work does what a run-to-completion pod's program would have done to the cluster.
// While it returns an error the pod keeps running, and it is called again.
type Work func(context.Context, *corev1.Pod) error

// Kubelet runs the pods of every node.
type Kubelet struct {
	cluster    *cluster.Cluster
	queue      cluster.Queue
	startDelay time.Duration
	work       Work
	nodeIndex  map[string]int

	mu     sync.Mutex
	pods   map[cache.ObjectName]*podState
	serial int
	// down holds the nodes whose kubelet is cut off.
	down map[string]bool
}

// podState is what a kubelet knows of a pod beyond its API object.
type podState struct {
	uid        types.UID
	ip, hostIP string
	admitted   time.Time

	mu         sync.Mutex
	mounted    bool
	containers map[string]*container
	events     map[string]*corev1.Event // those already sent
}

// NewKubelet registers a kubelet for the first count nodes.
func NewKubelet(c *cluster.Cluster, count int, startDelay time.Duration, work Work) *Kubelet {
	k := &Kubelet{
		cluster: c, startDelay: startDelay, work: work,
		nodeIndex: map[string]int{}, pods: map[cache.ObjectName]*podState{}, down: map[string]bool{},
	}
	for index := range count {
		k.nodeIndex[nodeName(index)] = index
	}
	k.queue = c.NewQueue(8, k.sync)
	c.Pods.OnChange(k.enqueue)

	pendingIn := c.Pods.Index("pending", func(pod *corev1.Pod) []string {
		if pod.Status.Phase == corev1.PodPending {
			return []string{pod.Namespace}
		}
		return nil
	})
	c.Secrets.OnChange(func(s *corev1.Secret) { k.enqueueAll(pendingIn(s.Namespace)) })
	c.ConfigMaps.OnChange(func(m *corev1.ConfigMap) { k.enqueueAll(pendingIn(m.Namespace)) })
	c.Faults.OnChange(func(fault.Fault) { k.enqueueAll(c.Pods.List()) })
	return k
}

func (k *Kubelet) enqueue(pod *corev1.Pod) {
	if _, ours := k.nodeIndex[pod.Spec.NodeName]; ours {
		k.queue.Add(cache.MetaObjectToName(pod))
	}
}

func (k *Kubelet) enqueueAll(pods []*corev1.Pod) {
	for _, pod := range pods {
		k.enqueue(pod)
	}
}

func (k *Kubelet) sync(ctx context.Context, name cache.ObjectName) error {
	pod, exists := k.cluster.Pods.Get(name.Namespace, name.Name)
	if !exists {
		k.forget(name)
		return nil
	}
	if _, ours := k.nodeIndex[pod.Spec.NodeName]; !ours {
		return nil // an unscheduled successor of the same name
	}
	if k.isDown(pod.Spec.NodeName) {
		return k.markUnready(ctx, pod)
	}

	client := k.cluster.Client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
			return nil // only finalizers hold it now
		}
		options := metav1.NewDeleteOptions(0)
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		return cluster.IgnoreNotFound(client.Delete(ctx, pod.Name, *options))
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}

	state := k.admit(name, pod)
	wait := time.Until(state.admitted.Add(k.startDelay))
	if wait > 0 {
		k.queue.AddAfter(name, wait)
		if k.startDelay < visibleDelay {
			return nil
		}
	}
	status := (&step{Kubelet: k, pod: pod, state: state}).advance(ctx, wait <= 0)
	if equality.Semantic.DeepEqual(status, pod.Status) {
		return nil
	}
	updated := *pod
	updated.Status = status
	_, err := client.UpdateStatus(ctx, &updated, metav1.UpdateOptions{FieldManager: "kubelet"})
	return cluster.IgnoreNotFound(err)
}

func (k *Kubelet) admit(name cache.ObjectName, pod *corev1.Pod) *podState {
	if state := k.state(name); state != nil && state.uid == pod.UID {
		return state
	}
	k.forget(name)
	k.mu.Lock()
	defer k.mu.Unlock()
	node := k.nodeIndex[pod.Spec.NodeName]
	state := &podState{
		uid: pod.UID, ip: podIP(node, k.serial), hostIP: nodeIP(node), admitted: time.Now(),
		containers: map[string]*container{}, events: map[string]*corev1.Event{},
	}
	k.serial++
	if pod.Spec.HostNetwork {
		state.ip = state.hostIP
	}

	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		state.containers[spec.Name] = &container{state: waiting(reasonCreating, "")}
	}
	k.pods[name] = state
	return state
}

func (k *Kubelet) state(name cache.ObjectName) *podState {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pods[name]
}

// forget drops a pod's state, and ends the streams that follow its logs.
func (k *Kubelet) forget(name cache.ObjectName) {
	k.mu.Lock()
	state := k.pods[name]
	delete(k.pods, name)
	k.mu.Unlock()
	if state == nil {
		return
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	for _, c := range state.containers {
		if c.log != nil {
			c.log.close()
		}
	}
}
