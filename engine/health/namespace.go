package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/problem"
)

// Terminating says what holds up a namespace's deletion, by its own conditions, or returns nil.
// The problem is only a warning once the namespace is empty, and waits for nothing but an API that does not answer.
func Terminating(namespace *corev1.Namespace) *problem.Problem {
	var holding []corev1.NamespaceConditionType
	var messages []string
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			holding = append(holding, condition.Type)
			messages = append(messages, condition.Message)
		}
	}
	if len(holding) == 0 {
		return nil
	}

	held := &problem.Problem{
		Object: "Namespace " + namespace.Name, Cause: "is still being deleted: " + messages[0], Evidence: messages[1:],
		Next: "remove what it names, then run the same command again",
	}
	if slices.Equal(holding, []corev1.NamespaceConditionType{corev1.NamespaceDeletionDiscoveryFailure}) {
		held.Warning, held.Evidence = true, messages
		held.Cause = "is emptied, but stays Terminating while one of the cluster's APIs does not answer"
		held.Next = "repair or delete that APIService, and Kubernetes finishes the deletion"
	}
	return held
}
