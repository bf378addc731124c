package fission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/presets/catalogue"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// Offer implements spec.Preset.
func (s *Settings) Offer(_ context.Context, env *spec.Env) {
	s.DefaultNamespace = cmp.Or(s.DefaultNamespace, "default")
	env.CheckName("defaultNamespace", s.DefaultNamespace)
	// The chart would render a namespace's Roles once for each mention.
	additional := env.UserNamespaces("additionalNamespaces", s.AdditionalNamespaces, env.CheckName)
	s.AdditionalNamespaces = slices.DeleteFunc(additional, func(n string) bool { return n == s.DefaultNamespace })
	env.Check("storage.size", s.Storage.Size, valid.Size, "write a number and a unit")
	s.Images.check(env)
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed := env.PlaceAddon(ctx, name, name, &s.Chart)
	env.Prefetch(ctx, object.Namespace(placed.Namespace))
	chosen := env.Chosen(placed)
	s.checkDroppedNamespaces(ctx, env, placed, chosen)
	crds := env.Bare(crdsName, "")
	crds.Version, crds.Timeout = placed.Version, s.Timeout
	crds.Manifests = []string{catalogue.All()[crdsName].ManifestURL("v" + strings.TrimPrefix(placed.Version, "v"))}

	own := s.values(env, placed.Version)
	secrets, needs := s.webhookCertificate(ctx, env, placed, chosen, own)
	restarts := placeFunctions(own, env.Stack, chosen)
	c := env.Component(placed, own, append(needs, crdsName)...)
	kit.KeepHooksOutOfMesh(ctx, env, &c)
	c.Transform.Patches = append(restarts, c.Transform.Patches...)
	for _, secret := range append(secrets, passwords(ctx, env, placed.Namespace, chosen)...) {
		kit.ReplaceSecret(&c, secret)
	}

	for _, namespace := range s.namespaces() {
		c.Namespaces = append(c.Namespaces, component.Namespace{Name: namespace, Users: true})
	}
	c.Ready = []component.Condition{{Kind: "Certificate", Type: "Ready"}}
	// The webhook's Deployment has no readiness probe of its own.
	probe := object.Ref{APIVersion: "fission.io/v1", Kind: "Package", Namespace: s.DefaultNamespace, Name: "meshup-probe"}
	c.Probes = []component.Probe{{Waiting: "Fission's webhook to answer", Object: object.New(probe, map[string]any{
		"spec": map[string]any{"environment": map[string]any{"name": probe.Name, "namespace": probe.Namespace}},
	})}}
	c.Notes = []string{fmt.Sprintf("Fission's router: kubectl -n %s port-forward service/router 8888:80", placed.Namespace)}
	return []component.Component{crds, c}
}

func (s *Settings) values(env *spec.Env, version string) spec.Values {
	own := spec.Values{}.Set("analytics", false).Set("routerServiceType", cmp.Or(s.RouterServiceType, "ClusterIP")).Set("pullPolicy", s.PullPolicy).
		Set("defaultNamespace", s.DefaultNamespace).Set("additionalFissionNamespaces", s.AdditionalNamespaces).
		Set("persistence.size", s.Storage.Size).Set("persistence.accessMode", s.Storage.AccessMode).Set("persistence.storageClass", s.Storage.StorageClass)
	s.Images.set(own, env.Stack, version)
	return own
}

func (s *Settings) namespaces() []string {
	return append([]string{s.DefaultNamespace}, s.AdditionalNamespaces...)
}

func (s *Settings) checkDroppedNamespaces(ctx context.Context, env *spec.Env, placed spec.Placed, chosen spec.Chosen) {
	installed := env.Installed(ctx, placed.Namespace, placed.ReleaseName)
	if installed == nil || chosen.Get("defaultNamespace") != nil || chosen.Get("additionalFissionNamespaces") != nil {
		return
	}
	before, _, _ := unstructured.NestedStringSlice(installed.Values(), "additionalFissionNamespaces")
	before = append(before, cmp.Or(object.Text(installed.Values(), "defaultNamespace"), "default"))
	env.KeepsNamespaces(ctx, "additionalNamespaces", before, s.namespaces(), "fission.io/v1", "Function")
}
