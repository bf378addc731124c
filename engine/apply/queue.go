package apply

import (
	"context"
	"slices"
	"time"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/plan"
)

// longestQueue keeps a step that hangs from holding up those behind it.
const longestQueue = 10 * time.Second

// queueDefinitions orders the steps that start by writing CRDs: first those with the most waiting ahead of them.
// The API server establishes CRDs one at a time, so if all were sent at once, all would be late.
func queueDefinitions(jobs []*job) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return len(j.step.Needs) > 0 || !writesCRDs(j.step.All()) })
	slices.SortStableFunc(jobs, func(a, b *job) int { return b.waitsAhead - a.waitsAhead })
	for i := 1; i < len(jobs); i++ {
		jobs[i].definesAfter = jobs[i-1]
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
	j.progress.say(event.Waiting, "lets "+ahead.name+" write its CRDs first")
	if j.step.Revise && j.step.Late == nil {
		j.release = helm.NewRelease(j.step.Content) // writing out CRDs takes a while, and those behind would wait for it
	}

	select {
	case <-ahead.defined.reached:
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
