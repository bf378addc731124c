package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"meshup/engine/diff"
	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
)

// A step's objects are written in waves, each wave in parallel.
type wave int

const (
	definitions wave = iota // namespaces and CRDs
	support                 // what a pod needs to be admitted and to start
	workloads
	customResources
	apiExtensions // last, since a webhook would refuse writes until its pod is up
)

func waveOf(ref object.Ref) wave {
	switch {
	case ref.Kind == "Namespace", ref.Kind == object.KindCRD:
		return definitions
	case (health.Subject{Ref: ref}).ExtendsAPI():
		return apiExtensions
	case !scheme.Scheme.IsGroupRegistered(ref.GVK().Group):
		return customResources
	case slices.Contains([]string{"Pod", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "HorizontalPodAutoscaler", "Ingress"}, ref.Kind):
		return workloads
	}
	return support
}

func (j *job) writeAll(ctx context.Context, changes []*plan.Change) error {
	for w := definitions; w <= apiExtensions; w++ {
		batch := slices.DeleteFunc(slices.Clone(changes), func(c *plan.Change) bool { return c.Wanted == nil || waveOf(c.Ref) != w })
		written := make([]object.Object, len(batch))
		group, groupCtx := errgroup.WithContext(ctx)
		for i, change := range batch {
			group.Go(func() (err error) {
				written[i], err = j.write(groupCtx, change)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		if err := j.noteWritten(ctx, batch, written); err != nil {
			return err
		}
	}
	return nil
}

// noteWritten remembers what to wait for later, and waits now for CRDs, whose kinds the next waves may use.
func (j *job) noteWritten(ctx context.Context, batch []*plan.Change, written []object.Object) error {
	var crds []health.Subject
	for i, change := range batch {
		if written[i] == nil {
			continue
		}
		j.versions[change.Ref.Key()] = written[i]
		if change.Ref.Kind == object.KindCRD {
			j.cluster.Kinds.Learn(written[i])
			if !health.Established(written[i]) {
				crds = append(crds, health.Subject{Ref: change.Ref, UID: written[i].GetUID()})
			}
		}
	}
	return j.wait(ctx, crds)
}

// write makes one object as the plan wants it, and returns it as it then is.
func (j *job) write(ctx context.Context, c *plan.Change) (object.Object, error) {
	awaited := len(health.Subjects([]object.Object{c.Wanted}, j.step.Ready)) > 0 && (c.Ref.Kind != object.KindCRD || c.Live == nil)
	if !c.Op.Writes() {
		j.progress.mark(c.Ref, !awaited, "unchanged", "")
		return c.Live, nil
	}
	live := c.Live
	err := j.persist(ctx, c.Ref, func() (err error) {
		live, err = j.put(ctx, c, live)
		return err
	})
	if err != nil {
		return nil, err
	}
	done := map[plan.Op]string{plan.Create: "created", plan.Update: "updated", plan.Adopt: "adopted"}[c.Op]
	j.progress.mark(c.Ref, !awaited, done, "writing its objects")
	return live, nil
}

// put creates or patches. It returns the last that it knows of the live object even with an error, for the next try.
func (j *job) put(ctx context.Context, c *plan.Change, live object.Object) (object.Object, error) {
	client, served := j.cluster.Resource(c.Ref)
	if !served {
		return nil, problem.Problem{Object: c.Ref.String(), Cause: "the cluster does not serve its kind", Next: "install its CRD, then run the same command again"}
	}
	if live == nil {
		created, err := client.Create(ctx, forCreation(c.Wanted), metav1.CreateOptions{FieldManager: kube.FieldManager})
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		// Another step made it, or an attempt whose answer was lost did.
		if live, err = client.Get(ctx, c.Ref.Name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
		owner, _ := helm.Owner(live)
		if wantedOwner, _ := helm.Owner(c.Wanted); owner != wantedOwner && waveOf(c.Ref) != definitions {
			return nil, createdMeanwhile(c.Ref)
		}
	}
	comparison, err := diff.Compare(c.Previous, c.Wanted, live, j.step.NotDrift)
	if err != nil || !comparison.Changed() {
		return live, err
	}
	patchType, patch, err := comparison.Patch()
	if err != nil {
		return live, err
	}
	patched, err := client.Patch(ctx, c.Ref.Name, patchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if apierrors.IsNotFound(err) && c.MarksOnly {
		return nil, nil
	} else if apierrors.IsNotFound(err) {
		return j.put(ctx, c, nil)
	} else if err != nil {
		return live, err
	}
	return patched, nil
}

func createdMeanwhile(ref object.Ref) error {
	return problem.Problem{Object: ref.String(), Cause: "something else created it after the plan was made", Next: "run the same command again to see a new plan"}
}

func forCreation(o object.Object) object.Object {
	if o.GetKind() == "Namespace" {
		o = object.WithOwnMetadata(o)
		object.Annotate(o, record.CreatedAnnotation, "true")
	}
	return o
}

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
		return kube.Passing(err) && time.Since(began) < kube.RetryBound ||
			apierrors.IsNotFound(err) && waveOf(ref) == customResources && time.Since(began) < kindSettling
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
