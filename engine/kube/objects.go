package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// FieldManager is Helm's own, so that a later `helm upgrade`, client-side or
// server-side, finds the fields its own and meets no conflict.
const FieldManager = "helm"

// Reader reads a cluster. A kind that the cluster does not serve has no objects.
type Reader interface {
	// Get returns nil, and no error, when there is no such object.
	Get(ctx context.Context, ref object.Ref) (object.Object, error)
	// List returns the objects of a kind that match a label selector, in every namespace when it is "".
	List(ctx context.Context, apiVersion, kind, namespace, selector string) ([]object.Object, error)
	// Sift is List in every namespace, for kinds such as pods: it holds only a page of those that keep turns down.
	Sift(ctx context.Context, apiVersion, kind, selector string, keep func(object.Object) bool) ([]object.Object, error)
	// RunningPods lists only the metadata of the pods that have neither ended nor been deleted, and that keep chooses.
	RunningPods(ctx context.Context, keep func(Metadata) bool) ([]Metadata, error)
}

// Empty reads as a cluster with nothing in it.
type Empty struct{}

// Get implements Reader.
func (Empty) Get(context.Context, object.Ref) (object.Object, error) { return nil, nil }

// List implements Reader.
func (Empty) List(context.Context, string, string, string, string) ([]object.Object, error) {
	return nil, nil
}

// Sift implements Reader.
func (Empty) Sift(context.Context, string, string, string, func(object.Object) bool) ([]object.Object, error) {
	return nil, nil
}

// Resource returns the client for the kind and namespace of ref.
func (c *Cluster) Resource(ref object.Ref) (dynamic.ResourceInterface, bool) {
	kind, served := c.Kinds.AnyVersion(ref.GVK())
	if !served {
		return nil, false
	}
	if kind.Namespaced {
		return c.Dynamic.Resource(kind.Resource).Namespace(ref.Namespace), true
	}
	return c.Dynamic.Resource(kind.Resource), true
}

// Get implements Reader.
func (c *Cluster) Get(ctx context.Context, ref object.Ref) (found object.Object, err error) {
	client, served := c.Resource(ref)
	if !served {
		return nil, nil
	}
	err = Retry(ctx, func() (err error) {
		if ref.Kind == object.KindCRD {
			found, err = c.getCRD(ctx, ref.Name)
		} else {
			found, err = client.Get(ctx, ref.Name, metav1.GetOptions{})
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, Explain("read", ref.String(), err)
}

// List implements Reader.
func (c *Cluster) List(ctx context.Context, apiVersion, kind, namespace, selector string) ([]object.Object, error) {
	return c.list(ctx, object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace}, selector, func(object.Object) bool { return true })
}

// Sift implements Reader.
func (c *Cluster) Sift(ctx context.Context, apiVersion, kind, selector string, keep func(object.Object) bool) ([]object.Object, error) {
	return c.list(ctx, object.Ref{APIVersion: apiVersion, Kind: kind}, selector, keep)
}

func (c *Cluster) list(ctx context.Context, like object.Ref, selector string, keep func(object.Object) bool) (kept []object.Object, err error) {
	client, served := c.Resource(like)
	if !served {
		return nil, nil
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (page runtime.Object, err error) {
		err = Retry(ctx, func() (err error) {
			page, err = client.List(ctx, options)
			return err
		})
		return page, err
	})
	pages.PageBufferSize = 0
	err = pages.EachListItemWithAlloc(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		if o := item.(object.Object); keep(o) {
			kept = append(kept, o)
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return kept, Explain("list", like.Kind+" objects", err)
}

// Delete asks for an object's deletion and does not wait for it. One that is already gone is no error.
func (c *Cluster) Delete(ctx context.Context, ref object.Ref) error {
	client, served := c.Resource(ref)
	if !served {
		return nil
	}
	err := Retry(ctx, func() error {
		return client.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return Explain("delete", ref.String(), err)
}

// Explain turns an API error into a problem with its next step, which still
// satisfies errors.Is and the checks of k8s.io/apimachinery's errors. nil stays nil.
func Explain(verb, subject string, err error) error {
	if err == nil {
		return nil
	}
	p := problem.Problem{Object: subject, Cause: fmt.Sprintf("cannot %s: %v", verb, err), Next: "run the same command again"}
	switch {
	case WebhookDown(err):
		p.Next = "get that webhook's pods ready, or delete its configuration if its owner is gone; then run the same command again"
	case apierrors.IsUnauthorized(err):
		p.Next = "sign in again, then run the same command again"
	case apierrors.IsForbidden(err):
		p.Next = "ask the cluster's administrator to allow it, then run the same command again"
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		p.Next = "correct the value or patch that produces this field"
	}
	return explained{p, err}
}

type explained struct {
	problem.Problem
	cause error
}

func (e explained) Unwrap() []error { return []error{e.Problem, e.cause} }
