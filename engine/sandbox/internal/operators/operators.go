// Package operators does to the API what the catalogue's controllers would do.
// Each acts only while its program has a ready pod, so wrong ordering fails as it really would.
package operators

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/nodes"
)

// Register adds every operator to the cluster, and returns the work of the charts' hook Jobs.
func Register(c *cluster.Cluster) nodes.Work {
	registerIstiod(c)
	registerLinkerdIdentity(c)
	bundles := registerBundles(c, registerCertManager(c))
	gameServers := registerAddons(c)
	return hooks{Cluster: c, bundles: bundles, gameServers: gameServers, fleets: c.Custom("fleets.agones.dev")}.run
}

// operator keeps a finalizer and a status on the objects of one CRD.
type operator struct {
	crd       string
	program   *cluster.Program
	finalizer string
	// status is asked once for each generation of an object and release of the operator.
	// It returns nil to leave the status alone.
	status func(object *unstructured.Unstructured, operator *corev1.Pod) any
	// deploy, if set, makes the object's workload before its status is written.
	deploy func(context.Context, *cluster.Cluster, *unstructured.Unstructured) error
}

func (o operator) register(c *cluster.Cluster) *cluster.Custom {
	resource := c.Custom(o.crd)
	type inputs struct {
		generation int64
		release    string
	}
	reported := map[types.UID]inputs{}
	reconcile := func(ctx context.Context, object *unstructured.Unstructured, pod *corev1.Pod) error {
		finalizers := object.GetFinalizers()
		held := slices.Index(finalizers, o.finalizer)
		deleting := object.GetDeletionTimestamp() != nil
		switch {
		case deleting && held >= 0:
			return resource.SetFinalizers(ctx, object, slices.Delete(finalizers, held, held+1))
		case deleting:
			return nil
		case held < 0 && o.finalizer != "":
			return resource.SetFinalizers(ctx, object, append(finalizers, o.finalizer))
		case reported[object.GetUID()] == inputs{object.GetGeneration(), release(pod)}:
			return nil
		}
		if o.deploy != nil {
			if err := o.deploy(ctx, c, object); err != nil {
				return err
			}
		}
		if status := o.status(object, pod); status != nil {
			if err := resource.SetStatus(ctx, object, status); err != nil {
				return err
			}
		}
		reported[object.GetUID()] = inputs{object.GetGeneration(), release(pod)}
		return nil
	}
	c.Loop(func(ctx context.Context) error {
		pod := o.program.Newest()
		if pod == nil {
			return nil
		}
		var errs []error
		for _, object := range resource.List() {
			errs = append(errs, reconcile(ctx, object, pod))
		}
		return errors.Join(errs...)
	}, o.program, resource)
	return resource
}

// condition is dated at the object's creation, so that reporting it again changes nothing.
func condition(object metav1.Object, kind string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message,
		ObservedGeneration: object.GetGeneration(), LastTransitionTime: object.GetCreationTimestamp(),
	}
}

// flag returns the value of a container's --name=value argument, or "".
func flag(container *corev1.Container, name string) string {
	for _, arg := range container.Args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}
