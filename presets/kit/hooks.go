package kit

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/presets/spec"
)

// KeepHooksOutOfMesh is for an add-on whose hooks talk only to the API server.
// A proxy that is not a native sidecar would keep their Jobs running for ever.
func KeepHooksOutOfMesh(ctx context.Context, env *spec.Env, c *component.Component) {
	mesh, namespace := env.Offers.Mesh, c.Release.Namespace
	if mesh == nil {
		return
	}
	if slices.Contains(mesh.Inject, namespace) || hasJoined(env.Get(ctx, object.Namespace(namespace)), mesh.Join(namespace)) {
		c.Transform.HookAnnotations = mesh.OptOut
	}
}

// hasJoined reports whether a namespace, which may be nil, has been given one of the mesh's marks.
func hasJoined(live object.Object, marks component.Namespace) bool {
	if live == nil {
		return false
	}
	for key := range marks.Labels {
		if object.Label(live, key) != "" {
			return true
		}
	}
	for key, value := range marks.Annotations {
		if object.Annotation(live, key) == value {
			return true
		}
	}
	return false
}
