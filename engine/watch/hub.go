// Package watch keeps live copies of the objects that meshup waits on or shows,
// so that nothing has to poll.
package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// Hub starts a watch the first time that something is read, and shares it.
// Reads never block: they say whether the first list has arrived yet.
type Hub struct {
	ctx     context.Context
	cluster *kube.Cluster
	wide    bool

	mu      sync.Mutex
	feeds   map[scope]*feed
	changed chan struct{}

	// parsed holds what Parsed last made of each object.
	parsed sync.Map
}

// scope is what one watch covers. An empty namespace or name covers all.
type scope struct {
	kind            schema.GroupVersionKind
	namespace, name string
	// onlyNames says that the watch is there to tell which objects exist.
	onlyNames bool
	// optional marks a feed that nothing depends on.
	optional bool
}

// NewHub watches only the namespaces that are read, until ctx ends.
func NewHub(ctx context.Context, cluster *kube.Cluster) *Hub {
	return &Hub{ctx: ctx, cluster: cluster, feeds: map[scope]*feed{}, changed: make(chan struct{})}
}

// NewWideHub watches workloads and pods with one watch a kind for the whole
// cluster, which suits reading hundreds of namespaces.
func NewWideHub(ctx context.Context, cluster *kube.Cluster) *Hub {
	hub := NewHub(ctx, cluster)
	hub.wide = true
	return hub
}

var wideKinds = []string{"Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "PodDisruptionBudget"}

// Changed is closed at the next change to anything watched. Take it before
// reading, so that no change falls between the read and the wait.
func (h *Hub) Changed() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.changed
}

func (h *Hub) notify() {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.changed)
	h.changed = make(chan struct{})
}

// settle lets a burst of changes be judged once.
const settle = 15 * time.Millisecond

// Until calls check now and after each change, until it is done or fails. A
// check that depends on the time names when it wants to be called regardless.
func (h *Hub) Until(ctx context.Context, check func() (done bool, again time.Duration, err error)) error {
	for {
		changed := h.Changed()
		done, again, err := check()
		if done || err != nil {
			return err
		}
		var deadline <-chan time.Time
		if again > 0 {
			deadline = time.After(again)
		}
		pause := time.After(settle)
		select {
		case <-changed:
		case <-deadline:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		<-pause
	}
}

func (h *Hub) feed(s scope) *feed {
	if h.wide && slices.Contains(wideKinds, s.kind.Kind) {
		s.namespace, s.name = "", ""
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if f, ok := h.feeds[s]; ok {
		return f
	}
	kind, served := h.cluster.Kinds.AnyVersion(s.kind)
	if !served {
		return nil
	}
	f := newFeed(h.notify)
	h.feeds[s] = f
	go f.run(h.ctx, h.cluster, kind.Resource, s)
	return f
}

// Items returns the objects of a kind, in every namespace when it is "". Kinds
// that client-go has a type for come as that type, the rest as object.Object.
// They are shared, and must not be changed.
func (h *Hub) Items(kind schema.GroupVersionKind, namespace string) (items []any, synced bool) {
	f := h.feed(scope{kind: kind, namespace: namespace})
	if f == nil {
		return nil, true
	}
	synced = f.settled()
	if namespace == "" {
		return f.List(), synced
	}
	items, _ = f.ByIndex(cache.NamespaceIndex, namespace) // the index always exists
	return items, synced
}

// List is Items for a caller that knows their type.
func List[T runtime.Object](h *Hub, kind schema.GroupVersionKind, namespace string) (items []T, synced bool) {
	all, synced := h.Items(kind, namespace)
	for _, item := range all {
		if typed, ok := item.(T); ok {
			items = append(items, typed)
		}
	}
	return items, synced
}

// Get returns one object as List would, or nil.
func (h *Hub) Get(ref object.Ref) (found runtime.Object, synced bool) {
	return h.get(scopeOf(ref), ref)
}

// Peek is Get for an object that the caller can do without. It is no gap that the user may not watch it.
func (h *Hub) Peek(ref object.Ref) (found runtime.Object, synced bool) {
	s := scopeOf(ref)
	s.optional = true
	return h.get(s, ref)
}

func (h *Hub) get(s scope, ref object.Ref) (found runtime.Object, synced bool) {
	f := h.feed(s)
	if f == nil {
		return nil, true
	}
	synced = f.settled()
	item, _, _ := f.GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String())
	found, _ = item.(runtime.Object)
	return found, synced
}

// Forbidden reports whether the user may not watch the object.
func (h *Hub) Forbidden(ref object.Ref) bool {
	f := h.feed(scopeOf(ref))
	return f != nil && apierrors.IsForbidden(f.failure())
}

func scopeOf(ref object.Ref) scope {
	s := scope{kind: ref.GVK(), namespace: ref.Namespace}
	// A cluster may have hundreds of these, and each may be large or none of meshup's business.
	if ref.Kind == object.KindCRD || ref.Kind == "ConfigMap" || ref.Kind == "Secret" {
		s.name = ref.Name
	}
	return s
}

// Gaps says what the hub cannot see: the kinds that the user may not watch, and
// since when the cluster has not answered, which is zero while it does.
func (h *Hub) Gaps() (forbidden []string, staleSince time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for s, f := range h.feeds {
		f.mu.Lock()
		switch {
		case s.optional:
		case apierrors.IsForbidden(f.err) && s.namespace != "":
			forbidden = append(forbidden, fmt.Sprintf("%s in namespace %s", f.resource, s.namespace))
		case apierrors.IsForbidden(f.err):
			forbidden = append(forbidden, f.resource)
		case s.onlyNames: // one kind's conversion webhook may be down while the cluster answers
		case f.err != nil && !apierrors.IsNotFound(f.err) && (staleSince.IsZero() || f.failedAt.Before(staleSince)):
			staleSince = f.failedAt
		}
		f.mu.Unlock()
	}
	slices.Sort(forbidden)
	return slices.Compact(forbidden), staleSince
}

// ByName orders objects by namespace and name, which a watch does not.
func ByName[T metav1.Object](items []T) []T {
	slices.SortFunc(items, func(a, b T) int {
		if order := strings.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
			return order
		}
		return strings.Compare(a.GetName(), b.GetName())
	})
	return items
}
