package apply

import (
	"context"
	"slices"
	"strings"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/values"
)

// awaitReady waits until the component is usable. hooks runs once its workloads
// are up, since a hook may be what completes a webhook.
func (j *job) awaitReady(ctx context.Context, hooks func() error) error {
	var objects []object.Object
	for _, change := range j.step.All() {
		if excused := j.OnlyNeeded && !j.step.Writes() && servesSomeNodes(change.Live); !excused && change.Wanted != nil && change.Ref.Kind != object.KindCRD {
			objects = append(objects, change.Wanted)
		}
	}
	var first, apiExtensions []health.Subject
	for _, subject := range health.Subjects(objects, j.step.Ready) {
		if written := j.versions[subject.Key()]; written != nil {
			subject.UID, subject.Generation = written.GetUID(), written.GetGeneration()
		}
		switch {
		case subject.Elsewhere:
			j.progress.mark(subject.Ref, true, "in place", "")
		case subject.ExtendsAPI():
			apiExtensions = append(apiExtensions, subject)
		default:
			first = append(first, subject)
		}
	}
	if err := j.wait(ctx, first); err != nil {
		return err
	}
	if err := hooks(); err != nil {
		return err
	}
	if err := j.wait(ctx, apiExtensions); err != nil || !j.step.Writes() && !j.needed {
		return err
	}
	for _, probe := range j.step.Probes {
		if err := j.probe(ctx, probe); err != nil {
			return err
		}
	}
	return nil
}

// servesSomeNodes is enough of an agent that a step only needs: a large cluster always has a node that is down.
func servesSomeNodes(live object.Object) bool {
	return live != nil && live.GetKind() == "DaemonSet" && object.Map(live.Object, "status")["numberAvailable"] != nil
}

func (j *job) wait(ctx context.Context, subjects []health.Subject) error {
	following := false
	follow := func() {
		if !following {
			following = true
			for _, subject := range subjects {
				j.follow(ctx, subject.Ref)
			}
		}
	}
	return health.Waiter{Hub: j.Hub, Cluster: j.cluster, Promised: j.promises}.Wait(ctx, subjects, func(statuses []health.Status) {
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
		if waveOf(ref) != customResources || ref.Namespace != secret.Namespace || ref.Kind != "Certificate" && !strings.HasSuffix(ref.Kind, "Secret") {
			return false
		}
		return ref.Name == secret.Name || slices.ContainsFunc(values.Leaves(object.Map(o.Object, "spec")), func(leaf values.Leaf) bool { return leaf.Value == secret.Name })
	})
}
