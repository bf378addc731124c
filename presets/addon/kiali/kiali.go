// Package kiali installs Kiali's operator, and a Kiali that knows the mesh, Prometheus and Jaeger.
package kiali

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	key          = "addons.kiali"
	name         = "kiali"
	operatorName = "kiali-operator"
	serverImage  = "quay.io/kiali/kiali"
)

// Definition registers Kiali.
var Definition = spec.Definition{
	Key: key, Title: "Kiali", Summary: "Istio's console: traffic, health and config checks.", Group: "Observability",
	About: "It draws a live graph of which service calls which. The graph needs Prometheus, so tick that too.",
	New:   func() spec.Preset { return &Settings{ViewOnly: true} },
	Unavailable: func(s *spec.Survey) string {
		if s.On(spec.Istio) {
			return ""
		}
		return "needs Istio"
	},
	Questions: []spec.Question{
		kit.VersionQuestion(key, "Kiali", name),
		{
			Key: key + ".namespaces", Step: spec.StepSettings, Kind: spec.List, Advanced: true, Title: "Namespaces that Kiali shows", Empty: "all",
			Help: "Besides Istio's own. Leave it empty for all.", Validate: validNamespaces,
		},
		{
			Key: key + ".viewOnly", Step: spec.StepSettings, Kind: spec.Bool, Advanced: true, Default: spec.Yes, Title: "Keep Kiali read-only?",
			Help: "Otherwise its users can edit Istio config from it.",
		},
	},
	Findings: findings, Import: importRelease,
}

// Settings is the `addons.kiali` block. Its chart settings are the operator's.
type Settings struct {
	spec.Chart `yaml:",inline"`
	Namespaces []string       `yaml:"namespaces,omitempty" doc:"The namespaces that Kiali shows besides Istio's own; all when left out. Kiali 1 also takes regular expressions."`
	ViewOnly   bool           `yaml:"viewOnly" doc:"false lets users edit Istio config from Kiali."`
	Spec       map[string]any `yaml:"spec,omitempty" doc:"The Kiali resource's spec, over meshup's own."`
}

// Offer implements spec.Preset.
func (s *Settings) Offer(ctx context.Context, env *spec.Env) {
	if !spec.IsOn(env.Doc, spec.Istio) {
		env.Refuse("", "Kiali works only with Istio, and this file has no istio block", "add istio, or remove kiali")
	}
	placed := env.PlaceAddon(ctx, operatorName, name, &s.Chart)
	for i, pattern := range s.Namespaces {
		if err := checkNamespace(pattern, placed.Version); err != nil {
			env.Refuse("namespaces."+strconv.Itoa(i), err.Error(), "list the names, or remove the list to show every namespace")
		}
	}
	if chosen := env.Chosen(placed); chosen.Get("cr") != nil && chosen.Get("cr.create") != false {
		env.Fail(chosen.Problem("cr", "meshup makes the Kiali resource itself, so that the operator outlives it", "move cr.spec to "+key+".spec"))
	}
}

func checkNamespace(pattern, version string) error {
	if _, err := regexp.Compile(pattern); err != nil || pattern == "" {
		return fmt.Errorf("%q is not a name or a regular expression", pattern)
	}
	if versions.AtLeast(version, "2.0") && valid.Name(pattern) != nil {
		return fmt.Errorf("%q is not a name, and Kiali 2 takes no patterns", pattern)
	}
	return nil
}

func validNamespaces(s *spec.Survey, answer string) error {
	for _, pattern := range valid.Items(answer) {
		if err := checkNamespace(pattern, s.Text(key+".version")); err != nil {
			return err
		}
	}
	return nil
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed, mesh := env.PlaceAddon(ctx, operatorName, name, &s.Chart), env.Offers.Mesh
	resource := kit.Resource(resourceRef(mesh.Namespace), s.ownSpec(env, placed.Version), s.Spec)
	deployment := object.Map(resource.Object, "spec", "deployment")
	if env.Offers.Prometheus == nil && object.Text(resource.Object, "spec", "external_services", "prometheus", "url") == "" {
		env.Warn("", "has no Prometheus, so it will show no graph and no metrics", "add `prometheus: {}` under addons, with url if the cluster has one")
	}

	// The operator gets only the rights that this Kiali calls for.
	operator := env.Component(placed, spec.Values{}.Set("onlyViewOnlyMode", deployment["view_only_mode"] == true).
		Set("allowAdHocKialiImage", deployment["image_name"] != nil || deployment["image_version"] != nil))
	operator.Release.ReplacedValues = []string{"cr"}
	server := env.Objects(name, "spec", mesh.Namespace, []object.Object{resource}, append([]string{operatorName}, mesh.Needs...)...)
	server.Timeout, server.Ready = s.Timeout, []component.Condition{{Kind: "Kiali", Type: "Successful"}}
	image := cmp.Or(object.Text(deployment, "image_name"), serverImage)
	tag := cmp.Or(object.Text(deployment, "image_version"), "v"+placed.Version)
	server.Images = []string{image + ":" + tag}
	server.Notes = []string{"Kiali: meshup open kiali"}
	if object.Text(resource.Object, "spec", "auth", "strategy") == "token" {
		server.Notes = append(server.Notes, fmt.Sprintf("Kiali's login token: kubectl -n %s create token kiali-service-account", mesh.Namespace))
	}
	return []component.Component{operator, server}
}

func resourceRef(namespace string) object.Ref {
	return object.Ref{APIVersion: "kiali.io/v1alpha1", Kind: "Kiali", Namespace: namespace, Name: name}
}
