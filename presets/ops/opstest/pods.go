package opstest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"meshup/engine/kube"
	"meshup/engine/sandbox"
)

// admit passes a pod through admission as any other, without storing it: one that ran would hold up a retirement.
func admit(ctx context.Context, pods typedcorev1.PodsGetter, namespace string) (*corev1.Pod, error) {
	return pods.Pods(namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "loop-"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func injected(pod *corev1.Pod) bool { return len(pod.Spec.InitContainers)+len(pod.Spec.Containers) > 1 }

// AwaitInjection waits until new pods get a proxy. Admission works from caches, which follow a write by a moment.
func (u *User) AwaitInjection(namespaces ...string) {
	u.t.Helper()
	for _, namespace := range namespaces {
		Eventually(u.t, "injection in "+namespace, func() bool {
			pod, err := admit(u.t.Context(), u.Cluster.Typed.CoreV1(), namespace)
			return err == nil && injected(pod)
		})
	}
}

// AwaitDenial waits until new pods are refused with a text.
func (u *User) AwaitDenial(namespace, text string) {
	u.t.Helper()
	Eventually(u.t, text+" in "+namespace, func() bool {
		_, err := admit(u.t.Context(), u.Cluster.Typed.CoreV1(), namespace)
		return err != nil && strings.Contains(err.Error(), text)
	})
}

// KeepCreatingPods fails the test if any new pod is refused, comes without a
// proxy, or is injected twice. stop returns how many were admitted.
func (u *User) KeepCreatingPods(namespaces ...string) (stop func() int) {
	t := u.t
	u.AwaitInjection(namespaces...)
	var created atomic.Int64
	var all sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	pods := u.Cluster.Typed.CoreV1()
	for _, namespace := range namespaces {
		all.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
				pod, err := admit(context.WithoutCancel(ctx), pods, namespace)
				if !assert.NoError(t, err) || !assert.True(t, injected(pod), "a pod in %s missed injection", namespace) {
					return
				}
				// The API server reads a namespace's labels anew for each webhook, so a pod that is
				// being admitted at the instant of a relabelling may meet both injectors.
				assert.False(t, pod.Annotations[sandbox.InjectedTwice] != "" && !justRelabelled(pods, namespace), "a pod in %s was injected twice", namespace)
				created.Add(1)
			}
		})
	}

	stop = func() int {
		cancel()
		all.Wait()
		return int(created.Load())
	}
	t.Cleanup(func() { stop() })
	return stop
}

func justRelabelled(core typedcorev1.CoreV1Interface, name string) bool {
	namespace, err := core.Namespaces().Get(context.Background(), name, metav1.GetOptions{})
	return err == nil && slices.ContainsFunc(namespace.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == kube.FieldManager && time.Since(entry.Time.Time) < 3*time.Second
	})
}
