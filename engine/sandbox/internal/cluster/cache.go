package cluster

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to a Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Cache is a watched copy of all objects of one kind. Callers must not change what it returns.
type Cache[T Object] struct {
	informer cache.SharedIndexInformer
}

// Watch returns a cache of resource, which fills once the cluster is started.
func Watch[T Object](c *Cluster, client cache.Getter, resource string, example T) *Cache[T] {
	return watchSelected(c, client, resource, example, fields.Everything())
}

func watchSelected[T Object](c *Cluster, client cache.Getter, resource string, example T, selector fields.Selector) *Cache[T] {
	watched := newCache(cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, selector), example)
	c.informers = append(c.informers, watched.informer)
	return watched
}

func newCache[T Object](source cache.ListerWatcher, example T) *Cache[T] {
	informer := cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	_ = informer.SetTransform(dropBulk) // fails only once started
	return &Cache[T]{informer: informer}
}

// dropBulk sheds what the simulation never reads. A cached CRD may therefore only be patched.
func dropBulk(object any) (any, error) {
	if accessor, err := meta.Accessor(object); err == nil {
		accessor.SetManagedFields(nil)
	}
	if crd, ok := object.(*apiextensionsv1.CustomResourceDefinition); ok {
		for i := range crd.Spec.Versions {
			crd.Spec.Versions[i].Schema = nil
		}
	}
	return object, nil
}

// Get returns the named object. The namespace of a cluster-scoped one is "".
func (c *Cache[T]) Get(namespace, name string) (T, bool) {
	item, _, _ := c.informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	object, ok := item.(T)
	return object, ok
}

// List returns every object.
func (c *Cache[T]) List() []T { return typed[T](c.informer.GetStore().List()) }

// In returns the objects of one namespace.
func (c *Cache[T]) In(namespace string) []T { return c.lookup(cache.NamespaceIndex, namespace) }

// Index files objects under the keys that they give, and returns the look-up.
// It must be called before the cluster is started, with a name of its own.
func (c *Cache[T]) Index(name string, keys func(T) []string) func(key string) []T {
	err := c.informer.AddIndexers(cache.Indexers{name: func(item any) ([]string, error) { return keys(item.(T)), nil }})
	if err != nil {
		panic(err)
	}
	return func(key string) []T { return c.lookup(name, key) }
}

func (c *Cache[T]) lookup(index, key string) []T {
	items, _ := c.informer.GetIndexer().ByIndex(index, key) // fails only for an unknown index
	return typed[T](items)
}

// OnChange calls changed with each object that is added, updated or deleted.
func (c *Cache[T]) OnChange(changed func(T)) {
	notify := func(item any) {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		if object, ok := item.(T); ok {
			changed(object)
		}
	}
	// Registration fails only on a stopped informer, which has no changes to report.
	_, _ = c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, item any) { notify(item) },
		DeleteFunc: notify,
	})
}

// Notify makes the cache a Source.
func (c *Cache[T]) Notify(wake func()) { c.OnChange(func(T) { wake() }) }

func typed[T any](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
