package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// WatchUntyped is Watch for a built-in resource that has no typed client here.
func (c *Cluster) WatchUntyped(resource schema.GroupVersionResource) *Cache[*unstructured.Unstructured] {
	watched := untypedCache(c.Dynamic.Resource(resource))
	c.informers = append(c.informers, watched.informer)
	return watched
}

func untypedCache(client dynamic.ResourceInterface) *Cache[*unstructured.Unstructured] {
	return newCache(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	}, &unstructured.Unstructured{})
}

// Custom is a custom resource, watched for as long as its CRD exists.
type Custom struct {
	current   atomic.Pointer[customWatch]
	listeners []func()
}

type customWatch struct {
	crd       types.UID
	version   string
	hasStatus bool
	client    dynamic.NamespaceableResourceInterface
	cache     *Cache[*unstructured.Unstructured]
	stop      context.CancelFunc
}

// Custom follows the CRD of this name.
func (c *Cluster) Custom(crdName string) *Custom {
	custom := &Custom{}
	wakeAfter := c.Loop(func(ctx context.Context) error {
		crd, _ := c.CRDs.Get("", crdName)
		custom.follow(ctx, c.Dynamic, crd)
		return nil
	})
	c.CRDs.OnChange(func(crd *apiextensionsv1.CustomResourceDefinition) {
		if crd.Name == crdName {
			wakeAfter(0)
		}
	})
	return custom
}

// follow watches the storage version, which needs no conversion. A nil crd ends the watch.
func (c *Custom) follow(ctx context.Context, client dynamic.Interface, crd *apiextensionsv1.CustomResourceDefinition) {
	old := c.current.Load()
	var next *customWatch
	if crd != nil && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		version := crd.Spec.Versions[slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })]
		if old != nil && old.crd == crd.UID && old.version == version.Name {
			return
		}
		next = &customWatch{
			crd: crd.UID, version: version.Name, hasStatus: version.Subresources != nil && version.Subresources.Status != nil,
			client: client.Resource(schema.GroupVersionResource{Group: crd.Spec.Group, Version: version.Name, Resource: crd.Spec.Names.Plural}),
		}
		next.cache = untypedCache(next.client)
		for _, wake := range c.listeners {
			next.cache.Notify(wake)
		}
		ctx, next.stop = context.WithCancel(ctx)
	}

	c.current.Store(next)
	if old != nil {
		old.stop()
	}
	if next != nil {
		go next.cache.informer.RunWithContext(ctx)
	}
}

// Notify makes the resource a Source. It must be called before the cluster is started.
func (c *Custom) Notify(wake func()) { c.listeners = append(c.listeners, wake) }

// List returns every object, which callers must not change.
func (c *Custom) List() []*unstructured.Unstructured {
	if w := c.current.Load(); w != nil {
		return w.cache.List()
	}
	return nil
}

// Get returns the named object.
func (c *Custom) Get(namespace, name string) (*unstructured.Unstructured, bool) {
	if w := c.current.Load(); w != nil {
		return w.cache.Get(namespace, name)
	}
	return nil, false
}

// Delete deletes an object.
func (c *Custom) Delete(ctx context.Context, object metav1.Object) error {
	if w := c.current.Load(); w != nil {
		return IgnoreNotFound(w.client.Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{}))
	}
	return nil
}

// SetStatus merges status into the object's, unless the object has changed since it was read.
func (c *Custom) SetStatus(ctx context.Context, object metav1.Object, status any) error {
	return c.patch(ctx, object, mergePatch{Status: status})
}

// SetFinalizers replaces the finalizers, unless the object has changed since it was read.
func (c *Custom) SetFinalizers(ctx context.Context, object metav1.Object, finalizers []string) error {
	var patch mergePatch
	patch.Metadata.Finalizers = &finalizers
	return c.patch(ctx, object, patch)
}

type mergePatch struct {
	Metadata struct {
		ResourceVersion string    `json:"resourceVersion"`
		Finalizers      *[]string `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Status any `json:"status,omitempty"`
}

func (c *Custom) patch(ctx context.Context, object metav1.Object, patch mergePatch) error {
	w := c.current.Load()
	if w == nil {
		return nil
	}
	patch.Metadata.ResourceVersion = object.GetResourceVersion()
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	var subresources []string
	if patch.Status != nil && w.hasStatus {
		subresources = []string{"status"}
	}
	_, err = w.client.Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresources...)
	return IgnoreNotFound(err)
}
