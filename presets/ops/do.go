package ops

import (
	"context"
	"errors"
	"time"

	"meshup/engine/event"
	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/presets/ops/change"
)

var (
	// ErrStale says that the cluster moved after the preview, and nothing was written.
	ErrStale = change.ErrStale
	// ErrDeclined says that the user saw the plan and said no.
	ErrDeclined = errors.New("declined; nothing was changed")
)

// MaxReplans is how often an intent is planned again, unasked, for a cluster that keeps moving.
const MaxReplans = change.MaxReplans

// Plan works out what an intent would do, and writes nothing. Its error is for
// what leaves no plan to show: no cluster, a bad config, a step that is refused.
func (s *Session) Plan(ctx context.Context, intent Intent, observer Observer) (*Change, error) {
	planned, err := s.plan(ctx, intent, observer)
	if err != nil {
		return nil, change.Clean(ctx, err)
	}
	return planned, nil
}

func (s *Session) plan(ctx context.Context, intent Intent, observer Observer) (*Change, error) {
	file, err := s.fileFor(intent)
	if err != nil {
		return nil, err
	}
	conn, err := s.connection(file)
	if err != nil {
		return nil, err
	}
	if intent.Reviewed != nil && conn.Context == "" {
		conn = s.connectionLike(intent.Config)
	}

	cluster, err := kube.Connect(ctx, conn)
	if err != nil {
		return nil, err
	}
	if intent.Reviewed != nil {
		if err := checkSameCluster(ctx, cluster, intent.Reviewed.Cluster); err != nil {
			return nil, err
		}
	}
	return s.driver.Plan(ctx, cluster, intent, file, observer)
}

// Run carries out a change. emit gets one event at a time, and none after Run returns.
// The error is ErrStale, or the problems that block the change. All else is in the result.
func (s *Session) Run(ctx context.Context, c *Change, emit event.Sink) (*Result, error) {
	return s.driver.Run(ctx, c, emit)
}

// Do plans an intent, has confirm approve it, and runs it. If the cluster moved
// in between, it plans again and asks again. A plan with problems is not offered to confirm.
func (s *Session) Do(ctx context.Context, intent Intent, confirm func(*Change) (bool, error), emit event.Sink) (*Result, error) {
	for range MaxReplans {
		planned, err := s.Plan(ctx, intent, Observer{RunsAtOnce: true})
		if err != nil {
			return nil, err
		}
		if planned.Err() != nil {
			return nil, planned.Plan.AllProblems()
		}

		approved, err := confirm(planned)
		if err != nil {
			return nil, err
		}
		if !approved {
			return nil, ErrDeclined
		}

		result, err := s.Run(ctx, planned, emit)
		if !errors.Is(err, ErrStale) {
			return result, err
		}
		emit(event.Event{Time: time.Now(), Type: event.Notice, Message: err.Error() + "; planning again"})
	}
	return nil, problem.Problem{
		Object: "the cluster", Cause: "kept changing between each plan and its start",
		Next: "find what else is writing to these objects, then run the same command again",
	}
}
