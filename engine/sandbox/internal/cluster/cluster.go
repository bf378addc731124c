// Package cluster is what the simulated parts share: clients, watched caches and work queues.
// Each part registers with a Cluster, which is then started once.
package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"meshup/engine/sandbox/internal/fault"
	"meshup/engine/sandbox/internal/pki"
)

// Cluster is the simulation's view of the API server.
type Cluster struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	Faults  fault.Set
	// CA signs for every simulated program that would make an authority of its own.
	CA *pki.Pair
	// Signers holds, by a pod's UID, the *pki.Pair of a program that was given an authority instead.
	Signers sync.Map

	Pods       *Cache[*corev1.Pod]
	Services   *Cache[*corev1.Service]
	Secrets    *Cache[*corev1.Secret]
	ConfigMaps *Cache[*corev1.ConfigMap]
	Namespaces *Cache[*corev1.Namespace]
	Mutators   *Cache[*admissionv1.MutatingWebhookConfiguration]
	Validators *Cache[*admissionv1.ValidatingWebhookConfiguration]
	CRDs       *Cache[*apiextensionsv1.CustomResourceDefinition]

	ctx       context.Context
	cancel    context.CancelFunc
	informers []cache.SharedIndexInformer
	workers   []func()
	running   sync.WaitGroup
	readyWith func(label string) []*corev1.Pod
}

// New makes no request yet.
func New(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "sandbox"
	config.ContentType = runtime.ContentTypeProtobuf
	c := &Cluster{}
	var err error
	if c.Client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}

	extensions, err := apiextensions.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if c.CA, err = pki.NewCA("meshup sandbox workloads"); err != nil {
		return nil, err
	}
	// client-go would otherwise log broken watches over the user's screen.
	c.ctx, c.cancel = context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))

	core := c.Client.CoreV1().RESTClient()
	admission := c.Client.AdmissionregistrationV1().RESTClient()
	c.Pods = Watch(c, core, "pods", &corev1.Pod{})
	c.Services = Watch(c, core, "services", &corev1.Service{})
	c.Secrets = watchSelected(c, core, "secrets", &corev1.Secret{}, fields.OneTermNotEqualSelector("type", "helm.sh/release.v1"))
	c.ConfigMaps = Watch(c, core, "configmaps", &corev1.ConfigMap{})
	c.Namespaces = Watch(c, core, "namespaces", &corev1.Namespace{})
	c.Mutators = Watch(c, admission, "mutatingwebhookconfigurations", &admissionv1.MutatingWebhookConfiguration{})
	c.Validators = Watch(c, admission, "validatingwebhookconfigurations", &admissionv1.ValidatingWebhookConfiguration{})
	c.CRDs = Watch(c, extensions.RESTClient(), "customresourcedefinitions", &apiextensionsv1.CustomResourceDefinition{})
	c.readyWith = c.Pods.Index("ready by label", readyLabels)
	return c, nil
}

// Start fills the caches, waiting no longer than ctx, and sets the workers going until Stop.
func (c *Cluster) Start(ctx context.Context) error {
	for _, informer := range c.informers {
		go informer.RunWithContext(c.ctx)
	}
	for _, informer := range c.informers {
		synced := func(context.Context) (bool, error) { return informer.HasSynced(), nil }
		if err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Minute, true, synced); err != nil {
			return fmt.Errorf("reading the new cluster: %w", err)
		}
	}
	for _, work := range c.workers {
		c.running.Go(work)
	}
	return nil
}

// Stop ends the watches and waits for the workers.
func (c *Cluster) Stop() {
	c.cancel()
	c.running.Wait()
}

// Event records an Event about an object. As in Kubernetes, one that cannot be written is lost.
func (c *Cluster) Event(ctx context.Context, about corev1.ObjectReference, source, eventType, reason, message string) *corev1.Event {
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: about.Namespace, Name: fmt.Sprintf("%s.%x", about.Name, now.UnixNano())},
		InvolvedObject: about,
		Source:         corev1.EventSource{Component: source},
		Type:           eventType,
		Reason:         reason,
		Message:        message,
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	_, _ = c.Client.CoreV1().Events(about.Namespace).Create(ctx, event, metav1.CreateOptions{})
	return event
}

// RepeatEvent counts an Event once more.
func (c *Cluster) RepeatEvent(ctx context.Context, event *corev1.Event) {
	event.Count++
	event.LastTimestamp = metav1.Now()
	_, _ = c.Client.CoreV1().Events(event.Namespace).Update(ctx, event, metav1.UpdateOptions{})
}

// EnsureSecret creates a Secret unless one of that name exists.
func (c *Cluster) EnsureSecret(ctx context.Context, secret *corev1.Secret) error {
	if _, ok := c.Secrets.Get(secret.Namespace, secret.Name); ok {
		return nil
	}
	_, err := c.Client.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	return IgnoreExists(err)
}

// IgnoreExists treats creating what is already there as a success.
func IgnoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// IgnoreNotFound treats changing what has already gone as a success.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
