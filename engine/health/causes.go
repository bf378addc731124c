package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// Finding is the trouble of one subject.
type Finding struct {
	Subject object.Ref
	// Component is the one that the subject belongs to, or "".
	Component string
	Trouble
}

// Causes gives one problem for each cause. A finding that only follows from another becomes a line of that one's evidence.
func Causes(reader Reader, findings []Finding) (problems problem.List) {
	c := &checker{reader: reader}
	findings = slices.Clone(findings)
	consequences := map[int][]string{}
	follows := map[int]bool{}
	for i, finding := range findings {
		if cause := c.rootOf(i, findings); cause != i {
			follows[i] = true
			consequences[cause] = append(consequences[cause], finding.asConsequence())
			findings[cause].Warning = findings[cause].Warning && finding.Warning
		}
	}

	for i, finding := range findings {
		if !follows[i] {
			finding.Evidence = slices.Concat(finding.Evidence, problem.Some(consequences[i]))
			problems = append(problems, finding.Problem)
		}
	}
	return problems
}

// rootOf follows a finding's causes to their end. One that leads round in a circle is its own root.
func (c *checker) rootOf(start int, findings []Finding) int {
	at := start
	for range findings {
		cause := c.causeOf(findings[at], findings)
		if cause < 0 || cause == at {
			return at
		}
		at = cause
	}
	return start
}

// causeOf finds the finding that explains another, or returns -1.
func (c *checker) causeOf(effect Finding, findings []Finding) int {
	for _, explains := range c.suspects(effect) {
		if i := slices.IndexFunc(findings, explains); i >= 0 {
			return i
		}
	}
	return -1
}

// suspects describes the findings that would explain one, the likeliest first.
func (c *checker) suspects(effect Finding) []func(Finding) bool {
	switch {
	case effect.Cause == Missing:
		// One apply puts them all back, so they are told as one.
		alsoMissing := func(f Finding) bool { return f.Cause == Missing && f.Component == effect.Component }
		return []func(Finding) bool{func(f Finding) bool { return alsoMissing(f) && f.isMissingWorkload() }, alsoMissing}
	case effect.Missing != nil:
		return []func(Finding) bool{func(f Finding) bool { return f.Subject == *effect.Missing }}
	case effect.Unserved == nil:
		return nil
	}

	service := *effect.Unserved
	behind := c.workloadsBehind(service)
	return []func(Finding) bool{
		func(f Finding) bool { return f.Subject == service },
		func(f Finding) bool {
			return slices.ContainsFunc(behind, func(workload Subject) bool { return workload.Ref == f.Subject })
		},
		// A workload that was deleted has no labels left to match.
		func(f Finding) bool {
			return len(behind) == 0 && f.isMissingWorkload() && f.Subject.Namespace == service.Namespace
		},
		// With no deeper cause, the first to miss the Service speaks for all.
		func(f Finding) bool { return f.Unserved != nil && *f.Unserved == service },
	}
}

func (f Finding) isMissingWorkload() bool {
	return f.Cause == Missing && f.Subject.APIVersion == "apps/v1"
}

func (f Finding) asConsequence() string {
	if f.Cause == Missing {
		return f.Object + " is missing too"
	}
	return "so " + f.Headline()
}

func (c *checker) workloadsBehind(ref object.Ref) []Subject {
	service, exists := c.get(ref).(*corev1.Service)
	if !exists || len(service.Spec.Selector) == 0 {
		return nil
	}
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	return c.workloads(ref.Namespace, func(_ metav1.Object, pods *corev1.PodTemplateSpec) bool {
		return selector.Matches(labels.Set(pods.Labels))
	})
}
