package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// discover learns the server's version and kinds. Every command waits for it, so it takes a single round trip.
func (c *Cluster) discover(ctx context.Context) error {
	c.Kinds = &Kinds{known: map[schema.GroupVersionKind]Kind{}}
	group, ctx := errgroup.WithContext(ctx)
	for _, ask := range []func(context.Context) error{c.askVersion, c.askCoreKinds, c.askOtherKinds} {
		group.Go(func() error { return retryRefusals(ctx, func() error { return ask(ctx) }) })
	}
	return group.Wait()
}

// DiscoverKinds adds the kinds that the cluster has come to serve since it was connected.
func (c *Cluster) DiscoverKinds(ctx context.Context) error {
	return retryRefusals(ctx, func() error { return c.askOtherKinds(ctx) })
}

func (c *Cluster) askVersion(ctx context.Context) error {
	raw, err := c.discovery.RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil {
		return err
	}
	var info version.Info
	err = json.Unmarshal(raw, &info)
	c.Version = info.GitVersion
	return err
}

func (c *Cluster) askCoreKinds(ctx context.Context) error {
	list, err := c.discovery.ServerResourcesForGroupVersionWithContext(ctx, "v1")
	if err == nil {
		c.Kinds.add(list)
	}
	return err
}

func (c *Cluster) askOtherKinds(ctx context.Context) error {
	_, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // one aggregated API that is down must not hide the rest
		return err
	}
	c.Kinds.add(lists...)
	return nil
}

func (k *Kinds) add(lists ...*metav1.APIResourceList) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, list := range lists {
		for _, resource := range list.APIResources {
			gvk := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			if !strings.Contains(resource.Name, "/") {
				k.known[gvk] = Kind{gvk.GroupVersion().WithResource(resource.Name), resource.Namespaced}
			}
		}
	}
}

// withoutCoreIndex tells the discovery client that there is no /api, which it would wait for before it asks about any other group.
// The core group has one version, and askCoreKinds asks for that.
type withoutCoreIndex struct{ next http.RoundTripper }

func (t withoutCoreIndex) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/api") {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: request}, nil
	}
	return t.next.RoundTrip(request)
}
