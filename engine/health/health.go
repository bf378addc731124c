// Package health says whether an object is ready and, when it is not, why. It is
// the one diagnosis behind apply, restarts and the monitor.
package health

import (
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// Subject is an object whose health is asked for.
type Subject struct {
	object.Ref
	// Condition is how a custom resource shows that its operator is done with it.
	Condition *component.Condition `json:"condition,omitempty"`
	// Elsewhere marks a webhook configuration whose Service is another component's.
	Elsewhere bool `json:"elsewhere,omitempty"`

	// After a write, UID and Generation keep an older copy in the watch from passing for the new one.
	UID        types.UID `json:"-"`
	Generation int64     `json:"-"`
}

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
	// Starting is true while one of its pods waits for its node or its image.
	Starting bool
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
	// Secondary trouble may only come of another pod's not having started yet.
	Secondary bool
	// Missing names the object whose absence is the trouble.
	Missing *object.Ref
	// Logs names the container whose last lines are evidence.
	Logs *Container
}

// Container names a container, and which of its runs to read.
type Container struct {
	Namespace, Pod, Name string
	Previous             bool
}

var judgedKinds = []string{
	"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "Service", "PersistentVolumeClaim",
	object.KindCRD, "APIService", diff.MutatingWebhooks, diff.ValidatingWebhooks,
}

var judgedGroups = []string{"", "apps", "batch", "apiextensions.k8s.io", "apiregistration.k8s.io", "admissionregistration.k8s.io"}

// Subjects picks the objects that have more to prove than that they exist.
func Subjects(objects []object.Object, conditions []component.Condition) []Subject {
	services := map[object.Ref]bool{}
	for _, o := range objects {
		services[object.RefOf(o)] = o.GetKind() == "Service"
	}
	var subjects []Subject
	for _, o := range objects {
		s := Subject{Ref: object.RefOf(o)}
		if i := slices.IndexFunc(conditions, func(c component.Condition) bool { return c.Kind == s.Kind }); i >= 0 {
			s.Condition = &conditions[i]
		} else if !slices.Contains(judgedKinds, s.Kind) || !slices.Contains(judgedGroups, s.GVK().Group) {
			continue
		}
		for _, hook := range object.Maps(o.Object, "webhooks") {
			service := object.Map(hook, "clientConfig", "service")
			s.Elsewhere = s.Elsewhere || !services[serviceRef(object.Text(service, "namespace"), object.Text(service, "name"))]
		}
		subjects = append(subjects, s)
	}
	return subjects
}

// ExtendsAPI reports whether the subject leads the API server to a pod. Such an
// object may be completed by a hook, so it is judged after the hooks.
func (s Subject) ExtendsAPI() bool {
	return s.Kind == diff.MutatingWebhooks || s.Kind == diff.ValidatingWebhooks || s.Kind == "APIService"
}

// Check judges a subject from what the hub has seen. It never blocks.
func Check(hub *watch.Hub, s Subject) Status {
	c := &checker{hub: hub, subject: s}
	status := c.check()
	status.Ref = s.Ref
	if c.behind && !status.Ready {
		return Status{Ref: s.Ref, Unknown: true, Message: "checking"}
	}
	if status.Trouble != nil && status.Trouble.Object == "" {
		status.Trouble.Object = s.String()
	}
	return status
}

// checker judges one subject, and notes whether any watch that it read was behind.
type checker struct {
	hub     *watch.Hub
	subject Subject
	behind  bool
}

func (c *checker) check() Status {
	live, synced := c.hub.Get(c.subject.Ref)
	meta, _ := live.(metav1.Object)
	switch {
	case c.hub.Forbidden(c.subject.Ref):
		return troubled("cannot be watched", Trouble{Hopeless: true, Problem: problem.Problem{
			Cause: "you may not list and watch it, so its health is unknown", Next: "ask for the rights to list and watch " + c.subject.Kind + " objects",
		}})
	case !synced, c.subject.UID != "" && (meta == nil || meta.GetUID() != c.subject.UID || meta.GetGeneration() < c.subject.Generation):
		c.behind = true
		return Status{}
	case meta == nil:
		return troubled(Missing, Trouble{Hopeless: true, Grace: 5 * time.Second, Problem: problem.Problem{Cause: "is missing", Next: "run `meshup apply` to put it back"}})
	}
	switch o := live.(type) {
	case *appsv1.Deployment:
		return c.deployment(o).withAvailable(o.Status.AvailableReplicas)
	case *appsv1.StatefulSet:
		return c.statefulSet(o).withAvailable(o.Status.ReadyReplicas)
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
		return c.custom(o)
	}
	return ready("in place")
}

func ready(format string, args ...any) Status {
	return Status{Ready: true, Message: fmt.Sprintf(format, args...)}
}

func waiting(format string, args ...any) Status { return Status{Message: fmt.Sprintf(format, args...)} }

func troubled(message string, trouble Trouble) Status {
	return Status{Message: message, Trouble: &trouble}
}

// Summary is the status in one line, for a row of a table.
func (s Status) Summary() string {
	if s.Trouble != nil && !s.Ready {
		return fmt.Sprintf("%s %s: %s", s.Ref.Kind, s.Ref.Name, s.Trouble.Cause)
	}
	return fmt.Sprintf("%s %s: %s", s.Ref.Kind, s.Ref.Name, s.Message)
}
