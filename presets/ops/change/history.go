package change

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/kube"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
)

// enterHistory stores the run as unfinished. The function that it returns stores how the run ended.
// A history that cannot be kept is worth a notice, but stops no change.
func (r *run) enterHistory(ctx context.Context, c *Change) (conclude func(ctx context.Context, result *Result)) {
	cluster := r.first.from.Cluster
	entry := &record.Run{
		Format: record.Format, Started: cluster.Now().UTC(), Outcome: record.Unfinished,
		Command: c.asked.String(), Kind: string(c.asked.Command),
		Before: r.first.from.stored, After: r.first.built.Record, Revisions: revisionsBefore(c.Plan),
	}
	entry.After = cmp.Or(entry.After, entry.Before)
	for _, step := range c.Plan.Steps {
		if step.Action == plan.Install {
			entry.Installed = append(entry.Installed, step.Name)
		}
	}
	if err := addToHistory(ctx, cluster, entry); err != nil {
		r.notice("this run is not kept in the history: %s", problem.From(err)[0].Headline())
		return func(context.Context, *Result) {}
	}

	return func(ctx context.Context, result *Result) {
		if r.erased || lostLock(ctx) {
			return
		}
		ctx, cancel := evenIfInterrupted(ctx)
		defer cancel()
		entry.Outcome = outcomeOf(result)
		entry.After = cmp.Or(r.stored, entry.Before)
		if err := record.Save(ctx, cluster, entry.Object()); err != nil && ctx.Err() == nil {
			r.notice("the history shows this run as unfinished: %s", problem.From(err)[0].Headline())
		}
	}
}

func revisionsBefore(p *plan.Plan) map[string]int {
	revisions := map[string]int{}
	for _, step := range p.Steps {
		if step.Writes() && step.Deployed != nil {
			revisions[step.Name] = step.Deployed.Revision()
		}
	}
	return revisions
}

// addToHistory gives the entry its ID and its author, stores it, and drops the oldest.
func addToHistory(ctx context.Context, cluster *kube.Cluster, entry *record.Run) error {
	var ids []int
	var reads errgroup.Group
	reads.Go(func() (err error) {
		ids, err = record.RunIDs(ctx, cluster)
		return err
	})
	reads.Go(func() error {
		entry.Who = whoAmI(ctx, cluster)
		return nil
	})
	if err := reads.Wait(); err != nil {
		return err
	}

	entry.ID = 1
	if len(ids) > 0 {
		entry.ID = ids[len(ids)-1] + 1
	}
	var writes errgroup.Group
	writes.Go(func() error { return record.Save(ctx, cluster, entry.Object()) })
	for _, id := range ids[:max(0, len(ids)+1-record.KeptRuns)] {
		writes.Go(func() error { return cluster.Delete(ctx, record.RunRef(id)) })
	}
	return writes.Wait()
}

// whoAmI asks the API server. One from before Kubernetes 1.28 cannot say, and this machine's word is then marked as such.
func whoAmI(ctx context.Context, cluster *kube.Cluster) string {
	review, err := cluster.Typed.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return identity() + " (unverified)"
	}
	return review.Status.UserInfo.Username
}

func outcomeOf(result *Result) record.Outcome {
	switch {
	case result.OK():
		return record.Done
	case result.Interrupted:
		return record.Stopped
	case result.WayBack != nil && result.WayBack.OK():
		return record.RolledBack
	}
	return record.Failed
}

// evenIfInterrupted gives a last record a moment to be written after an interrupt.
func evenIfInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
}
