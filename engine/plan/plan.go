// Package plan works out what a change would write, and writes nothing. The
// plan is a value: package apply carries out exactly what it holds.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/gitops"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/values"
	"meshup/engine/versions"
)

// Action is what happens to a component.
type Action string

// The actions.
const (
	Install   Action = "install"
	Upgrade   Action = "upgrade"
	Repair    Action = "repair" // of drift, or of a run that did not finish
	Remove    Action = "remove"
	Unchanged Action = "unchanged"
	// Unknown is the action of a step whose Problems kept it from being planned.
	Unknown Action = "unknown"
)

// Op is what happens to an object.
type Op string

// The operations. Keep leaves an object in place although it has left its component.
const (
	Create Op = "create"
	Update Op = "update"
	Adopt  Op = "adopt"
	Delete Op = "delete"
	Keep   Op = "keep"
	None   Op = "none"
)

// Writes reports whether the operation changes the cluster.
func (o Op) Writes() bool { return o != None && o != Keep }

// Plan is a whole change. Its objects and values hold secrets: show only what its views return.
type Plan struct {
	// Steps are in an order in which each follows its needs.
	Steps []*Step
	// Problems are those of no single step.
	Problems problem.List
	// Orphans are installed, but neither wanted nor to be removed.
	Orphans []record.Entry
	Masker  *text.Masker
}

// Step is the plan for one component.
type Step struct {
	component.Component
	Action Action
	// State is how a wanted component was found, and Reason why that is its state.
	State  State
	Reason string
	// From is the installed version, if there is one.
	From string
	// Adopts is true when the release was installed by something other than meshup.
	Adopts bool
	// ManagedBy is the resource of Flux or Argo CD that manages the release or its objects, or nil.
	ManagedBy *gitops.Owner
	// Direct are the changes outside Helm, and Changes those of the release.
	Direct, Changes []*Change
	Problems        problem.List

	// Content is the release as it should be, and Revise says whether it is to be stored as a new revision.
	Content helm.Content
	Revise  bool
	// RollsBack is true when that revision is a copy of the last good one.
	RollsBack bool
	Installed
	// Entry is the component's line in the inventory once the step is done.
	Entry record.Entry
	// Leftovers are the data that a removal found through its objects. Once those are gone, only the inventory can name them.
	Leftovers  []object.Ref
	Collateral Collateral
	// Displaced are the objects of others that the step's hooks replace, by the user's choice.
	Displaced []types.UID

	values *values.Merged
	brings []object.Object // as rendered, for other steps to read while this one is still being compared
	masker *text.Masker
	// chartDoubts are the reasons to think that the chart is not the one that was published.
	chartDoubts problem.List
	// newInputs is true unless Deployed was rendered from all that Content is. hooksDiffer is true when that changed its hooks.
	newInputs, hooksDiffer bool
	// veils hides the secrets in Content, and earlierVeils those in the revisions. Each may render the chart when first called.
	veils        func() veils
	earlierVeils []func() veils
}

// Change is the plan for one object.
type Change struct {
	Ref object.Ref
	Op  Op
	// Drift is true when the cluster, not the config, moved.
	Drift bool
	// MarksOnly is true when only labels and annotations of the object are meshup's to set. It is never created.
	MarksOnly bool
	// First is true of a deletion that must come before the step's writes.
	First bool
	// Previous is the object as last rendered, Wanted as it should be and Live as it is. Any may be nil.
	Previous, Wanted, Live object.Object

	comparison *diff.Comparison
	// rerendered is true when Wanted differs from Previous in a field that counts.
	rerendered bool
}

// All returns the step's changes, in and outside its release.
func (s *Step) All() []*Change { return slices.Concat(s.Direct, s.Changes) }

// Writes reports whether the step changes the cluster.
func (s *Step) Writes() bool { return s.Action != Unchanged && s.Action != Unknown }

// Writes reports whether any step changes the cluster.
func (p *Plan) Writes() bool { return slices.ContainsFunc(p.Steps, (*Step).Writes) }

// Deletes reports whether any step deletes an object.
func (p *Plan) Deletes(ref object.Ref) bool {
	return slices.ContainsFunc(p.Steps, func(s *Step) bool {
		return slices.ContainsFunc(s.All(), func(c *Change) bool { return c.Op == Delete && c.Ref.Key() == ref.Key() })
	})
}

// Step finds a step by its component's name.
func (p *Plan) Step(name string) *Step {
	if i := slices.IndexFunc(p.Steps, func(s *Step) bool { return s.Name == name }); i >= 0 {
		return p.Steps[i]
	}
	return nil
}

// AllProblems returns every problem and warning, masked.
func (p *Plan) AllProblems() problem.List {
	all := slices.Clone(p.Problems)
	for _, step := range p.Steps {
		for _, found := range step.Problems {
			found.Components = []string{text.Line(step.Name)}
			all = append(all, found)
		}
	}
	return all.Map(p.Masker.Safe).Unique()
}

// Summary counts the plan, as in "Plan: 4 to install · 2 unchanged · 1 warning".
// more goes after the counts of what changes.
func (p *Plan) Summary(more ...string) string {
	counts := map[Action]int{}
	const change Action = "change" // neither new labels nor a way back is an upgrade
	for _, step := range p.Steps {
		if step.Action == Upgrade && (step.Version == "" || versions.Older(step.Version, step.From)) {
			counts[change]++
		} else {
			counts[step.Action]++
		}
	}

	var parts []string
	for _, action := range []Action{Install, Upgrade, change, Repair, Remove} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}

	parts = append(parts, more...)
	if counts[Unchanged] > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", counts[Unchanged]))
	}
	problems := p.AllProblems().Grouped()
	if n := len(problems.Errors()); n > 0 {
		parts = append(parts, text.Count(n, "problem"))
	}
	if n := len(problems.Warnings()); n > 0 {
		parts = append(parts, text.Count(n, "warning"))
	}
	if len(parts) == 0 {
		return "Plan: nothing to do"
	}
	return "Plan: " + strings.Join(parts, " · ")
}

// Symbol is the action in one character.
func (a Action) Symbol() string {
	return map[Action]string{Install: "+", Upgrade: "~", Repair: "~", Remove: "-", Unchanged: "=", Unknown: "!"}[a]
}

// Symbol is the operation in one character.
func (o Op) Symbol() string {
	return map[Op]string{Create: "+", Update: "~", Adopt: "»", Delete: "-", Keep: "=", None: "="}[o]
}

// Outcome is the wanted object with the labels and annotations that it will have, others' included.
func (c *Change) Outcome() object.Object {
	outcome := object.WithOwnMetadata(c.Wanted)
	if c.Live == nil {
		return outcome
	}
	for _, section := range []string{"labels", "annotations"} {
		for key, value := range object.Map(c.Live.Object, "metadata", section) {
			marks := object.Ensure(outcome.Object, "metadata", section)
			wasOurs := c.Previous != nil && object.Map(c.Previous.Object, "metadata", section)[key] != nil
			if !wasOurs && marks[key] == nil {
				marks[key] = value
			}
		}
	}
	return outcome
}

// Manifest is one rendered object, with its secrets in clear.
type Manifest struct {
	Component string
	Object    object.Object
}

// Manifests returns all that the plan renders, in order. A namespace that
// several components name appears once, with the marks of them all.
func (p *Plan) Manifests() (manifests []Manifest) {
	namespaces := map[string]object.Object{}
	for _, step := range p.Steps {
		for _, o := range step.Rendered() {
			if o.GetKind() == "Namespace" {
				if first := namespaces[o.GetName()]; first != nil {
					diff.Join(first, o.DeepCopy())
					continue
				}
				o = o.DeepCopy()
				namespaces[o.GetName()] = o
			}
			manifests = append(manifests, Manifest{step.Name, o})
		}
	}
	return manifests
}
