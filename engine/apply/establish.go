package apply

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/object"
)

const (
	announcementPoll = 100 * time.Millisecond
	// announcementPatience is how long discovery may stand still before the CRDs themselves are asked why.
	announcementPatience = 3 * time.Second
)

// discovery is what came of waiting for the API server to announce some CRDs' kinds.
type discovery struct {
	unannounced  []object.Object
	lastProgress time.Time
}

// followCRDs starts to wait for CRDs that were just written. The step goes on meanwhile, with what cannot use their kinds.
func (j *job) followCRDs(ctx context.Context, crds []object.Object) {
	progress := j.progress // a rollback replaces it
	result := make(chan discovery, 1)
	j.establishing = append(j.establishing, result)
	go func() {
		result <- pollDiscovery(ctx, j.cluster, progress, crds)
		j.defined.reach()
	}()
}

// pollDiscovery returns when all the CRDs are announced, ctx ends, or discovery has stood still for too long.
func pollDiscovery(ctx context.Context, cluster *kube.Cluster, progress *progress, crds []object.Object) discovery {
	lastProgress := time.Now()
	_ = wait.PollUntilContextCancel(ctx, announcementPoll, true, func(ctx context.Context) (bool, error) {
		left := cluster.Unannounced(ctx, crds)
		for _, crd := range crds {
			if !slices.Contains(left, crd) {
				progress.mark(object.RefOf(crd), true, "established", "")
				lastProgress = time.Now()
			}
		}
		crds = left
		return len(crds) == 0 || time.Since(lastProgress) > announcementPatience, nil
	})
	return discovery{unannounced: crds, lastProgress: lastProgress}
}

// awaitKindsFor holds back a wave that may use the step's new kinds, or start pods that do.
func (j *job) awaitKindsFor(ctx context.Context, w wave) error {
	if w < workloads {
		return nil
	}
	return j.awaitEstablished(ctx)
}

// awaitEstablished waits until the kinds of all the CRDs that the step has written can be used.
func (j *job) awaitEstablished(ctx context.Context) error {
	var subjects []health.Subject
	for _, result := range j.establishing {
		found := <-result
		j.established = found.lastProgress
		for _, crd := range found.unannounced {
			subjects = append(subjects, health.Subject{Ref: object.RefOf(crd), UID: crd.GetUID()})
		}
	}
	j.establishing = nil

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(subjects) > 0:
		return j.wait(ctx, subjects) // their own status says what is wrong
	}
	return nil
}

// newKindPenalty is how long the API server holds every create of a kind that was established less than this long ago.
const newKindPenalty = 2 * time.Second

// sitOutPenalty waits until the step's kinds no longer count as new, which is quicker than being held.
// The server keeps the time of establishment in whole seconds.
func (j *job) sitOutPenalty(ctx context.Context) {
	select {
	case <-time.After(time.Until(j.established.Truncate(time.Second).Add(newKindPenalty))):
	case <-ctx.Done():
	}
}
