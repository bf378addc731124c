package plan

import (
	"context"
	"slices"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// HookEvent is the word in the names of the hooks that the step runs, as in pre-install.
func (s *Step) HookEvent() string {
	switch {
	case s.Action == Remove:
		return "delete"
	case s.RollsBack:
		return "rollback"
	case s.Deployed == nil:
		return "install"
	}
	return "upgrade"
}

// Hooks returns the hooks that the step will run.
func (s *Step) Hooks() []object.Object {
	if !s.Revise && s.Action != Remove {
		return nil
	}
	return slices.Concat(s.HooksAt("pre-"), s.HooksAt("post-"))
}

// HooksAt returns the hooks to run before ("pre-") or after ("post-") the step's writes.
// An install that is tried again does not repeat the hooks that are only for installing, and that have all run.
func (s *Step) HooksAt(when string) []object.Object {
	event := when + s.HookEvent()
	hooks := helm.HooksFor(s.Content.Hooks, event)

	// What holds data may be left from an earlier life of the release. Any other object was written after the hooks.
	writtenAfterHooks := func(c *Change) bool {
		return c.Previous != nil && c.Live != nil && !HoldsData(c.Ref) && !helm.Kept(c.Live)
	}
	if event != "pre-install" || !s.retriesInstall() || !slices.ContainsFunc(s.Changes, writtenAfterHooks) {
		return hooks
	}
	ran, _ := s.Latest.Hooks() // a hook that cannot be read is run again
	return slices.DeleteFunc(hooks, func(hook object.Object) bool {
		onlyForInstall := !helm.RunsAt(hook, "pre-upgrade")
		// One that is deleted when it has succeeded may be what the others need, such as their ServiceAccount.
		stays := hook.GetKind() == "Job" || hook.GetKind() == "Pod" || !helm.DeletedAt(hook, helm.OnSuccess)
		return onlyForInstall && stays && byKey(ran)[object.RefOf(hook).Key()] != nil
	})
}

// retriesInstall reports whether the release's only revisions are installs that did not finish.
func (s *Step) retriesInstall() bool {
	return s.Deployed == nil && s.Latest != nil && s.Latest.Status() != helm.Uninstalled && s.Latest.Status() != helm.Uninstalling
}

// checkHooks refuses to let a hook take the place of an object that no hook made.
func (r *run) checkHooks(_ context.Context, step *Step) error {
	named := slices.DeleteFunc(slices.Clone(step.Hooks()), func(hook object.Object) bool { return hook.GetName() == "" })
	for _, hook := range named {
		r.live.expect(object.RefOf(hook))
	}

	for _, hook := range named {
		ref := object.RefOf(hook)
		live, err := r.live.get(ref)
		if err != nil {
			return err
		}

		deletable := helm.DeletedAt(hook, helm.BeforeCreation) || helm.DeletedAt(hook, helm.OnSuccess) || helm.DeletedAt(hook, helm.OnFailure)
		switch {
		case live == nil, HoldsData(ref) && !deletable: // the hook uses it as it is
		case !step.MayReplace(live):
			step.Displaced = append(step.Displaced, live.GetUID())
			step.Problems = append(step.Problems, problem.Problem{
				Check: CheckHookReplaces, Object: ref.String(), Cause: "is not this release's, and a hook of the same name would replace it",
				Next: "rename or delete the object, or turn the hook off",
			})
		case HoldsData(ref) && helm.DeletedAt(hook, helm.BeforeCreation):
			step.warn(ref.String(), "is deleted with all that it holds, and made anew, since it is a hook", "save what you need first, or turn the hook off")
		}
	}
	return nil
}

// MayReplace reports whether one of the step's hooks may delete a live object of the same name.
func (s *Step) MayReplace(live object.Object) bool {
	return s.owns(live) || helm.IsHook(live) || slices.Contains(s.Displaced, live.GetUID())
}
