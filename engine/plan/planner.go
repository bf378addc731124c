package plan

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"meshup/engine/component"
	"meshup/engine/gitops"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/once"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/source"
	"meshup/engine/text"
)

const (
	largeChart       = 512 << 10
	longestHeadStart = 500 * time.Millisecond
)

// Planner makes plans. With no Cluster it only renders, as for an empty one.
type Planner struct {
	Cluster     *kube.Cluster
	Store       *helm.Store
	Source      *source.Source
	Masker      *text.Masker
	KubeVersion string
	Inventory   *record.Inventory
}

// Request is what to plan.
type Request struct {
	Components []component.Component
	// RollBack names inventory entries to return to their last good revision.
	RollBack []string
	// Remove names inventory entries to take away, once the components are in place.
	Remove                     []string
	DeleteData, AllowDowngrade bool
	// Planned is called, from several goroutines, with each step as soon as it is whole.
	Planned func(*Step)
	// Ahead is what ReadAhead has begun to read for this plan, or nil.
	Ahead *Reading
}

// run is one plan in the making.
type run struct {
	*Reading
	Request
	steps    map[string]*Step
	rendered map[string]chan struct{} // closed once the step's objects are known, or never will be
	// headStart ends when the first step is whole. Large charts wait for it, so that a preview has something to show.
	headStart    context.Context
	endHeadStart context.CancelFunc
	// claims says which component renders each object. It waits for every render.
	claims        func() map[string]*Step
	apiExtensions func() ([]object.Object, error)
	gitOps        *gitops.Finder
	// namesakes are the releases that objects name, and manifestsOfOthers their objects. certificates are by namespace.
	namesakes         once.Map[releaseKey, []helm.Head]
	manifestsOfOthers once.Map[helm.Head, []object.Object]
	certificates      once.Map[string, []object.Object]

	scanOnce sync.Once
	scanned  *kube.Scan
	scanErr  error
}

// Plan renders every component and compares it with the cluster. Whatever is
// wrong is gathered in the plan's problems; the error is only the context's.
func (p *Planner) Plan(ctx context.Context, request Request) (*Plan, error) {
	components, problems := component.Sort(request.Components)
	plan := &Plan{Masker: p.Masker, Problems: problems}
	if len(problems) > 0 {
		return plan, nil
	}

	r := p.newRun(ctx, request)
	r.Remove = slices.Concat(r.Remove, r.replaced())
	if request.Planned != nil {
		r.headStart, r.endHeadStart = context.WithTimeout(ctx, longestHeadStart)
		defer r.endHeadStart()
	}
	wanted := r.addSteps(components)
	r.claims = sync.OnceValue(func() map[string]*Step { return r.findClaims(wanted) })
	r.apiExtensions = r.listAPIExtensions(ctx)
	r.gitOps = gitops.NewFinder(ctx, p.Cluster)

	var all sync.WaitGroup
	for _, step := range wanted {
		all.Go(func() { r.finish(step, r.planComponent(ctx, step)) })
	}
	others := r.removals(wanted)
	for _, step := range others {
		all.Go(func() { r.finish(step, r.planRemoval(ctx, step)) })
	}
	for _, name := range r.RollBack {
		entry, _ := p.Inventory.Entry(name)
		entry.Name = name
		step, err := p.rollbackStep(ctx, entry)
		r.finish(step, err)
		others = append(others, step)
	}
	all.Wait()

	if r.DeleteData {
		step, err := r.emptiedNamespaces(ctx, others)
		if step != nil {
			r.finish(step, err)
			others = append(others, step)
		}
	}

	plan.Steps = slices.Concat(wanted, others)
	plan.Problems = slices.Concat(r.contested(wanted), r.besideTheRecords(ctx))
	for _, entry := range p.Inventory.Installed() {
		if plan.Step(entry.Name) == nil && entry.Active() {
			plan.Orphans = append(plan.Orphans, entry)
		}
	}
	return plan, context.Cause(ctx)
}

func (r *run) addSteps(components []component.Component) (steps []*Step) {
	for _, c := range components {
		step := &Step{Component: c, Action: Unknown, masker: r.Masker}
		r.steps[c.Name] = step
		r.rendered[c.Name] = make(chan struct{})
		steps = append(steps, step)
	}
	return steps
}

func (p *Planner) newRun(ctx context.Context, request Request) *run {
	reading := request.Ahead
	if reading == nil {
		reading = p.newReading(ctx)
	}
	return &run{Reading: reading, Request: request, steps: map[string]*Step{}, rendered: map[string]chan struct{}{}}
}

// planComponent is the story of one component: what is installed, what is wanted, and the difference.
func (r *run) planComponent(ctx context.Context, step *Step) error {
	go r.expectChart(ctx, step.Release)
	for _, o := range step.Objects {
		r.live.expect(object.RefOf(o))
	}

	err := r.readHistory(ctx, step)
	if err == nil {
		err = r.render(ctx, step)
	}
	step.brings = step.Rendered()
	close(r.rendered[step.Name])
	if err != nil {
		return err
	}

	r.expectCertificates(ctx, step)
	if err := r.compare(ctx, step); err != nil {
		return err
	}
	if err := r.planConsequences(ctx, step); err != nil {
		return err
	}
	if err := r.checkGitOps(step); err != nil {
		return err
	}

	r.classify(step)
	warnOfApplyMethod(step)
	checkAddresses(step)
	return r.checkHooks(ctx, step)
}

// finish completes a step and hands it out.
func (r *run) finish(step *Step, err error) {
	r.complete(step, err)
	if r.Planned != nil {
		r.Planned(step)
		r.endHeadStart()
	}
}

// complete makes a step fit to be shown: its secrets are hidden, and each of its problems has a place and an object.
func (p *Planner) complete(step *Step, err error) {
	p.veilHistory(step)
	step.Problems = append(step.Problems, problem.From(err)...)
	for i, found := range step.Problems {
		if found.At.File == "" {
			step.Problems[i].At = step.At
		}
		if found.Object == "" {
			step.Problems[i].Object = step.Name
		}
	}
}

func (r *run) findClaims(steps []*Step) map[string]*Step {
	claims := map[string]*Step{}
	for _, step := range steps {
		<-r.rendered[step.Name]
		for _, o := range step.Objects { // a Secret that moves out of a release must not go with it
			if key := object.RefOf(o).Key(); claims[key] == nil {
				claims[key] = step
			}
		}
		for _, o := range step.Content.Objects {
			claims[object.RefOf(o).Key()] = step
		}
	}
	return claims
}

// contested finds objects that two releases render: each would undo the other's work on every run.
func (r *run) contested(steps []*Step) (problems problem.List) {
	for _, step := range steps {
		for _, o := range step.Content.Objects {
			if other := r.claims()[object.RefOf(o).Key()]; other != step {
				problems = append(problems, problem.Problem{
					At: other.At, Object: object.RefOf(o).String(), Cause: "both " + step.Name + " and " + other.Name + " render it",
					Next: "turn it off, or rename it, in one of them",
				})
				break
			}
		}
	}
	return problems
}

type servedKind struct{ apiVersion, name string }

// listIfAllowed finds nothing for a user who may not list the kind, and so has not made any.
func (r *run) listIfAllowed(ctx context.Context, kind servedKind, namespace string) ([]object.Object, error) {
	found, err := r.Cluster.List(ctx, kind.apiVersion, kind.name, namespace, "")
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return found, err
}

func (s *Step) refuse(subject, cause, next string) {
	s.Problems = append(s.Problems, problem.Problem{Object: subject, Cause: cause, Next: next})
}

func (s *Step) warn(subject, cause, next string) {
	s.Problems = append(s.Problems, problem.Problem{Warning: true, Object: subject, Cause: cause, Next: next})
}
