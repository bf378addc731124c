package health

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/problem"
)

// sidecarGrace lets a sidecar that has been told to quit do so.
const sidecarGrace = 45 * time.Second

func (c *checker) job(j *batchv1.Job) Status {
	pods := c.podsOf(j)
	for _, condition := range j.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
			return ready("complete")
		case batchv1.JobFailed, batchv1.JobFailureTarget:
			return failedJob(condition.Message, pods)
		}
	}

	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	status := c.judgePods(waiting("running"), pods)
	switch {
	case len(pods) == 0:
		status.Trouble = c.failedCreate(j)
	case status.Trouble == nil:
		status.Trouble = heldBySidecar(j, pods)
	case status.Trouble.Logs != nil:
		status.Trouble.Hopeless = false // a Job has its own count of tries, so a crash is not final until it says so
	}
	return status
}

func failedJob(message string, pods []*corev1.Pod) Status {
	trouble := Trouble{Hopeless: true, Problem: problem.Problem{Cause: "failed: " + message, Next: "fix what its log says, then apply again"}}
	for _, pod := range pods {
		trouble.Logs = cmp.Or(failedContainer(pod), trouble.Logs)
	}
	return troubled("failed", trouble)
}

// vanishedJob judges a Job that is not there. Its TTL may have cleared it away the moment it ended, but its events stay.
func (c *checker) vanishedJob(subject Subject) Status {
	if subject.UID == "" {
		return ready("cleared away")
	}

	job := &metav1.ObjectMeta{Namespace: subject.Namespace, UID: subject.UID}
	end := c.lastEvent(job, "Completed", batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded,
		batchv1.JobReasonPodFailurePolicy, batchv1.JobReasonFailedIndexes, batchv1.JobReasonMaxFailedIndexesExceeded)
	switch {
	case end == nil:
		c.behind = true // it may just as well be new
		return Status{}
	case end.Reason == "Completed":
		return ready("complete")
	}
	status := failedJob(end.Message, nil)
	status.Trouble.Next = "raise its ttlSecondsAfterFinished so that its log stays, then apply again"
	return status
}

// heldBySidecar finds a pod that has done the Job's work, and is kept running by a container that admission added.
func heldBySidecar(j *batchv1.Job, pods []*corev1.Pod) *Trouble {
	for _, pod := range pods {
		done, sidecar := true, ""
		for _, status := range pod.Status.ContainerStatuses {
			isOwn := slices.ContainsFunc(j.Spec.Template.Spec.Containers, func(own corev1.Container) bool { return own.Name == status.Name })
			if isOwn {
				done = done && status.State.Terminated != nil
			} else if status.State.Running != nil {
				sidecar = status.Name
			}
		}
		if done && sidecar != "" {
			return &Trouble{Hopeless: true, Grace: sidecarGrace, Problem: problem.Problem{
				Cause: "has done its work, but the injected container " + sidecar + " keeps it from finishing",
				Next:  "turn injection off in the Job's pod template, or have the proxy run as a native sidecar",
			}}
		}
	}
	return nil
}
