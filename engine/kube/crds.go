package kube

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"meshup/engine/object"
)

// A CRD may run to a megabyte, and each copy that the API server sends back costs it dearly. What is here does without those copies.

const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// CreateCRD returns the CRD as it was sent, with the metadata that the API server gave it.
func (c *Cluster) CreateCRD(ctx context.Context, crd object.Object) (object.Object, error) {
	body, err := json.Marshal(crd.Object)
	if err != nil {
		return nil, err
	}
	answer, err := decode(c.crds(http.MethodPost).Param("fieldManager", FieldManager).
		SetHeader("Content-Type", runtime.ContentTypeJSON).SetHeader("Accept", onlyMetadata).Body(body).Do(ctx))
	if err != nil {
		return nil, err
	}

	created := &unstructured.Unstructured{Object: maps.Clone(crd.Object)}
	created.Object["metadata"] = answer.Object["metadata"]
	delete(created.Object, "status")
	return created, nil
}

// getCRD asks for a list of one, which the API server answers from its cache, and as freshly. For a get it would decode etcd's copy.
// It does without the dynamic client, which goes through an answer five times.
func (c *Cluster) getCRD(ctx context.Context, name string) (object.Object, error) {
	byName := fields.OneTermEqualSelector("metadata.name", name).String()
	list, err := decode(c.crds(http.MethodGet).Param("fieldSelector", byName).Do(ctx))
	if apierrors.IsForbidden(err) { // the user may still have the right to get it
		return decode(c.crds(http.MethodGet).Name(name).Do(ctx))
	}
	if err != nil {
		return nil, err
	}

	items := object.Maps(list.Object, "items")
	if len(items) == 0 {
		return nil, nil
	}
	crd := &unstructured.Unstructured{Object: items[0]}
	crd.SetGroupVersionKind(object.CRD(name).GVK())
	return crd, nil
}

func (c *Cluster) crds(method string) *rest.Request {
	return c.Typed.CoreV1().RESTClient().Verb(method).SetHeader("Accept", runtime.ContentTypeJSON).
		AbsPath("/apis", object.CRD("").APIVersion).Resource("customresourcedefinitions")
}

func decode(result rest.Result) (object.Object, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	raw, _ := result.Raw()
	answer := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(raw, &answer.Object); err != nil {
		return nil, err
	}
	return answer, nil
}

// Unannounced returns the CRDs whose kinds discovery does not list yet. It lists a kind once its CRD is established.
func (c *Cluster) Unannounced(ctx context.Context, crds []object.Object) []object.Object {
	announced := map[schema.GroupVersion][]metav1.APIResource{}
	return slices.DeleteFunc(slices.Clone(crds), func(crd object.Object) bool {
		kinds := kindsOf(crd)
		if len(kinds) == 0 {
			return false
		}
		kind := slices.MaxFunc(slices.Collect(maps.Values(kinds)), byVersion).Resource
		resources, asked := announced[kind.GroupVersion()]
		if !asked {
			var list metav1.APIResourceList
			_ = c.Typed.Discovery().RESTClient().Get().AbsPath("/apis", kind.Group, kind.Version).Do(ctx).Into(&list) // a new group is not found at first
			resources, announced[kind.GroupVersion()] = list.APIResources, list.APIResources
		}
		return slices.ContainsFunc(resources, func(resource metav1.APIResource) bool { return resource.Name == kind.Resource })
	})
}
