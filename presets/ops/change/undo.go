package change

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/source"
	"meshup/engine/values"
)

// notUndone warns of what the runs changed through something that no stored config holds.
func (c *Change) notUndone(ctx context.Context, now state) (warnings problem.List) {
	undone := c.Intent.Undoes
	if undone == nil || !c.Intent.Applies() {
		return nil
	}
	for _, step := range c.Plan.Steps {
		at := slices.IndexFunc(step.History, func(head helm.Head) bool { return head.Revision == undone.Revisions[step.Name] })
		if at < 0 || step.Release == nil || step.Release.Chart == (source.Ref{}) {
			continue
		}
		earlier, err := now.Store.Load(ctx, step.History[at])
		if err != nil {
			continue // going back does not depend on that revision
		}

		if left := leftAsItIs(step, earlier); len(left) > 0 {
			warnings = append(warnings, problem.Problem{
				Warning: true, Object: step.Name, Evidence: left,
				Cause: fmt.Sprintf("does not go back in full, since the config from before run %d does not hold all that it was made from", undone.Run),
				Next:  "give it the earlier version, chart or secret yourself, and run `meshup apply`",
			})
		}
	}
	return warnings
}

// leftAsItIs lists where a step still differs from an earlier revision of its release.
func leftAsItIs(step *plan.Step, earlier *helm.Release) (left []string) {
	hasCRDs := slices.ContainsFunc(step.All(), func(change *plan.Change) bool { return change.Ref.Kind == object.KindCRD })
	localChart := step.Release.Chart.Path != "" && step.Content.Chart != nil
	switch {
	case ofMesh(step) && hasCRDs: // those never go back
	case earlier.Version() != step.Version:
		left = append(left, fmt.Sprintf("its version was %s, and will be %s", earlier.Version(), step.Version))
	case localChart && !earlier.HasFilesOf(step.Content.Chart):
		left = append(left, "the files of its chart have changed")
	}

	for _, key := range step.Content.SecretPaths {
		was, _ := values.Lookup(earlier.Values(), key)
		stays, _ := values.Lookup(step.Content.Values, key)
		if was != stays {
			left = append(left, "the secret value "+key+" has changed")
		}
	}
	return left
}

// restOfUndo says what is left after an undo that is a mesh's step, which moves only the proxies.
func (j job) restOfUndo() (notes []string) {
	if j.Undoes == nil || j.Undoes.Config == nil {
		return nil
	}
	reached, err := j.edited(j.base, len(j.procedure.Phases)-1)
	if err != nil {
		return nil // the plan reports it
	}
	differences := reached.Differences(j.Undoes.Config)
	if len(differences) == 0 {
		return nil
	}

	run := j.Undoes.Run
	return []string{
		fmt.Sprintf("Only the proxies went back. The config still differs from the one before run %d, under %s.", run, strings.Join(differences, ", ")),
		fmt.Sprintf("`meshup undo %d` takes back the rest.", run),
	}
}
