package watch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"meshup/engine/kube"
)

// reconnect is brisker than client-go's own pace, which can sit out 30 s after an API server is back.
var reconnect = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}

// feed is one watch and the store that it fills.
type feed struct {
	cache.Indexer
	notify func()
	// lastPod is the one that was trimmed last. Lists come in order of name, so it is likely a replica of the next.
	lastPod atomic.Pointer[corev1.Pod]

	mu       sync.Mutex
	resource string
	listed   bool
	err      error
	failedAt time.Time
}

func newFeed(notify func()) *feed {
	return &feed{notify: notify, Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})}
}

func (f *feed) run(ctx context.Context, cluster *kube.Cluster, resource schema.GroupVersionResource, s scope) {
	f.mu.Lock()
	f.resource = resource.GroupResource().String()
	f.mu.Unlock()
	ctx, stop := context.WithCancel(klog.NewContext(ctx, logr.Discard())) // failures are told by Gaps
	defer stop()
	source := listWatch(cluster, resource, s)
	observed := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			answered := f.awaitAnswer()
			list, err := f.trimmedPage(ctx, source, options)
			answered()
			f.observe(err)
			if apierrors.IsForbidden(err) {
				stop() // rights seldom change during a run, and asking again would never end
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			answered := f.awaitAnswer()
			stream, err := source.WatchWithContext(ctx, options)
			answered()
			if err == nil || kube.Passing(err) {
				f.observe(err)
			} else if apierrors.IsForbidden(err) && f.settled() {
				stop() // what was listed stays, as a still picture
				f.observe(err)
			}
			return stream, err
		},
	}
	lister := cache.ToListWatcherWithWatchListSemantics(observed, s)
	reflector := cache.NewReflectorWithOptions(lister, nil, f, cache.ReflectorOptions{Backoff: new(reconnect)})
	reflector.RunWithContext(ctx)
}

// IsWatchListSemanticsUnSupported keeps client-go from streaming a short first list, which gains nothing, and costs a round trip where it is refused.
func (s scope) IsWatchListSemanticsUnSupported() bool { return s.namespace != "" || s.name != "" }

// pageSize bounds how many objects are in memory untrimmed.
const pageSize = 500

// trimmedPage lists one page; the reflector asks for the next. It names no resource
// version, since an API server that is given one answers with the whole list at once.
func (f *feed) trimmedPage(ctx context.Context, source *cache.ListWatch, options metav1.ListOptions) (runtime.Object, error) {
	options.ResourceVersion, options.ResourceVersionMatch, options.Limit = "", "", pageSize
	list, err := source.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	return list, meta.EachListItem(list, func(item runtime.Object) error {
		f.trim(item)
		return nil
	})
}

func listWatch(cluster *kube.Cluster, resource schema.GroupVersionResource, s scope) *cache.ListWatch {
	if s.onlyNames {
		client := cluster.Metadata.Resource(resource).Namespace(s.namespace)
		return &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			WatchFuncWithContext: client.Watch,
		}
	}

	selector := fields.Everything()
	if s.name != "" {
		selector = fields.OneTermEqualSelector("metadata.name", s.name)
	}
	typed := map[string]rest.Interface{
		"v1": cluster.Typed.CoreV1().RESTClient(), "apps/v1": cluster.Typed.AppsV1().RESTClient(),
		"batch/v1": cluster.Typed.BatchV1().RESTClient(), "discovery.k8s.io/v1": cluster.Typed.DiscoveryV1().RESTClient(),
		"admissionregistration.k8s.io/v1": cluster.Typed.AdmissionregistrationV1().RESTClient(),
		"policy/v1":                       cluster.Typed.PolicyV1().RESTClient(),
		"coordination.k8s.io/v1":          cluster.Typed.CoordinationV1().RESTClient(),
	}
	if client, ok := typed[resource.GroupVersion().String()]; ok {
		return cache.NewListWatchFromClient(client, resource.Resource, s.namespace, selector)
	}

	client := cluster.Dynamic.Resource(resource).Namespace(s.namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector.String()
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector.String()
			return client.Watch(ctx, options)
		},
	}
}

// silence is how long a watch may take to come back before its picture counts as stale.
const silence = time.Second

var errSilent = errors.New("the API server has not answered")

// awaitAnswer notices a server that takes a request and says nothing, as one that is starting does.
func (f *feed) awaitAnswer() (answered func()) {
	if !f.settled() {
		return func() {}
	}
	noticed := make(chan struct{})
	timer := time.AfterFunc(silence, func() {
		defer close(noticed)
		f.observe(errSilent)
	})
	return func() {
		if !timer.Stop() {
			<-noticed
		}
	}
}

func (f *feed) observe(err error) {
	f.mu.Lock()
	turned := (err == nil) != (f.err == nil) || apierrors.IsForbidden(err)
	f.err = err
	if turned {
		f.failedAt = time.Now()
	}
	f.mu.Unlock()
	if turned {
		f.notify()
	}
}

func (f *feed) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// settled reports whether the store holds all that it is going to without a further change.
func (f *feed) settled() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.listed || apierrors.IsForbidden(f.err) || apierrors.IsNotFound(f.err)
}

// Transformer has the reflector trim objects while a first list is still streaming in.
func (f *feed) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return f.trim(item), nil }
}

func (f *feed) trim(item any) any {
	trim(item)
	if pod, isPod := item.(*corev1.Pod); isPod {
		if last := f.lastPod.Swap(pod); last != nil {
			share(pod, last)
		}
	}
	return item
}

func (f *feed) Add(item any) error { return f.Update(item) }

func (f *feed) Update(item any) error {
	defer f.notify()
	return f.Indexer.Update(f.trim(item))
}

func (f *feed) Delete(item any) error {
	defer f.notify()
	return f.Indexer.Delete(item)
}

// Replace is given items that were trimmed as they came, by trimmedPage or by the Transformer.
func (f *feed) Replace(items []any, version string) error {
	defer f.notify()
	err := f.Indexer.Replace(items, version)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listed = true
	return err
}
