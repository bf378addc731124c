package apply

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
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

var workloadKinds = []string{
	"Pod", "ReplicationController", "ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "HorizontalPodAutoscaler", "Ingress",
}

func waveOf(ref object.Ref) wave {
	switch {
	case ref.Kind == "Namespace", ref.Kind == object.KindCRD:
		return definitions
	case (health.Subject{Ref: ref}).ExtendsAPI():
		return apiExtensions
	case !scheme.Scheme.IsGroupRegistered(ref.GVK().Group):
		return customResources
	case slices.Contains(workloadKinds, ref.Kind):
		return workloads
	}
	return support
}

// precedes reports whether, of two objects in one wave, the first has to be written before the other.
func precedes(first, then object.Object) bool {
	sameNamespace := first.GetNamespace() == then.GetNamespace()
	switch then.GetKind() {
	case "RoleBinding", "ClusterRoleBinding": // without the right to bind any role, a user may bind only one that exists
		role := object.Map(then.Object, "roleRef")
		return role["kind"] == first.GetKind() && role["name"] == first.GetName() && (sameNamespace || first.GetKind() == "ClusterRole")
	case "Secret": // Kubernetes deletes the token of an account that does not exist
		return first.GetKind() == "ServiceAccount" && sameNamespace && object.Annotation(then, corev1.ServiceAccountNameKey) == first.GetName()
	case "PersistentVolumeClaim": // it would be given a new volume, or the wrong class
		return first.GetKind() == "PersistentVolume" || first.GetKind() == "StorageClass"
	}
	return false
}

func (j *job) writeAll(ctx context.Context, changes []*plan.Change) error {
	for w := definitions; w <= apiExtensions; w++ {
		batch := slices.DeleteFunc(changesTo(changes, inWave(w)), func(c *plan.Change) bool { return c.Wanted == nil })
		if len(batch) == 0 {
			continue
		}
		if err := j.awaitKindsFor(ctx, w); err != nil {
			return err
		}

		written, err := j.writeWave(ctx, batch)
		if err != nil {
			return err
		}
		j.noteWritten(ctx, batch, written)
	}
	return nil
}

// writeWave writes each object as soon as those that precede it are written, and returns them all as they then are.
func (j *job) writeWave(ctx context.Context, batch []*plan.Change) ([]object.Object, error) {
	written := make([]object.Object, len(batch))
	done := make([]chan struct{}, len(batch))
	for i := range done {
		done[i] = make(chan struct{})
	}

	group, ctx := errgroup.WithContext(ctx)
	for i, change := range batch {
		group.Go(func() (err error) {
			for other, earlier := range batch {
				if !precedes(earlier.Wanted, change.Wanted) {
					continue
				}
				select {
				case <-done[other]:
				case <-ctx.Done():
					return nil // the write that it waits for reports why
				}
			}

			written[i], err = j.write(ctx, change)
			if err == nil {
				close(done[i])
			}
			return err
		})
	}
	return written, group.Wait()
}

// noteWritten remembers what to wait for later.
func (j *job) noteWritten(ctx context.Context, batch []*plan.Change, written []object.Object) {
	var crds []object.Object
	for i, change := range batch {
		if written[i] == nil {
			continue
		}
		j.versions[change.Ref.Key()] = written[i]
		if change.Ref.Kind == object.KindCRD {
			j.cluster.Kinds.Learn(written[i])
			if !health.Established(written[i]) {
				crds = append(crds, written[i])
			}
		}
	}

	switch {
	case len(crds) > 0:
		j.followCRDs(ctx, crds)
	case writesCRDs(batch): // they were all established before
		j.defined.reach()
	}
}

// write makes one object as the plan wants it, and returns it as it then is.
func (j *job) write(ctx context.Context, c *plan.Change) (object.Object, error) {
	hasHealth := len(health.Subjects([]object.Object{c.Wanted}, j.step.Ready)) > 0
	establishedCRD := c.Ref.Kind == object.KindCRD && c.Live != nil
	awaited := hasHealth && !establishedCRD
	if !c.Op.Writes() {
		j.progress.mark(c.Ref, !awaited, "unchanged", "")
		return c.Live, nil
	}

	ctx = j.withWarnings(ctx, c.Ref)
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
		return nil, problem.Problem{
			Object: c.Ref.String(), Cause: "the cluster does not serve its kind", Next: "install its CRD, then run the same command again",
		}
	}

	if live == nil {
		created, err := j.create(ctx, client, c.Wanted)
		if !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		// Another step made it, or an attempt whose answer was lost did.
		if live, err = client.Get(ctx, c.Ref.Name, metav1.GetOptions{}); err != nil {
			return nil, err
		}
		owner, _ := helm.Owner(live)
		wantedOwner, _ := helm.Owner(c.Wanted)
		if owner != wantedOwner && waveOf(c.Ref) != definitions {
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
	switch {
	case apierrors.IsNotFound(err) && c.MarksOnly:
		return nil, nil
	case apierrors.IsNotFound(err):
		return j.put(ctx, c, nil)
	case err != nil:
		return live, err
	}
	return patched, nil
}

func createdMeanwhile(ref object.Ref) error {
	return problem.Problem{
		Object: ref.String(), Cause: "something else created it after the plan was made", Next: "run the same command again to see a new plan",
	}
}

func (j *job) create(ctx context.Context, client dynamic.ResourceInterface, o object.Object) (object.Object, error) {
	switch o.GetKind() {
	case object.KindCRD:
		return j.cluster.CreateCRD(ctx, o)
	case "Namespace":
		o = object.WithOwnMetadata(o)
		object.Annotate(o, record.CreatedAnnotation, "true")
	}
	return client.Create(ctx, o, metav1.CreateOptions{FieldManager: kube.FieldManager})
}
