package apply

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/plan"
)

const (
	announcementPoll = 100 * time.Millisecond
	// announcementPatience is how long discovery may stand still before the CRDs themselves are asked why.
	announcementPatience = 3 * time.Second
)

// awaitEstablished waits until the CRDs' kinds can be used.
func (j *job) awaitEstablished(ctx context.Context, crds []object.Object) error {
	lastProgress := time.Now()
	err := wait.PollUntilContextCancel(ctx, announcementPoll, true, func(ctx context.Context) (bool, error) {
		left := j.cluster.Unannounced(ctx, crds)
		for _, crd := range crds {
			if !slices.Contains(left, crd) {
				j.progress.mark(object.RefOf(crd), true, "established", "")
				lastProgress = time.Now()
			}
		}
		crds = left
		return len(crds) == 0 || time.Since(lastProgress) > announcementPatience, nil
	})
	if err != nil {
		return context.Cause(ctx)
	}

	var subjects []health.Subject
	for _, crd := range crds {
		subjects = append(subjects, health.Subject{Ref: object.RefOf(crd), UID: crd.GetUID()})
	}
	return j.wait(ctx, subjects)
}

const (
	// definingAtOnce is low because the API server establishes CRDs one at a time. Sent all at once, they would all be late.
	definingAtOnce = 1
	// longestQueue keeps a step that hangs from holding up those behind it.
	longestQueue = 10 * time.Second
)

// queueDefinitions orders the steps that start by writing CRDs: first those with the most waiting ahead of them.
func queueDefinitions(jobs []*job) {
	jobs = slices.DeleteFunc(jobs, func(j *job) bool { return len(j.step.Needs) > 0 || !writesCRDs(j.step.All()) })
	slices.SortStableFunc(jobs, func(a, b *job) int { return b.waitsAhead - a.waitsAhead })
	for i := definingAtOnce; i < len(jobs); i++ {
		jobs[i].definesAfter = jobs[i-definingAtOnce]
	}
}

func writesCRDs(changes []*plan.Change) bool {
	return slices.ContainsFunc(changes, func(c *plan.Change) bool { return c.Ref.Kind == object.KindCRD && c.Wanted != nil && c.Op.Writes() })
}

// awaitTurnToDefine returns when the step ahead in the queue has its CRDs established, or has ended.
func (j *job) awaitTurnToDefine(ctx context.Context) {
	ahead := j.definesAfter
	if ahead == nil {
		return
	}
	j.progress.say(event.Waiting, "lets "+ahead.step.Name+" write its CRDs first")
	select {
	case <-ahead.defined:
	case <-ahead.ended:
	case <-time.After(longestQueue):
	case <-ctx.Done():
	}
}

// ownWaits counts how often in a row a step waits for pods to start: for each hook, for its workloads, and for an operator's.
func ownWaits(step *plan.Step) (waits int) {
	if !step.Writes() {
		return 0
	}
	for _, hook := range step.Hooks() {
		if waveOf(object.RefOf(hook)) == workloads {
			waits++
		}
	}
	waves := map[wave]bool{}
	for _, subject := range health.Subjects(step.Content.Objects, step.Ready) {
		waves[waveOf(subject.Ref)] = true
	}
	for _, startsPods := range []wave{workloads, customResources} {
		if waves[startsPods] {
			waits++
		}
	}
	return waits
}
