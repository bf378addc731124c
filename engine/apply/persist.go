package apply

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// kindSettling is how long the API server may take to route a kind whose CRD is established.
const kindSettling = 10 * time.Second

// persist repeats a write through passing errors. A webhook that is not up is
// waited for until the step's timeout, saying why.
func (j *job) persist(ctx context.Context, ref object.Ref, write func() error) error {
	var unanswered *health.Trouble
	began := time.Now()
	err := kube.RetryWhile(ctx, 24*time.Hour, func(err error) bool {
		if ctx.Err() != nil {
			return false
		}
		unanswered = nil
		if kube.WebhookDown(err) {
			unanswered = new(health.Unanswered(j.Hub, err.Error()))
			j.progress.warn(unanswered.Headline())
			began = time.Now()
			return true
		}
		mayPass := kube.Passing(err) && time.Since(began) < kube.RetryBound
		kindIsNew := apierrors.IsNotFound(err) && waveOf(ref) == customResources && time.Since(began) < kindSettling
		return mayPass || kindIsNew
	}, func() error {
		j.writes <- struct{}{}
		defer func() { <-j.writes }()
		return write()
	})
	_, explained := errors.AsType[problem.Problem](err)
	switch {
	case err == nil, explained:
		return err
	case errors.Is(context.Cause(ctx), health.ErrTimeout) && unanswered != nil:
		unanswered.Cause += " (timed out)"
		return unanswered.Problem
	}
	return kube.Explain("write", ref.String(), err)
}

// withWarnings returns a context for the writes of one object, whose warnings from the API server become the step's.
func (j *job) withWarnings(ctx context.Context, ref object.Ref) context.Context {
	return kube.OnWarning(ctx, func(message string) { j.progress.noteServerWarning(ref, message) })
}
