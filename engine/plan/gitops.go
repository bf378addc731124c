package plan

import (
	"maps"
	"slices"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// checkGitOps refuses to write what Flux or Argo CD would put back.
func (r *run) checkGitOps(step *Step) error {
	if r.Cluster == nil {
		return nil
	}
	if step.Release != nil {
		owner, err := r.gitOps.OfRelease(step.Release.Namespace, step.Release.Name)
		if err != nil {
			return err
		}
		if owner != nil {
			step.ManagedBy = owner
			step.Problems = append(step.Problems, owner.Refusal("release "+step.Release.Namespace+"/"+step.Release.Name))
			return nil
		}
	}

	var found problem.List
	for _, c := range step.All() {
		if c.Live == nil || !c.Op.Writes() {
			continue
		}
		problems, err := r.contestedByGit(step, c, slices.Contains(step.Direct, c))
		if err != nil {
			return err
		}
		found = append(found, problems...)
	}
	step.Problems = append(step.Problems, condense(found)...)
	return nil
}

func (r *run) contestedByGit(step *Step, c *Change, direct bool) (problem.List, error) {
	onlyLabels := c.MarksOnly || direct && c.Ref.Kind == "Namespace" && c.Op != Delete
	if onlyLabels {
		keys := c.overwrittenLabels()
		owner, err := r.gitOps.OfLabels(c.Live, keys)
		if owner == nil {
			return nil, err
		}
		return problem.List{owner.LabelRefusal(c.Ref, keys)}, nil
	}

	owner, err := r.gitOps.Of(c.Live)
	if owner == nil {
		return nil, err
	}
	if direct && c.Ref.Kind == object.KindCRD && c.Op != Delete {
		c.Op, c.comparison = None, nil // borrowed, like a CRD of another release
		return problem.List{{
			Warning: true, Object: c.Ref.String(), Cause: "is left as it is, since " + owner.String() + " manages it", Next: "keep it up to date in Git",
		}}, nil
	}
	if !direct {
		step.ManagedBy = owner
	}
	return problem.List{owner.Refusal(c.Ref.String())}, nil
}

// overwrittenLabels lists the live object's labels that the change removes, or gives another value.
func (c *Change) overwrittenLabels() []string {
	before, after := c.Live.GetLabels(), c.Outcome().GetLabels()
	maps.DeleteFunc(before, func(key, value string) bool { return after[key] == value })
	return slices.Sorted(maps.Keys(before))
}
