// Package gatewayapi brings the Gateway API CRDs to a cluster that has none. Both meshes use it.
package gatewayapi

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// Name is the component's name, and its key in the catalogue.
const Name = "gateway-api"

// Group is the Gateway API's group.
const Group = "gateway.networking.k8s.io"

// Component returns the component that installs the CRDs at version, and false
// when they are someone else's: a cluster's own bundle is never touched.
func Component(ctx context.Context, env *spec.Env, version string) (component.Component, bool) {
	ours := slices.ContainsFunc(env.Inventory.Components, func(e record.Entry) bool { return e.Name == Name })
	if !ours && env.Serves(Group, "HTTPRoute") {
		return component.Component{}, false
	}
	// From 1.5 a bundle's admission policy refuses older ones, so the version only ever rises.
	if installed := Installed(ctx, env); installed != "" && versions.AtLeast(installed, version) {
		version = installed
	}
	c := env.Bare(Name, "")
	c.Version, c.Manifests = version, []string{catalogue.All()[Name].ManifestURL(version)}
	return c, true
}

// Installed returns the version of the cluster's bundle, or "".
func Installed(ctx context.Context, env *spec.Env) string {
	if !env.Serves(Group, "HTTPRoute") {
		return ""
	}
	crd := env.Get(ctx, object.CRD("httproutes."+Group))
	if crd == nil {
		return ""
	}
	return object.Annotation(crd, Group+"/bundle-version")
}
