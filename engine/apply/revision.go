package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	"meshup/engine/helm"
	"meshup/engine/lock"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// begin stores the step's revision as pending. Like Helm, it trims the history now, so that failures do not pile up.
func (j *job) begin(ctx context.Context) (*helm.Release, error) {
	store, latest := j.Planner.Store, j.step.Latest
	if latest != nil && latest.Status().Pending() {
		if err := store.Update(ctx, latest.With(helm.Failed, "Interrupted")); err != nil {
			return nil, err
		}
	}

	status := helm.PendingUpgrade
	if j.step.Deployed == nil {
		status = helm.PendingInstall
	}
	if j.release == nil {
		j.release = helm.NewRelease(j.step.Content)
	}
	revision := j.release.Next(latest, j.cluster.Now()).With(status, j.verb()+" underway")
	if err := store.Create(ctx, revision); err != nil {
		return nil, err
	}
	return revision, store.Forget(ctx, helm.Excess(j.step.History, j.step.Deployed))
}

func (j *job) verb() string {
	if j.step.RollsBack {
		return fmt.Sprintf("Rollback to %d", j.step.Deployed.Revision())
	}
	return map[plan.Action]string{plan.Install: "Install", plan.Upgrade: "Upgrade", plan.Repair: "Repair"}[j.step.Action]
}

// markDeployed supersedes the old revision first: planning reads a superseded
// one as the last good one, whereas two deployed ones would never be tidied.
func (j *job) markDeployed(ctx context.Context, revision *helm.Release) error {
	store, old := j.Planner.Store, j.step.Deployed
	if old != nil && old.Status() == helm.Deployed {
		if err := store.Update(ctx, old.With(helm.Superseded, "")); err != nil {
			return err
		}
	}
	return store.Update(ctx, revision.With(helm.Deployed, j.verb()+" complete"))
}

// markFailed is best effort: a revision left pending is mended by the next run just the same.
func (j *job) markFailed(ctx context.Context, revision *helm.Release, cause error) {
	if errors.Is(context.Cause(ctx), lock.ErrLost) {
		return
	}
	description := j.verb() + " failed: " + j.Planner.Masker.Safe(problem.From(cause)[0].Headline())
	if errors.Is(ctx.Err(), context.Canceled) {
		description = "Interrupted"
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = j.Planner.Store.Update(ctx, revision.With(helm.Failed, description))
}
