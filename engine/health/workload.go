package health

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"meshup/engine/problem"
	"meshup/engine/watch"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

func list[T runtime.Object](c *checker, kind schema.GroupVersionKind, namespace string) []T {
	items, synced := watch.List[T](c.hub, kind, namespace)
	c.behind = c.behind || !synced
	return items
}

func ownedBy(o metav1.Object, owner types.UID) bool {
	controller := metav1.GetControllerOfNoCopy(o)
	return controller != nil && controller.UID == owner
}

// podsOf returns an owner's pods that are not on their way out, and that carry the given label if there is one.
func (c *checker) podsOf(owner metav1.Object, label, value string) []*corev1.Pod {
	return watch.ByName(slices.DeleteFunc(list[*corev1.Pod](c, watch.Pods, owner.GetNamespace()), func(pod *corev1.Pod) bool {
		return !ownedBy(pod, owner.GetUID()) || pod.DeletionTimestamp != nil || pod.Labels[label] != value
	}))
}

func (c *checker) deployment(d *appsv1.Deployment) Status {
	want, got := ptr.Deref(d.Spec.Replicas, 1), d.Status
	switch {
	case got.ObservedGeneration < d.Generation:
		return waiting("starting to roll")
	case d.Spec.Paused && got.AvailableReplicas >= want:
		return ready("paused, %d of %d ready", got.AvailableReplicas, want)
	case got.UpdatedReplicas == want && got.Replicas == want && got.AvailableReplicas >= want:
		return ready("%d of %d ready", want, want)
	}
	// Only the newest pods are judged: the old ones may be the very fault that this rollout mends.
	set := c.newestSet(d)
	if set == nil {
		return partlyReady(0, want)
	}
	status := c.judgePods(partlyReady(set.Status.AvailableReplicas, want), c.newestPods(d))
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue && status.Trouble == nil {
			status.Trouble = c.refusedPods(condition.Message)
		}
	}
	for _, condition := range got.Conditions {
		if condition.Reason == "ProgressDeadlineExceeded" && status.Trouble == nil {
			status.Trouble = &Trouble{Problem: problem.Problem{Cause: "its rollout has stalled at " + status.Message, Next: "look at its pods' logs and events"}}
		}
	}
	return status
}

func partlyReady(got, want int32) Status {
	status := waiting("%d of %d ready", min(got, want), want)
	status.ReadyPods, status.WantedPods = int(min(got, want)), int(want)
	return status
}

func (c *checker) newestSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	for _, set := range list[*appsv1.ReplicaSet](c, watch.ReplicaSets, d.Namespace) {
		if ownedBy(set, d.UID) && set.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation] {
			return set
		}
	}
	return nil
}

// NewestPods returns the pods that a workload made from its present template.
func NewestPods(hub *watch.Hub, workload runtime.Object) (pods []*corev1.Pod, synced bool) {
	c := &checker{hub: hub}
	pods = c.newestPods(workload)
	return pods, !c.behind
}

func (c *checker) newestPods(workload runtime.Object) []*corev1.Pod {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		if set := c.newestSet(w); set != nil {
			return c.podsOf(set, "", "")
		}
	case *appsv1.StatefulSet:
		return c.podsOf(w, appsv1.ControllerRevisionHashLabelKey, w.Status.UpdateRevision)
	case *appsv1.DaemonSet:
		return c.podsOf(w, "pod-template-generation", w.Annotations[appsv1.DeprecatedTemplateGeneration])
	}
	return nil
}

func (c *checker) statefulSet(s *appsv1.StatefulSet) Status {
	want, got := ptr.Deref(s.Spec.Replicas, 1), s.Status
	toUpdate := want
	if strategy := s.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		toUpdate = 0
	} else if strategy.RollingUpdate != nil {
		toUpdate -= ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	switch {
	case got.ObservedGeneration < s.Generation:
		return waiting("starting to roll")
	case got.UpdatedReplicas >= toUpdate && got.Replicas == want && got.ReadyReplicas >= want:
		return ready("%d of %d ready", want, want)
	}
	return c.rolling(s, c.newestPods(s), min(got.ReadyReplicas, got.UpdatedReplicas), want, got.Replicas < want)
}

func (c *checker) daemonSet(d *appsv1.DaemonSet) Status {
	want, got := d.Status.DesiredNumberScheduled, d.Status
	updated := got.UpdatedNumberScheduled >= want || d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	if got.ObservedGeneration >= d.Generation && updated && got.NumberAvailable >= want {
		return ready("%d of %d ready", want, want)
	}
	return c.rolling(d, c.newestPods(d), min(got.NumberAvailable, got.UpdatedNumberScheduled), want, got.CurrentNumberScheduled < max(want, 1))
}

func (c *checker) rolling(owner metav1.Object, pods []*corev1.Pod, readyPods, want int32, podsMissing bool) Status {
	status := c.judgePods(partlyReady(readyPods, want), pods)
	if status.Trouble == nil && podsMissing {
		status.Trouble = c.failedCreate(owner)
	}
	return status
}

func (c *checker) job(j *batchv1.Job) Status {
	pods := c.podsOf(j, "", "")
	for _, condition := range j.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
			return ready("complete")
		case batchv1.JobFailed, batchv1.JobFailureTarget:
			trouble := Trouble{Hopeless: true, Problem: problem.Problem{
				Cause: "failed: " + condition.Message, Next: "fix what its log says, then apply again",
			}}
			for _, pod := range pods {
				if failed := failedContainer(pod); failed != nil {
					trouble.Logs = failed
				}
			}
			return troubled("failed", trouble)
		}
	}
	status := c.judgePods(waiting("running"), pods)
	// A Job has its own count of tries, so a crash is not final until it says so.
	if status.Trouble != nil && status.Trouble.Logs != nil {
		status.Trouble.Hopeless = false
	} else if len(pods) == 0 {
		status.Trouble = c.failedCreate(j)
	}
	return status
}

func (c *checker) failedCreate(owner metav1.Object) *Trouble {
	if last := c.lastEvent(owner, "FailedCreate", "SuccessfulCreate"); last != nil && last.Reason == "FailedCreate" {
		return c.refusedPods(last.Message)
	}
	return nil
}

// refusedPods explains why the API server will not take a controller's pods.
func (c *checker) refusedPods(message string) *Trouble {
	t := &Trouble{Hopeless: true, Grace: 10 * time.Second, Problem: problem.Problem{Evidence: []string{message}}}
	because := func(cause, next string) { t.Cause, t.Next = "its pods cannot be created: "+cause, next }
	switch {
	case strings.Contains(message, "quota"):
		because("a ResourceQuota forbids them", "raise the namespace's quota, or set or lower the pods' requests and limits")
	case strings.Contains(message, "violates PodSecurity"):
		because("Pod Security forbids them", "change the namespace's label pod-security.kubernetes.io/enforce, or the pods' securityContext")
	case strings.Contains(message, "failed calling webhook"):
		unanswered := c.unanswered(message)
		because(unanswered.Object+" "+unanswered.Cause, unanswered.Next)
		t.Hopeless = false
	case strings.Contains(message, "denied the request"), strings.Contains(message, "denied request"):
		because(admitter(message)+" denies them", "meet that policy, or have it exempt this namespace")
	default:
		because("the API server refuses them", "correct what it names")
		t.Hopeless = false
	}
	return t
}

var admitterName = regexp.MustCompile(`(?i)(?:webhook|policy) ["'][^"']+["']`)

// admitter names the webhook or policy that a message of the API server is about.
func admitter(message string) string {
	return cmp.Or(admitterName.FindString(message), "an admission policy")
}

func (s Status) withAvailable(pods int32) Status {
	s.AvailablePods = int(pods)
	return s
}
