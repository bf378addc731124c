package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/pager"

	"meshup/engine/object"
)

const (
	parallelLists = 16
	// scanPatience bounds one page of a scan, so that an API that is down cannot hold up the rest.
	scanPatience = 10 * time.Second
	scanRetries  = 2 * time.Second
)

// Metadata is what can be known of an object without reading its spec or its data.
type Metadata struct {
	object.Ref
	UID                 types.UID
	Labels, Annotations map[string]string
	Owners              []metav1.OwnerReference
}

// MetadataOf takes the metadata from an object, which ref names.
func MetadataOf(ref object.Ref, o metav1.Object) Metadata {
	return Metadata{Ref: ref, UID: o.GetUID(), Labels: o.GetLabels(), Annotations: o.GetAnnotations(), Owners: o.GetOwnerReferences()}
}

// RunningPods implements Reader.
func (Empty) RunningPods(context.Context, func(Metadata) bool) ([]Metadata, error) { return nil, nil }

// RunningPods implements Reader.
func (c *Cluster) RunningPods(ctx context.Context, keep func(Metadata) bool) (pods []Metadata, err error) {
	resource := schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	retry := func(ctx context.Context, attempt func(context.Context) error) error {
		return Retry(ctx, func() error { return attempt(ctx) })
	}

	err = c.eachMetadata(ctx, resource, "status.phase!=Succeeded,status.phase!=Failed", retry, func(o *metav1.PartialObjectMetadata) {
		pod := MetadataOf(object.Pod(o.Namespace, o.Name), o)
		if o.DeletionTimestamp == nil && keep(pod) {
			pods = append(pods, pod)
		}
	})
	return pods, Explain("list", "Pod objects", err)
}

// retrier decides how long one request is tried for.
type retrier func(ctx context.Context, attempt func(context.Context) error) error

func (c *Cluster) eachMetadata(
	ctx context.Context, resource schema.GroupVersionResource, fields string, retry retrier, visit func(*metav1.PartialObjectMetadata),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (page runtime.Object, err error) {
		err = retry(ctx, func(ctx context.Context) (err error) {
			page, err = c.Metadata.Resource(resource).List(ctx, options)
			return err
		})
		return page, err
	})
	pages.PageBufferSize = 0

	return pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields}, func(item runtime.Object) error {
		visit(item.(*metav1.PartialObjectMetadata))
		return nil
	})
}

// Scan is the metadata of all that could be deleted from a cluster, events aside.
type Scan struct {
	Objects []Metadata
	// Unchecked has a line for each API group that could not be listed in full.
	Unchecked []string
}

// Scan lists every kind that the cluster serves. Of each object's annotations it keeps only those that are named.
func (c *Cluster) Scan(ctx context.Context, annotations ...string) (*Scan, error) {
	scan := &Scan{}
	resources, err := c.deletableResources(ctx, scan)
	if err != nil {
		return nil, Explain("list", "the cluster's kinds", err)
	}

	var mu sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(parallelLists)
	unlisted := map[string][]string{}
	for resource, kind := range resources {
		lists.Go(func() error {
			found, err := c.scanKind(ctx, resource, kind, annotations)

			mu.Lock()
			defer mu.Unlock()
			scan.Objects = append(scan.Objects, found...)
			if err != nil && !apierrors.IsNotFound(err) {
				unlisted[resource.Group] = append(unlisted[resource.Group], resource.Resource)
			}
			return context.Cause(ctx)
		})
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}

	for group, names := range unlisted {
		slices.Sort(names)
		scan.Unchecked = append(scan.Unchecked, fmt.Sprintf("%s: %s", cmp.Or(group, "core"), strings.Join(names, ", ")))
	}
	slices.Sort(scan.Unchecked)
	return scan, nil
}

// deletableResources maps each resource to its kind, and notes in the scan the groups that do not answer.
func (c *Cluster) deletableResources(ctx context.Context, scan *Scan) (map[schema.GroupVersionResource]string, error) {
	var lists []*metav1.APIResourceList
	err := Retry(ctx, func() (err error) {
		lists, err = c.Typed.Discovery().(*discovery.DiscoveryClient).ServerPreferredResourcesWithContext(ctx)
		failed, partial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err)
		if !partial {
			return err
		}
		for version := range failed.Groups {
			scan.Unchecked = append(scan.Unchecked, version.String()+": it does not answer")
		}
		return nil
	})

	resources := map[schema.GroupVersionResource]string{}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, resource := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			isEvent := kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
			if !isEvent {
				resources[kind.GroupVersion().WithResource(resource.Name)] = resource.Kind
			}
		}
	}
	return resources, err
}

func (c *Cluster) scanKind(ctx context.Context, resource schema.GroupVersionResource, kind string, annotations []string) (found []Metadata, err error) {
	retry := func(ctx context.Context, attempt func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, scanPatience)
		defer cancel()
		return RetryWhile(ctx, scanRetries, Passing, func() error { return attempt(ctx) })
	}

	err = c.eachMetadata(ctx, resource, "", retry, func(o *metav1.PartialObjectMetadata) {
		// kubectl's copy of a Secret is among those that are dropped.
		maps.DeleteFunc(o.Annotations, func(key, _ string) bool { return !slices.Contains(annotations, key) })
		ref := object.Ref{APIVersion: resource.GroupVersion().String(), Kind: kind, Namespace: o.Namespace, Name: o.Name}
		found = append(found, MetadataOf(ref, o))
	})
	return found, err
}
