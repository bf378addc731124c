// Package preflight looks, before any write, for whatever in the cluster would keep a plan from working.
package preflight

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// Result is what one check found.
type Result struct {
	Title    string
	Problems problem.List
	// Skipped says why the check could not be made, if it could not.
	Skipped string
}

// Check makes all the checks at once. A check that lacks the right to look finds nothing.
// extra lists what will be written besides the plan.
func Check(ctx context.Context, cluster *kube.Cluster, facts kube.Facts, p *plan.Plan, extra []Access) []Result {
	if !p.Writes() && len(extra) == 0 {
		return nil
	}
	c := &checker{cluster: cluster, facts: facts, plan: p}
	c.collect()
	checks := []struct {
		Result
		find func() problem.List
	}{
		{Result{Title: "Your rights"}, func() problem.List { return c.rights(ctx, extra) }},
		{Result{Title: "Webhooks answer"}, func() problem.List { return c.deadWebhooks(ctx) }},
		{Result{Title: "Pod Security"}, c.podSecurity},
		{Result{Title: "Nodes for the pods", Skipped: c.whyNoCapacity()}, c.capacity},
		{Result{Title: "Storage"}, c.storage},
	}
	results := make([]Result, len(checks))
	var all sync.WaitGroup
	for i, check := range checks {
		results[i] = check.Result
		if check.Skipped == "" {
			all.Go(func() { results[i].Problems = check.find() })
		}
	}
	all.Wait()
	return results
}

type checker struct {
	cluster *kube.Cluster
	facts   kube.Facts
	plan    *plan.Plan

	written   []written
	workloads []workload
	// namespaces holds the labels that the plan's namespaces will have.
	namespaces map[string]map[string]string
}

// written is an object that the plan creates or changes.
type written struct {
	object.Object
	step    *plan.Step
	created bool
}

type workload struct {
	written
	pod *corev1.PodTemplateSpec
}

func (w written) refuse(cause, next string) problem.Problem {
	return problem.Problem{At: w.step.At, Object: object.RefOf(w.Object).String(), Cause: cause, Next: next}
}

func (c *checker) collect() {
	c.namespaces = map[string]map[string]string{}
	for _, step := range c.plan.Steps {
		for _, change := range step.All() {
			if change.Ref.Kind == "Namespace" {
				c.noteNamespace(change)
			}
			if change.Wanted != nil && change.Op.Writes() {
				c.written = append(c.written, written{change.Wanted, step, change.Op == plan.Create})
			}
		}
		for _, hook := range step.Hooks() {
			c.written = append(c.written, written{hook, step, true})
		}
	}

	for _, w := range c.written {
		if template := object.PodTemplate(w.Object); template != nil {
			// A template that does not convert has been reported by the plan.
			if pod, err := object.As[corev1.PodTemplateSpec](&unstructured.Unstructured{Object: template}); err == nil {
				c.workloads = append(c.workloads, workload{w, pod})
			}
		}
	}
}

func (c *checker) noteNamespace(change *plan.Change) {
	labels := map[string]string{corev1.LabelMetadataName: change.Ref.Name}
	if change.Live != nil {
		labels = change.Live.GetLabels()
	}
	maps.Copy(labels, c.namespaces[change.Ref.Name])
	if change.Wanted != nil {
		maps.Copy(labels, change.Wanted.GetLabels())
	}
	c.namespaces[change.Ref.Name] = labels
}
