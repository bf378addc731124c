// Package gitops finds out whether Flux or Argo CD manages something, and says how to have it let go.
package gitops

import (
	"context"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// The kinds of owner.
const (
	HelmRelease   = "HelmRelease"
	Kustomization = "Kustomization"
	Application   = "Application"
)

// HelmReleaseLabel is on each object of a release that Flux wrote.
const HelmReleaseLabel = "helm.toolkit.fluxcd.io/name"

var apiVersions = map[string]string{
	HelmRelease:   "helm.toolkit.fluxcd.io/v2",
	Kustomization: "kustomize.toolkit.fluxcd.io/v1",
	Application:   "argoproj.io/v1alpha1",
}

// Owner is the resource of Flux or Argo CD that manages something.
type Owner struct {
	Kind, Namespace, Name string
	// live is nil for an owner that is known only by its marks. It may be in another cluster, or gone with its tool.
	live object.Object
}

func ownerFrom(live object.Object) *Owner {
	return &Owner{Kind: live.GetKind(), Namespace: live.GetNamespace(), Name: live.GetName(), live: live}
}

func (o *Owner) String() string {
	tool := "Flux"
	if o.Kind == Application {
		tool = "Argo CD"
	}
	return tool + "'s " + object.Ref{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}.String()
}

// Finder reads each kind of owner at most once, and only if the cluster serves it. It is safe for concurrent use.
type Finder struct {
	lists map[string]func() (owners, error)
}

// owners are all of one kind. known is false when the cluster does not serve the kind, or the user may not list it.
type owners struct {
	all   []object.Object
	known bool
}

// NewFinder returns a finder that reads under ctx.
func NewFinder(ctx context.Context, cluster *kube.Cluster) *Finder {
	f := &Finder{lists: map[string]func() (owners, error){}}
	for kind, apiVersion := range apiVersions {
		f.lists[kind] = sync.OnceValues(func() (owners, error) {
			if _, served := cluster.Resource(object.Ref{APIVersion: apiVersion, Kind: kind}); !served {
				return owners{}, nil
			}
			all, err := cluster.List(ctx, apiVersion, kind, "", "")
			if apierrors.IsForbidden(err) {
				return owners{}, nil
			}
			return owners{all: all, known: true}, err
		})
	}
	return f
}

// Of returns the owner of a live object, or nil.
func (f *Finder) Of(live object.Object) (*Owner, error) {
	for _, kind := range []string{HelmRelease, Kustomization} {
		if owner, err := f.ofFlux(live, kind); owner != nil || err != nil {
			return owner, err
		}
	}

	applications, err := f.lists[Application]()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(applications.all, func(app object.Object) bool { return syncs(app, live) }); i >= 0 {
		return ownerFrom(applications.all[i]), nil
	}
	if marked := markedByArgo(live); marked != nil {
		return f.confirm(marked)
	}
	return nil, nil
}

// ofFlux returns the owner of that kind which the object's labels name, if it still manages the object.
func (f *Finder) ofFlux(live object.Object, kind string) (*Owner, error) {
	marked := markedByFlux(live, kind)
	if marked == nil {
		return nil, nil
	}

	owner, err := f.confirm(marked)
	isInSight := owner != nil && owner.live != nil
	if kind == Kustomization && isInSight && hasDropped(owner.live, live) {
		return nil, nil
	}
	return owner, err
}

// OfRelease returns the HelmRelease that stands for a Helm release, or nil. It need not have written a revision yet.
func (f *Finder) OfRelease(namespace, name string) (*Owner, error) {
	releases, err := f.lists[HelmRelease]()
	if i := slices.IndexFunc(releases.all, func(r object.Object) bool { return installs(r, namespace, name) }); i >= 0 {
		return ownerFrom(releases.all[i]), nil
	}
	return nil, err
}

// OfLabels returns the owner that would put back any of these labels of a live object, or nil. It leaves alone those that it does not set.
func (f *Finder) OfLabels(live object.Object, keys []string) (*Owner, error) {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !setFromGit(live, key) })
	if len(keys) == 0 {
		return nil, nil
	}

	owner, err := f.Of(live)
	if owner == nil || owner.live == nil {
		return owner, err
	}
	suspended := object.Map(owner.live.Object, "spec")["suspend"] == true
	if suspended || ignoresLabels(owner.live, live, keys) {
		return nil, nil
	}
	return owner, nil
}

// confirm looks up the owner that an object's marks name. Marks outlive their owner, so one that is known to be gone owns nothing.
func (f *Finder) confirm(marked *Owner) (*Owner, error) {
	found, err := f.lists[marked.Kind]()
	if err != nil {
		return nil, err
	}
	if !found.known {
		return marked, nil
	}
	for _, live := range found.all {
		if live.GetName() == marked.Name && (marked.Namespace == "" || live.GetNamespace() == marked.Namespace) {
			return ownerFrom(live), nil
		}
	}
	return nil, nil
}

var fieldManagers = []string{"kustomize-controller", "helm-controller", "argocd-controller", "argocd-application-controller"}

func setFromGit(live object.Object, label string) bool {
	return slices.ContainsFunc(object.Maps(live.Object, "metadata", "managedFields"), func(entry map[string]any) bool {
		_, sets := object.Map(entry, "fieldsV1", "f:metadata", "f:labels")["f:"+label]
		return sets && slices.Contains(fieldManagers, object.Text(entry, "manager"))
	})
}

func groupOf(kind string) string {
	group, _, _ := strings.Cut(apiVersions[kind], "/")
	return group
}
