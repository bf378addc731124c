package apply

import (
	"context"
	"slices"
	"strings"
	"sync"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/values"
)

// awaitReady waits until the component is usable. hooks runs once its workloads
// are up, since a hook may be what completes a webhook. As under Helm, it does not wait for what an operator runs.
func (j *job) awaitReady(ctx context.Context, hooks func() error) error {
	if err := j.awaitEstablished(ctx); err != nil {
		return err
	}
	if !j.step.RollsBack { // the old revision's objects are not those that other steps wait for
		j.written.reach()
	}

	var first, afterHooks []health.Subject
	for _, subject := range j.subjects() {
		// A pod may be waiting for a Certificate's Secret, and then the Certificate is what can say why.
		isOperated := subject.Condition != nil && subject.Kind != "Certificate" && subject.Kind != "Issuer"
		switch {
		case subject.Elsewhere:
			j.progress.mark(subject.Ref, true, "in place", "")
		case subject.ExtendsAPI(), isOperated:
			afterHooks = append(afterHooks, subject)
		default:
			first = append(first, subject)
		}
	}

	looking, stopLooking := context.WithCancel(ctx)
	defer stopLooking()
	go health.Prefetch(looking, j.Hub, afterHooks)

	if err := j.wait(ctx, first); err != nil {
		return err
	}
	if err := hooks(); err != nil {
		return err
	}
	if err := j.wait(ctx, afterHooks); err != nil {
		return err
	}
	return j.probeAll(ctx)
}

// subjects lists what the step waits for, each tied to the copy that its write left.
func (j *job) subjects() []health.Subject {
	onlyNeeded := j.OnlyNeeded && !j.step.Writes()
	var objects []object.Object
	for _, change := range j.step.All() {
		switch {
		case change.Wanted == nil, change.Ref.Kind == object.KindCRD:
		case onlyNeeded && servesSomeNodes(change.Live):
		case change.Ref.Kind == "Job" && !change.Op.Writes():
			delete(j.versions, change.Ref.Key()) // its TTL may clear it away at any moment
			objects = append(objects, change.Wanted)
		default:
			objects = append(objects, change.Wanted)
		}
	}

	subjects := health.Subjects(objects, j.step.Ready)
	for i, subject := range subjects {
		if written := j.versions[subject.Key()]; written != nil {
			subjects[i].UID = written.GetUID()
			subjects[i].Generation = written.GetGeneration()
		}
	}
	return subjects
}

// servesSomeNodes is enough of an agent that a step only needs: its trouble on one node must not block the step.
func servesSomeNodes(live object.Object) bool {
	return live != nil && live.GetKind() == "DaemonSet" && object.Map(live.Object, "status")["numberAvailable"] != nil
}

func (j *job) wait(ctx context.Context, subjects []health.Subject) error {
	follow := sync.OnceFunc(func() {
		for _, subject := range subjects {
			j.follow(ctx, subject.Ref)
		}
	})

	waiter := health.Waiter{Hub: j.Hub, Cluster: j.cluster, Promised: j.promises, Rolling: j.step.Writes()}
	return waiter.Wait(ctx, subjects, func(statuses []health.Status) {
		// The logs of a component that is unchanged and well are of no interest.
		if j.step.Writes() || slices.ContainsFunc(statuses, func(s health.Status) bool { return !s.Ready && !s.Unknown }) {
			follow()
		}
		j.progress.observe(statuses)
	})
}

// promises reports whether the step asks for a Secret through a resource such as a Certificate or an ExternalSecret.
func (j *job) promises(secret object.Ref) bool {
	return slices.ContainsFunc(j.step.Content.Objects, func(o object.Object) bool {
		ref := object.RefOf(o)
		makesSecrets := waveOf(ref) == customResources && (ref.Kind == "Certificate" || strings.HasSuffix(ref.Kind, "Secret"))
		if !makesSecrets || ref.Namespace != secret.Namespace {
			return false
		}
		namesIt := func(leaf values.Leaf) bool { return leaf.Value == secret.Name }
		return ref.Name == secret.Name || slices.ContainsFunc(values.Leaves(object.Map(o.Object, "spec")), namesIt)
	})
}
