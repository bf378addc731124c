// Package patch changes rendered objects: the stack's labels, placement and
// registry, then the user's own patches.
package patch

import (
	"reflect"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
)

// Transform is everything done to a release's objects after rendering. Only
// Patches overwrite what the chart or its values set.
type Transform struct {
	Labels map[string]string
	// NodeSelector spares DaemonSets, which serve every node.
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// ImageRegistry takes the place of each image's registry host.
	ImageRegistry string
	PullSecrets   []string
	// HookAnnotations go on the pods of Helm hooks.
	HookAnnotations map[string]string `json:",omitempty"`
	Patches         []Patch
}

// Apply transforms objects in place, and returns them less those that a patch deleted.
func (t Transform) Apply(objects []object.Object) ([]object.Object, problem.List) {
	for _, o := range objects {
		fillIn(o.Object, t.Labels, "metadata", "labels")
		if template := object.PodTemplate(o); template != nil {
			t.place(o, template)
		}
	}
	var problems problem.List
	for _, p := range t.Patches {
		patched, err := p.apply(objects)
		if err != nil {
			problems = append(problems, problem.From(err)...)
			continue
		}
		objects = patched
	}
	return objects, problems
}

func (t Transform) place(o object.Object, template map[string]any) {
	fillIn(template, t.Labels, "metadata", "labels")
	if object.Annotation(o, "helm.sh/hook") != "" {
		fillIn(template, t.HookAnnotations, "metadata", "annotations")
	}
	if o.GetKind() != "DaemonSet" {
		fillIn(template, t.NodeSelector, "spec", "nodeSelector")
	}

	spec := object.Ensure(template, "spec")
	for _, toleration := range t.Tolerations {
		addOnce(spec, "tolerations", object.Plain(toleration))
	}
	for _, name := range t.PullSecrets {
		addOnce(spec, "imagePullSecrets", map[string]any{"name": name})
	}

	for _, container := range object.Containers(o) {
		// "auto" is not an image: it asks an admission webhook to fill one in.
		if image, ok := container["image"].(string); ok && image != "auto" {
			container["image"] = Image(image, t.ImageRegistry)
		}
	}
}

// Image moves an image, or the prefix of one such as docker.io/org, to a
// registry: the host is replaced and the path kept. With no registry, or one
// that the image is already in, it is returned as it is.
func Image(image, registry string) string {
	registry = strings.TrimSuffix(registry, "/")
	if registry == "" || strings.HasPrefix(image, registry+"/") {
		return image
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return image // the kubelet will say what is wrong with it
	}
	if path, hasHost := strings.CutPrefix(image, reference.Domain(named)+"/"); hasHost {
		return registry + "/" + path
	}
	return registry + strings.TrimPrefix(named.String(), reference.Domain(named))
}

func fillIn(fields map[string]any, entries map[string]string, path ...string) {
	for key, value := range entries {
		if target := object.Ensure(fields, path...); target[key] == nil {
			target[key] = value
		}
	}
}

func addOnce(fields map[string]any, key string, item map[string]any) {
	list, _ := fields[key].([]any)
	if !slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(other, item) }) {
		fields[key] = append(list, item)
	}
}
