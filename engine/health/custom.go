package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/object"
	"meshup/engine/problem"
)

func (c *checker) custom(o object.Object) Status {
	switch {
	case o.GetKind() == object.KindCRD:
		return crd(o)
	case o.GetKind() == "APIService":
		return c.apiService(o)
	case c.subject.Condition == nil:
		return ready("in place")
	}
	want := c.subject.Condition
	if behind(o, object.Map(o.Object, "status")) {
		return waiting("waits for its operator")
	}
	if want.Type != "" {
		found := condition(o, want.Type)
		if found == nil || behind(o, found) {
			return waiting("waits for its operator")
		}
		if found["status"] != "True" {
			detail := cmp.Or(object.Text(found, "message"), object.Text(found, "reason"))
			return troubled("not "+want.Type, Trouble{Problem: problem.Problem{
				Cause: fmt.Sprintf("is not %s: %s", want.Type, detail), Next: "check its operator's log",
			}})
		}
	}
	if got := object.Text(o.Object, want.Field...); len(want.Field) > 0 && got != want.Value {
		return waiting("waits for its operator (%s is %q, not %q)", want.Field[len(want.Field)-1], got, want.Value)
	}
	return ready("reconciled")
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
	trouble := Trouble{Problem: problem.Problem{Cause: "is not available yet", Next: "check the log of the pod that serves it"}}
	service := serviceRef(object.Text(o.Object, "spec", "service", "namespace"), object.Text(o.Object, "spec", "service", "name"))
	if missing := c.backend(service); missing != nil {
		trouble = *missing
	} else if timedOut.MatchString(message) {
		port, _, _ := unstructured.NestedInt64(o.Object, "spec", "service", "port")
		trouble.Cause, trouble.Next = c.firewalled(service, fmt.Sprint(cmp.Or(port, 443)))
	}
	if message != "" {
		trouble.Evidence = []string{message}
	}
	return troubled("not available", trouble)
}
