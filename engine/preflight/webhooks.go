package preflight

import (
	"context"
	"fmt"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// deadWebhooks finds webhooks that fail closed, have lost their Service, and
// stand in the way of the plan: the usual remains of a careless uninstall.
func (c *checker) deadWebhooks(ctx context.Context) (problems problem.List) {
	planned := map[string]bool{}
	for _, step := range c.plan.Steps {
		for _, change := range step.All() {
			planned[change.Ref.Key()] = true
		}
	}

	for _, o := range c.webhookConfigurations(ctx) {
		// Both kinds have all the fields that matter here.
		configuration, err := object.As[admissionv1.ValidatingWebhookConfiguration](o)
		if err != nil || planned[object.RefOf(o).Key()] {
			continue
		}
		for _, hook := range configuration.Webhooks {
			service, victim := hook.ClientConfig.Service, c.intercepted(hook)
			if service == nil || victim == "" {
				continue
			}
			ref := object.Service(service.Namespace, service.Name)
			if found, err := c.cluster.Get(ctx, ref); found == nil && err == nil && !planned[ref.Key()] {
				problems = append(problems, problem.Problem{
					Object: object.RefOf(o).String(), Cause: fmt.Sprintf("calls %s, which does not exist, so it would refuse %s", ref, victim),
					Next: "reinstall what it belongs to, or delete it",
				})
				break
			}
		}
	}
	return problems
}

func (c *checker) webhookConfigurations(ctx context.Context) []object.Object {
	var mutating, validating []object.Object
	var both sync.WaitGroup
	both.Go(func() {
		mutating, _ = c.cluster.List(ctx, "admissionregistration.k8s.io/v1", diff.MutatingWebhooks, "", "")
	})
	both.Go(func() {
		validating, _ = c.cluster.List(ctx, "admissionregistration.k8s.io/v1", diff.ValidatingWebhooks, "", "")
	})
	both.Wait()
	return slices.Concat(mutating, validating)
}

// intercepted names one thing that the plan writes and the webhook would refuse.
func (c *checker) intercepted(hook admissionv1.ValidatingWebhook) string {
	if ptr.Deref(hook.FailurePolicy, admissionv1.Fail) != admissionv1.Fail || len(hook.MatchConditions) > 0 {
		return ""
	}
	for _, w := range c.written {
		operation := admissionv1.Update
		if w.created {
			operation = admissionv1.Create
		}
		if c.catches(hook, operation, w.GroupVersionKind(), w.GetNamespace(), w.GetLabels()) {
			return object.RefOf(w.Object).String()
		}
	}
	for _, w := range c.workloads {
		if c.catches(hook, admissionv1.Create, watch.Pods, w.GetNamespace(), w.pod.Labels) {
			return "the pods of " + object.RefOf(w.Object).String()
		}
	}
	return ""
}

func (c *checker) catches(
	hook admissionv1.ValidatingWebhook, operation admissionv1.OperationType, gvk schema.GroupVersionKind, namespace string, labels map[string]string,
) bool {
	kind, served := c.cluster.Kinds.Lookup(gvk)
	selectsNamespace := namespace == "" || object.Selects(hook.NamespaceSelector, c.namespaces[namespace])
	return served && selectsNamespace && object.Selects(hook.ObjectSelector, labels) &&
		slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool {
			return covers(rule.Operations, operation) && covers(rule.APIGroups, gvk.Group) && covers(rule.Resources, kind.Resource.Resource)
		})
}

func covers[T ~string](list []T, item T) bool {
	return slices.ContainsFunc(list, func(entry T) bool { return entry == item || entry == "*" || entry == "*/*" })
}
