package health

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/problem"
)

func (c *checker) custom(o object.Object, want *component.Condition) Status {
	switch {
	case o.GetKind() == object.KindCRD:
		return crd(o)
	case o.GetKind() == "APIService":
		return c.apiService(o)
	case want == nil:
		return ready("in place")
	case behind(o, object.Map(o.Object, "status")):
		return waiting("waits for its operator")
	}

	// An operator may go on calling its resource ready while only old pods serve, and a pod's trouble says more than the operator does.
	reported, workloads := reportedBy(o, *want), c.ownedWorkloads(o)
	if !reported.Ready && workloads.Trouble == nil {
		return reported
	}
	return workloads
}

// reconciled is the condition by which some operators say that they could not act on the spec, while the old pods stay available.
const reconciled = "Reconciled"

// reportedBy is what a resource's operator says of it.
func reportedBy(o object.Object, want component.Condition) Status {
	var conditionTypes []string
	if condition(o, reconciled) != nil {
		conditionTypes = append(conditionTypes, reconciled)
	}
	if want.Type != "" {
		conditionTypes = append(conditionTypes, want.Type)
	}

	for _, conditionType := range conditionTypes {
		found := condition(o, conditionType)
		switch {
		case found == nil, behind(o, found):
			return waiting("waits for its operator")
		case found["status"] != "True":
			detail := cmp.Or(object.Text(found, "message"), object.Text(found, "reason"))
			return troubled("not "+conditionType, Trouble{Problem: problem.Problem{
				Cause: fmt.Sprintf("is not %s: %s", conditionType, detail), Next: "check its operator's log",
			}})
		}
	}

	if got := object.Text(o.Object, want.Field...); len(want.Field) > 0 && got != want.Value {
		return waiting("waits for its operator (%s is %q, not %q)", want.Field[len(want.Field)-1], got, want.Value)
	}
	return ready("reconciled")
}

// ownedWorkloads judges a resource by the worst of the workloads that its operator made for it.
func (c *checker) ownedWorkloads(o object.Object) Status {
	owned := c.workloads(o.GetNamespace(), func(workload metav1.Object, _ *corev1.PodTemplateSpec) bool {
		return slices.ContainsFunc(workload.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == o.GetUID() })
	})
	if c.behind {
		return Status{}
	}

	worst := ready("reconciled")
	for _, subject := range owned {
		status := c.check(subject)
		if !status.Ready && (worst.Ready || status.Trouble.gravity() > worst.Trouble.gravity()) {
			worst = status
			worst.Message = subject.Kind + " " + subject.Name + ": " + status.Message
		}
	}
	worst.Owned = owned
	return worst
}

// behind reports whether a status, or a condition, is about an earlier spec.
func behind(o object.Object, status map[string]any) bool {
	observed, found, _ := unstructured.NestedInt64(status, "observedGeneration")
	return found && observed < o.GetGeneration()
}

func condition(o object.Object, conditionType string) map[string]any {
	for _, c := range object.Maps(o.Object, "status", "conditions") {
		if c["type"] == conditionType {
			return c
		}
	}
	return nil
}

// Established reports whether a CRD's kind can be used.
func Established(crd object.Object) bool { return condition(crd, "Established")["status"] == "True" }

func crd(o object.Object) Status {
	if names := condition(o, "NamesAccepted"); names["status"] == "False" {
		return troubled("names not accepted", Trouble{Hopeless: true, Problem: problem.Problem{
			Cause: "its names clash with another CRD's: " + object.Text(names, "message"), Next: "remove the other CRD",
		}})
	}
	if !Established(o) {
		return waiting("not established yet")
	}
	return ready("established")
}

func (c *checker) apiService(o object.Object) Status {
	available := condition(o, "Available")
	if available["status"] == "True" {
		return ready("available")
	}

	message := object.Text(available, "message")
	service := object.Service(object.Text(o.Object, "spec", "service", "namespace"), object.Text(o.Object, "spec", "service", "name"))
	trouble := c.backend(service)
	if trouble == nil {
		trouble = &Trouble{Problem: problem.Problem{Cause: "is not available yet", Next: "check the log of the pod that serves it"}}
	}
	if trouble.Unserved == nil && timedOut.MatchString(message) {
		port, _, _ := unstructured.NestedInt64(o.Object, "spec", "service", "port")
		trouble.Cause, trouble.Next = c.firewalled(service, fmt.Sprint(cmp.Or(port, 443)))
	}
	if message != "" {
		trouble.Evidence = []string{message}
	}
	return troubled("not available", *trouble)
}
