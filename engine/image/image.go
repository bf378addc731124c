// Package image reads references to container images.
package image

import (
	"cmp"
	"errors"
	"path"
	"strconv"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
)

// Ref is an image's reference in the parts that charts ask for.
type Ref struct{ Registry, Path, Tag, Digest string }

// Parse splits a reference. One without a host is Docker Hub's.
func Parse(image string) (Ref, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return Ref{}, errors.New(strconv.Quote(image) + " is not an image, such as registry.example.com/name:tag")
	}
	parts := Ref{Registry: reference.Domain(named), Path: reference.Path(named)}
	if tagged, ok := named.(reference.Tagged); ok {
		parts.Tag = tagged.Tag()
	}
	if digested, ok := named.(reference.Digested); ok {
		parts.Digest = digested.Digest().String()
	}
	return parts, nil
}

// TagIn returns the tag at which a Deployment runs the image with that last path element, or "".
func TagIn(d *appsv1.Deployment, name string) string {
	for _, container := range d.Spec.Template.Spec.Containers {
		if image, err := Parse(container.Image); err == nil && path.Base(image.Path) == name {
			return cmp.Or(image.Tag, "latest")
		}
	}
	return ""
}
