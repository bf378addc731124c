// Package health says whether an object is ready and, when it is not, why. It is
// the one diagnosis behind apply, restarts and the monitor.
package health

import (
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// Status is a subject's health.
type Status struct {
	Ref   object.Ref
	Ready bool
	// Unknown means that the watches have not caught up yet.
	Unknown bool
	// Message says how things stand, or what is awaited.
	Message string
	// ReadyPods of WantedPods are ready on a workload's present template, while it is not ready as a whole.
	// AvailablePods counts the old pods too.
	ReadyPods, WantedPods, AvailablePods int
	// Starting is true while one of its pods waits for a node or an image. Pulling is true while an image is on its way.
	Starting, Pulling bool
	// HeldBy counts the nodes that are out of service, when they keep a DaemonSet's rollout from the other nodes.
	HeldBy int
	// Owned are the workloads that were judged with a custom resource, each at the generation that was seen.
	Owned []Subject
	// Trouble is why it is not ready, when that is more than time. On a ready object it is a warning.
	Trouble *Trouble
}

// Missing is the message of an object that does not exist.
const Missing = "is missing"

// Trouble is a diagnosis.
type Trouble struct {
	problem.Problem
	// Hopeless trouble does not pass unaided, once it has lasted for Grace.
	Hopeless bool
	Grace    time.Duration
	// Early trouble is what a healthy pod may also meet while it starts.
	Early bool
	// Secondary trouble may only come of another pod's not having started yet.
	Secondary bool
	// Missing names the object whose absence is the trouble.
	Missing *object.Ref
	// Unserved names the Service whose lack of a ready pod is the trouble.
	Unserved *object.Ref
	// Logs names the container whose last lines are evidence.
	Logs *Container
}

// Container names a container, and which of its runs to read.
type Container struct {
	Namespace, Pod, Name string
	Previous             bool
}

// Check judges a subject. It never blocks.
func Check(reader Reader, subject Subject) Status {
	c := &checker{reader: reader}
	status := c.check(subject)
	if c.behind && !status.Ready {
		return Status{Ref: subject.Ref, Unknown: true, Message: "checking"}
	}
	return status
}

func (c *checker) check(subject Subject) Status {
	status := c.find(subject)
	status.Ref = subject.Ref
	if status.Trouble != nil && status.Trouble.Object == "" {
		status.Trouble.Object = subject.String()
	}
	return status
}

// find judges the subject once the reader has the copy that is meant.
func (c *checker) find(subject Subject) Status {
	live, synced := c.reader.Get(subject.Ref)
	meta, exists := live.(metav1.Object)
	wasWritten := subject.UID != ""
	isAsWritten := exists && meta.GetUID() == subject.UID && meta.GetGeneration() >= subject.Generation

	switch {
	case c.reader.Forbidden(subject.Ref):
		return troubled("cannot be watched", Trouble{Hopeless: true, Problem: problem.Problem{
			Cause: "you may not list and watch it, so its health is unknown",
			Next:  "ask for the rights to list and watch " + subject.Kind + " objects",
		}})
	case synced && !exists && subject.Kind == "Job":
		return c.vanishedJob(subject)
	case !synced, wasWritten && !isAsWritten:
		c.behind = true
		return Status{}
	case !exists:
		return Absent(subject.Ref)
	}
	return c.judge(subject, live)
}

func (c *checker) judge(subject Subject, live runtime.Object) Status {
	switch o := live.(type) {
	case *appsv1.Deployment:
		return c.deployment(o, subject.MayIdle).withAvailable(o.Status.AvailableReplicas)
	case *appsv1.StatefulSet:
		return c.statefulSet(o, subject.MayIdle).withAvailable(o.Status.ReadyReplicas)
	case *appsv1.DaemonSet:
		return c.daemonSet(o).withAvailable(o.Status.NumberAvailable)
	case *batchv1.Job:
		return c.job(o)
	case *corev1.Pod:
		return c.barePod(o)
	case *corev1.Service:
		return c.service(o)
	case *corev1.PersistentVolumeClaim:
		return c.claim(o)
	case *admissionv1.MutatingWebhookConfiguration, *admissionv1.ValidatingWebhookConfiguration:
		return c.webhooks(webhooksOf(o))
	case object.Object:
		return c.custom(o, subject.Condition)
	}
	return ready("in place")
}

// Absent is the status of a component's object that does not exist.
func Absent(ref object.Ref) Status {
	status := troubled(Missing, Trouble{Hopeless: true, Grace: 5 * time.Second, Problem: problem.Problem{
		Object: ref.String(), Cause: Missing, Next: "run `meshup apply` to put it back",
	}})
	status.Ref = ref
	return status
}

func ready(format string, args ...any) Status {
	return Status{Ready: true, Message: fmt.Sprintf(format, args...)}
}

func waiting(format string, args ...any) Status { return Status{Message: fmt.Sprintf(format, args...)} }

func troubled(message string, trouble Trouble) Status {
	return Status{Message: message, Trouble: &trouble}
}

func (s Status) withAvailable(pods int32) Status {
	s.AvailablePods = int(pods)
	return s
}

// Brief is the status in a few words, without the name of its object.
func (s Status) Brief() string {
	if s.Trouble != nil && !s.Ready {
		return s.Trouble.Cause
	}
	return s.Message
}

// Summary is the status in one line, for a row of a table.
func (s Status) Summary() string { return fmt.Sprintf("%s %s: %s", s.Ref.Kind, s.Ref.Name, s.Brief()) }
