package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// compare reads the live objects and decides each one's operation.
func (r *run) compare(ctx context.Context, step *Step) error {
	previous := byKey(step.previous)
	for _, o := range step.Content.Objects {
		change := &Change{Ref: object.RefOf(o), Wanted: helm.Owned(o, step.Content.Name, step.Content.Namespace)}
		if before := previous[change.Ref.Key()]; before == o {
			change.Previous = change.Wanted
		} else if before != nil {
			change.Previous = helm.Owned(before, step.Content.Name, step.Content.Namespace)
		}
		delete(previous, change.Ref.Key())
		step.Changes = append(step.Changes, change)
	}
	for _, o := range step.previous {
		if ref := object.RefOf(o); previous[ref.Key()] != nil {
			step.Changes = append(step.Changes, &Change{Ref: ref, Previous: o})
		}
	}
	return r.decideAll(ctx, step)
}

func (r *run) decideAll(ctx context.Context, step *Step) error {
	var mu sync.Mutex
	var found problem.List
	group, ctx := errgroup.WithContext(ctx)
	for i, change := range step.All() {
		direct := i < len(step.Direct)
		group.Go(func() (err error) {
			if change.Live, err = r.live.get(change.Ref); err != nil {
				return err
			}
			r.Masker.Add(diff.SecretsIn(change.Live)...)
			problems := problem.From(r.decide(ctx, step, change, direct))

			mu.Lock()
			defer mu.Unlock()
			found = append(found, problems...)
			return nil
		})
	}

	err := group.Wait()
	slices.SortFunc(found, func(a, b problem.Problem) int { return strings.Compare(a.Object, b.Object) })
	step.Problems = append(step.Problems, condense(found)...)
	return err
}

// condense turns one cause that many objects share into one problem.
func condense(problems problem.List) (out problem.List) {
	others := map[int]int{}
	for _, p := range problems {
		if i := slices.IndexFunc(out, func(q problem.Problem) bool { return q.Cause == p.Cause && q.Next == p.Next }); i >= 0 {
			others[i]++
		} else {
			out = append(out, p)
		}
	}
	for i, n := range others {
		out[i].Object += fmt.Sprintf(" and %d more", n)
	}
	return out
}

// decide classifies one object. What it returns is a problem of the step, which may be only a warning.
func (r *run) decide(ctx context.Context, step *Step, c *Change, direct bool) (err error) {
	c.Op = None
	c.rerendered = c.Previous != c.Wanted
	switch {
	case c.Wanted == nil:
		c.Op = r.fateOfLeaver(step, c, direct)
		return nil
	case c.Live == nil && c.MarksOnly:
		return nil
	case c.Live == nil:
		if c.Previous != nil && c.rerendered {
			comparison, err := diff.Compare(c.Previous, c.Wanted, c.Previous, step.NotDrift)
			c.rerendered = err != nil || comparison.Rerendered()
		}
		c.Op, c.Drift = Create, step.drifted(c, direct)
		if c.Drift && expires(c.Wanted) {
			c.Op, c.Drift = None, false
		}
		return r.validate(c)
	case c.Live.GetDeletionTimestamp() != nil && !c.MarksOnly:
		return problem.Problem{
			Object: c.Ref.String(), Cause: "is being deleted", Evidence: c.Live.GetFinalizers(),
			Next: "wait until it is gone; if it hangs, find out why its finalizers are not cleared",
		}
	}
	return r.decideExisting(ctx, step, c, direct)
}

// drifted reports whether an object that needs a write does so only because the cluster moved.
func (s *Step) drifted(c *Change, direct bool) bool {
	return !direct && !c.rerendered && s.Latest == s.Deployed
}

// owns reports whether a live object is marked as part of the step's release.
func (s *Step) owns(live object.Object) bool {
	name, namespace := helm.Owner(live)
	return name != "" && name == s.Content.Name && namespace == s.Content.Namespace
}

// decideExisting is decide for an object that is both wanted and there.
func (r *run) decideExisting(ctx context.Context, step *Step, c *Change, direct bool) error {
	holder, err := r.otherHolder(ctx, step, c, direct)
	if err != nil {
		return err
	}
	if holder != nil && !direct {
		return heldBy(holder, c.Ref)
	}
	if holder != nil && c.Ref.Kind == object.KindCRD {
		return nil // whoever installed it also upgrades it
	}

	isDowngrade := newerCRD(c.Wanted, c.Live)
	if foreignCRD(step, c) {
		if isDowngrade && direct {
			return nil
		}
		if warning := narrowing(c); warning != nil && !isDowngrade {
			return warning
		}
	}

	if isDowngrade {
		c.Previous, c.Wanted = nil, onlyMarks(c.Wanted)
	} else if version := strandedVersion(c.Wanted, c.Live); version != "" {
		return problem.Problem{
			Object: c.Ref.String(), Cause: fmt.Sprintf("has objects stored as %s, which this version drops", version),
			Next: "choose a version that still has it, or migrate the stored objects first",
		}
	}

	err = r.withCPU(func() (err error) {
		c.comparison, err = diff.Compare(c.Previous, c.Wanted, c.Live, step.NotDrift)
		return err
	})
	if err != nil {
		return invalid(c, err)
	}

	c.rerendered = c.comparison.Rerendered()
	if !c.comparison.Changed() {
		return nil
	}

	c.Op, c.Drift = Update, step.drifted(c, direct)
	if !direct && c.Previous == nil && !step.owns(c.Live) {
		c.Op = Adopt
	}
	return r.rehearse(ctx, c, direct)
}

// onlyMarks keeps of an object just what ties it to its release.
func onlyMarks(o object.Object) object.Object {
	marks := object.New(object.RefOf(o), nil)
	if name, namespace := helm.Owner(o); name != "" {
		marks = helm.Owned(marks, name, namespace)
		object.Annotate(marks, helm.PolicyAnnotation, helm.PolicyKeep)
	}
	return marks
}

func (r *run) validate(c *Change) error {
	if c.Ref.Kind == object.KindCRD {
		return nil // large, and generated rather than templated
	}
	return invalid(c, diff.Validate(c.Wanted))
}

func invalid(c *Change, err error) error {
	if err == nil {
		return nil
	}
	return problem.Problem{
		Object: c.Ref.String(), Cause: err.Error(),
		Next: "correct the value or patch that produces this field; a number that is meant as text needs quotes",
	}
}

// fateOfLeaver decides about an object that the step no longer renders.
func (r *run) fateOfLeaver(step *Step, c *Change, direct bool) Op {
	if c.Live == nil {
		return None
	}
	movedAway := !direct && !step.owns(c.Live)
	aboutToMove := r.claims()[c.Ref.Key()] != nil
	// Helm's uninstall reads the mark in the manifest, and its upgrade the live one.
	markedToStay := helm.Kept(c.Live) || step.Action == Remove && c.Previous != nil && helm.Kept(c.Previous)
	switch {
	case movedAway, aboutToMove:
		return None
	case r.deletesData(step):
		return Delete
	case direct, HoldsData(c.Ref), markedToStay:
		return Keep
	}
	return Delete
}
