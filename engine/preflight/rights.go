package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// Access is something that the user must be allowed to do to objects like Ref.
type Access struct {
	Ref   object.Ref
	Verbs []string
}

func (c *checker) needed() []Access {
	var needed []Access
	need := func(ref object.Ref, verbs ...string) { needed = append(needed, Access{ref, verbs}) }
	for _, step := range c.plan.Steps {
		for _, change := range step.All() {
			if change.Op.Writes() {
				need(change.Ref, map[plan.Op]string{plan.Create: "create", plan.Update: "patch", plan.Adopt: "patch", plan.Delete: "delete"}[change.Op])
			}
		}
		for _, ref := range slices.Concat(step.Collateral.Spared, step.Collateral.Retaining) {
			need(ref, "patch")
		}
		for _, hook := range step.Hooks() {
			need(object.RefOf(hook), "create", "delete")
		}
		if step.Revise {
			need(object.Secret(step.Content.Namespace, ""), "create", "update")
		} else if step.Action == plan.Remove && step.Release != nil {
			need(object.Secret(step.Content.Namespace, ""), "update", "delete")
		}
		for _, subject := range health.Subjects(slices.Concat(step.Content.Objects, step.Hooks()), step.Ready) {
			need(subject.Ref, "list", "watch")
		}
	}

	for _, w := range c.workloads {
		need(object.Ref{APIVersion: "v1", Kind: watch.Pods.Kind, Namespace: w.GetNamespace()}, "list", "watch")
	}
	return needed
}

func (c *checker) rights(ctx context.Context, extra []Access) problem.List {
	everything, err := c.allowed(ctx, authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"})
	if everything || err != nil {
		return problem.From(err)
	}
	kinds := c.cluster.Kinds.Clone()
	for _, step := range c.plan.Steps {
		kinds.Learn(step.Rendered()...)
	}

	needed := append(c.needed(), extra...)
	asks := map[authorizationv1.ResourceAttributes]bool{}
	for _, access := range needed {
		kind, known := kinds.AnyVersion(access.Ref.GVK())
		if !known {
			continue
		}
		for _, verb := range access.Verbs {
			ask := authorizationv1.ResourceAttributes{Verb: verb, Group: kind.Resource.Group, Resource: kind.Resource.Resource, Namespace: access.Ref.Namespace}
			if access.Ref.Kind == "Namespace" && verb != "create" {
				ask.Namespace = access.Ref.Name // a Role in a namespace can cover the namespace itself
			}
			asks[ask] = true
		}
	}

	var mu sync.Mutex
	denied := map[string]map[string][]string{} // namespace, resource, verbs
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for ask := range asks {
		group.Go(func() error {
			allowed, err := c.allowed(ctx, ask)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && !allowed {
				if denied[ask.Namespace] == nil {
					denied[ask.Namespace] = map[string][]string{}
				}
				resource := strings.TrimSuffix(ask.Resource+"."+ask.Group, ".")
				denied[ask.Namespace][resource] = append(denied[ask.Namespace][resource], ask.Verb)
			}
			return err
		})
	}

	if err := group.Wait(); err != nil {
		return problem.From(err)
	}
	return explainDenied(denied, needed)
}

func explainDenied(denied map[string]map[string][]string, needed []Access) (problems problem.List) {
	if slices.Contains(denied[""]["namespaces"], "create") {
		delete(denied[""], "namespaces")
		var missing []string
		for _, access := range needed {
			if access.Ref.Kind == "Namespace" && slices.Contains(access.Verbs, "create") {
				missing = append(missing, access.Ref.Name)
			}
		}
		missing = slices.Compact(slices.Sorted(slices.Values(missing)))
		problems = append(problems, problem.Problem{
			Object: "your rights", Cause: "you may not create namespaces, and these do not exist: " + strings.Join(missing, ", "),
			Next: "have them created, or name existing ones under `namespace`",
		})
	}

	for _, namespace := range slices.Sorted(maps.Keys(denied)) {
		p := problem.Problem{
			Object: "your rights", Cause: "the plan needs more than you may do cluster-wide",
			Next: "ask the cluster's administrator for these, or use another --context",
		}
		if namespace != "" {
			p.Cause = "the plan needs more than you may do in namespace " + namespace
		}
		for _, resource := range slices.Sorted(maps.Keys(denied[namespace])) {
			p.Evidence = append(p.Evidence, fmt.Sprintf("%s %s", strings.Join(slices.Sorted(slices.Values(denied[namespace][resource])), ", "), resource))
		}
		if len(p.Evidence) > 0 {
			problems = append(problems, p)
		}
	}
	return problems
}

func (c *checker) allowed(ctx context.Context, ask authorizationv1.ResourceAttributes) (allowed bool, err error) {
	err = kube.Retry(ctx, func() error {
		review, err := c.cluster.Typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &ask}}, metav1.CreateOptions{})
		allowed = err == nil && review.Status.Allowed
		return err
	})
	return allowed, kube.Explain("check", "your rights", err)
}
