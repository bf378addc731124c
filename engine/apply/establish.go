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

// followCRDs starts to wait for CRDs that were just written. The step goes on meanwhile, with what cannot use their kinds.
func (j *job) followCRDs(ctx context.Context, crds []object.Object) {
	progress, unannounced := j.progress, make(chan []object.Object, 1)
	j.establishing = append(j.establishing, unannounced)
	go func() {
		unannounced <- pollDiscovery(ctx, j.cluster, progress, crds)
		j.defined.reach()
	}()
}

// pollDiscovery returns the CRDs that are still not announced when ctx ends, or discovery has stood still for too long.
func pollDiscovery(ctx context.Context, cluster *kube.Cluster, progress *progress, crds []object.Object) []object.Object {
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
	return crds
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
	for _, unannounced := range j.establishing {
		for _, crd := range <-unannounced {
			subjects = append(subjects, health.Subject{Ref: object.RefOf(crd), UID: crd.GetUID()})
		}
	}
	if j.establishing != nil {
		j.establishing, j.established = nil, time.Now()
	}

	if len(subjects) == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return j.wait(ctx, subjects)
}

// newKindPenalty is how long the API server holds a create, if the kind's CRD has been established for less than that.
const newKindPenalty = 2 * time.Second

// sitOutPenalty waits for the rest of that time, which is less than all of it. The server counts from a whole second.
func (j *job) sitOutPenalty(ctx context.Context) {
	select {
	case <-time.After(time.Until(j.established.Truncate(time.Second).Add(newKindPenalty))):
	case <-ctx.Done():
	}
}
