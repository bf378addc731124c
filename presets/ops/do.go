package ops

import (
	"context"
	"errors"
	"time"

	"meshup/engine/event"
	"meshup/engine/problem"
)

// ErrDeclined says that the user saw the plan and said no.
var ErrDeclined = errors.New("declined; nothing was changed")

const maxReplans = 5

// Do plans an intent, has confirm approve it, and runs it. If the cluster moved
// in between, it plans again and asks again. A plan with problems is not offered to confirm.
func (s *Session) Do(ctx context.Context, intent Intent, confirm func(*Change) (bool, error), emit event.Sink) (*Result, error) {
	for range maxReplans {
		change, err := s.Plan(ctx, intent, Observer{})
		if err != nil {
			return nil, err
		}
		if change.Err() != nil {
			return nil, change.Plan.AllProblems()
		}
		if approved, err := confirm(change); err != nil {
			return nil, err
		} else if !approved {
			return nil, ErrDeclined
		}
		result, err := s.Run(ctx, change, emit)
		if !errors.Is(err, ErrStale) {
			return result, err
		}
		emit(event.Event{Time: time.Now(), Type: event.Notice, Message: err.Error() + "; planning again"})
	}
	return nil, problem.Problem{Object: "the cluster", Cause: "kept changing between each plan and its start", Next: "find what else is writing to these objects, then run the same command again"}
}
