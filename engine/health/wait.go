package health

import (
	"context"
	"errors"
	"slices"
	"time"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

// ErrTimeout is the cause to give a context whose end should be explained by a diagnosis.
var ErrTimeout = errors.New("timed out")

// Waiter waits for subjects to be ready.
type Waiter struct {
	Hub     *watch.Hub
	Cluster *kube.Cluster
	// Promised, if set, reports whether some controller has been asked to make a missing object.
	Promised func(object.Ref) bool
}

// Wait reports the subjects' statuses after each change, until all are ready.
// It fails with a diagnosis as soon as one of them cannot recover unaided, or
// when ctx ends with ErrTimeout.
func (w Waiter) Wait(ctx context.Context, subjects []Subject, report func([]Status)) error {
	var statuses []Status
	troubledSince, excused := map[string]time.Time{}, excuses{}
	err := w.Hub.Until(ctx, func() (done bool, again time.Duration, err error) {
		statuses = make([]Status, len(subjects))
		for i, subject := range subjects {
			statuses[i] = Check(w.Hub, subject)
		}
		report(statuses)
		done = true
		othersStart := slices.ContainsFunc(statuses, func(s Status) bool { return s.Starting })
		for _, status := range statuses {
			done = done && status.Ready
			key, trouble := status.Ref.Key(), status.Trouble
			if trouble == nil || excused.cover(key, trouble, othersStart) || !trouble.Hopeless || w.promised(trouble) {
				delete(troubledSince, key)
				continue
			}
			if troubledSince[key].IsZero() {
				troubledSince[key] = time.Now()
			}
			left := trouble.Grace - time.Since(troubledSince[key])
			if left <= 0 && !w.arrived(ctx, trouble) {
				return false, 0, w.Explain(ctx, *trouble)
			} else if left <= 0 {
				troubledSince[key], left = time.Now(), trouble.Grace
			}
			if again == 0 || left < again {
				again = left
			}
		}
		return done, again, nil
	})
	if errors.Is(err, ErrTimeout) {
		return w.timedOut(ctx, statuses)
	}
	return err
}

// excuses holds the headline of each subject's secondary trouble, as it stood while another subject was starting.
type excuses map[string]string

// cover reports whether a trouble may only come of that start. A crash stays
// covered until the kubelet has tried again, which changes its headline.
func (e excuses) cover(key string, trouble *Trouble, othersStart bool) bool {
	if trouble.Secondary && othersStart {
		e[key] = trouble.Headline()
		return true
	}
	return trouble.Missing == nil && e[key] == trouble.Headline()
}

func (w Waiter) promised(trouble *Trouble) bool {
	return trouble.Missing != nil && w.Promised != nil && w.Promised(*trouble.Missing)
}

// arrived reports whether what a pod was missing has been made since; the kubelet takes a while to try again.
func (w Waiter) arrived(ctx context.Context, trouble *Trouble) bool {
	if trouble.Missing == nil {
		return false
	}
	found, _ := w.Cluster.Get(ctx, *trouble.Missing) // if it cannot be read, the pod's own word stands
	return found != nil
}

func (w Waiter) timedOut(ctx context.Context, statuses []Status) error {
	var problems problem.List
	statuses = slices.DeleteFunc(slices.Clone(statuses), func(s Status) bool { return s.Ready })
	for _, status := range statuses {
		if status.Trouble != nil {
			problems = append(problems, w.Explain(ctx, *status.Trouble))
		}
	}
	if len(problems) == 0 {
		for _, status := range statuses {
			problems = append(problems, problem.Problem{
				Object: status.Ref.String(), Cause: status.Message,
				Next: "look at its logs and events; if it is only slow, run again with a longer --timeout",
			})
		}
	}
	problems[0].Cause += " (timed out)"
	return problems
}
