package plan

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"meshup/engine/object"
)

var errMoved = errors.New("the cluster moved")

// Stale reports whether the cluster has moved since the plan was made, so that
// applying it would not do what its preview showed.
func (p *Planner) Stale(ctx context.Context, plan *Plan) (bool, error) {
	r := p.newRun(ctx, Request{})
	group, ctx := errgroup.WithContext(ctx)
	for _, step := range plan.Steps {
		group.Go(func() error {
			gained, err := r.gainedContents(ctx, step)
			if gained {
				return errMoved
			}
			return err
		})
		if step.Release != nil {
			group.Go(func() error {
				history, err := p.Store.History(ctx, step.Release.Namespace, step.Release.Name)
				if err == nil && !slices.Equal(history, step.History) {
					return errMoved
				}
				return err
			})
		}
		for _, change := range step.All() {
			// A create is not checked here: it fails by itself if the object has appeared.
			if !step.Writes() || change.Live == nil || change.Ref.Kind == object.KindCRD && !change.Op.Writes() {
				continue
			}
			group.Go(func() error {
				live, err := r.live.get(change.Ref)
				if err == nil && change.moved(live) {
					return errMoved
				}
				return err
			})
		}
	}

	err := group.Wait()
	if errors.Is(err, errMoved) {
		return true, nil
	}
	return false, err
}

func (c *Change) moved(live object.Object) bool {
	if live == nil {
		return c.Wanted != nil
	}
	return live.GetUID() != c.Live.GetUID() || c.comparison != nil && !reflect.DeepEqual(c.comparison.Project(live), c.comparison.Before)
}
