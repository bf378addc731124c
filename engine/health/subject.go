package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/object"
)

// Subject is an object whose health is asked for.
type Subject struct {
	object.Ref
	// Condition is how a custom resource shows that its operator is done with it.
	Condition *component.Condition `json:"condition,omitempty"`
	// Elsewhere marks a webhook configuration whose Service is another component's.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// MayIdle marks a workload that is well with no replicas.
	MayIdle bool `json:"mayIdle,omitempty"`
	// OnlyExists marks an object that has nothing to prove but that it is there.
	OnlyExists bool `json:"onlyExists,omitempty"`

	// After a write, UID and Generation keep an older copy in the watch from passing for the new one.
	UID        types.UID `json:"-"`
	Generation int64     `json:"-"`
}

// UsersWorkload is a workload that is no part of a component, so its owner may scale it to nothing.
func UsersWorkload(ref object.Ref) Subject { return Subject{Ref: ref, MayIdle: true} }

// ExtendsAPI reports whether the subject leads the API server to a pod. Such an
// object may be completed by a hook, so it is judged after the hooks.
func (s Subject) ExtendsAPI() bool {
	return s.Kind == diff.MutatingWebhooks || s.Kind == diff.ValidatingWebhooks || s.Kind == "APIService"
}

var judgedKinds = []string{
	"Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "Service", "PersistentVolumeClaim",
	object.KindCRD, "APIService", diff.MutatingWebhooks, diff.ValidatingWebhooks,
}

var judgedGroups = []string{"", "apps", "batch", "apiextensions.k8s.io", "apiregistration.k8s.io", "admissionregistration.k8s.io"}

// Subjects picks the objects that have more to prove than that they exist.
func Subjects(objects []object.Object, conditions []component.Condition) []Subject {
	return slices.DeleteFunc(allSubjects(objects, conditions), func(s Subject) bool { return s.OnlyExists })
}

// Monitored picks the objects that a monitor keeps an eye on. It needs no right to Secrets, and
// leaves namespaces to their owners. A CRD is large and stays established, so it only has to exist.
func Monitored(objects []object.Object, conditions []component.Condition) (subjects []Subject) {
	for _, subject := range allSubjects(objects, conditions) {
		if subject.Kind == "Secret" || subject.Kind == "Namespace" {
			continue
		}
		subject.OnlyExists = subject.OnlyExists || subject.Kind == object.KindCRD
		subjects = append(subjects, subject)
	}
	return subjects
}

func allSubjects(objects []object.Object, conditions []component.Condition) (subjects []Subject) {
	present := map[object.Ref]bool{}
	for _, o := range objects {
		present[object.RefOf(o)] = true
	}

	for _, o := range objects {
		subject := Subject{Ref: object.RefOf(o), Elsewhere: callsOutside(o, present)}
		if i := slices.IndexFunc(conditions, func(c component.Condition) bool { return c.Kind == subject.Kind }); i >= 0 {
			subject.Condition = &conditions[i]
		}

		judged := slices.Contains(judgedKinds, subject.Kind) && slices.Contains(judgedGroups, subject.GVK().Group)
		subject.OnlyExists = !judged && subject.Condition == nil

		replicas, set, _ := unstructured.NestedNumberAsFloat64(o.Object, "spec", "replicas")
		subject.MayIdle = judged && set && replicas == 0
		subjects = append(subjects, subject)
	}
	return subjects
}

// callsOutside reports whether a webhook configuration calls anything but the Services that are present.
func callsOutside(configuration object.Object, present map[object.Ref]bool) bool {
	return slices.ContainsFunc(object.Maps(configuration.Object, "webhooks"), func(hook map[string]any) bool {
		service := object.Map(hook, "clientConfig", "service")
		return !present[object.Service(object.Text(service, "namespace"), object.Text(service, "name"))]
	})
}
