// Package jaeger installs Jaeger: version 2 from its own chart, or version 1 through its operator.
package jaeger

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"meshup/engine/component"
	"meshup/engine/image"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	key          = "addons.jaeger"
	name         = "jaeger"
	operatorName = "jaeger-operator"
)

// Definition registers Jaeger.
var Definition = spec.Definition{
	Key: key, Title: "Jaeger", Summary: "Collects and shows the mesh's traces.", Group: "Observability",
	About:  "A trace follows one request from service to service. Your apps must pass the trace headers on.",
	New:    func() spec.Preset { return &Settings{} },
	Import: importRelease,
	Questions: []spec.Question{
		kit.NamespaceQuestion(key, "Jaeger", name),
		{
			Key: key + ".image", Step: spec.StepSettings, Kind: spec.Text, Advanced: true, Title: "Jaeger image",
			Help: "In place of the chart's own.", Validate: spec.Requires(valid.Image),
		},
	},
}

// Settings is the `addons.jaeger` block. `chart: jaeger-operator` chooses the operator.
type Settings struct {
	spec.Chart `yaml:",inline"`
	Image      string         `yaml:"image,omitempty" doc:"The image of the Jaeger instance."`
	Affinity   map[string]any `yaml:"affinity,omitempty" doc:"The affinity of the Jaeger instance's pod, as in a pod's spec."`
	Spec       map[string]any `yaml:"spec,omitempty" doc:"With chart jaeger-operator: the Jaeger resource's spec, over meshup's own."`
}

func (s *Settings) byOperator() bool {
	return strings.Contains(filepath.Base(s.Chart.Chart), operatorName)
}

func (s *Settings) place(ctx context.Context, env *spec.Env) spec.Placed {
	if s.byOperator() {
		return env.PlaceAddon(ctx, operatorName, operatorName, &s.Chart)
	}
	return env.PlaceAddon(ctx, name, name, &s.Chart)
}

// names returns the instance's ServiceAccount, and the Services that take traces and queries.
func (s *Settings) names(env *spec.Env, placed spec.Placed) (account, collector, query string) {
	if s.byOperator() {
		return name, name + "-collector", name + "-query"
	}
	all := env.Chosen(placed).Fullname("", name, 63)
	return all, all, all
}

// Offer implements spec.Preset.
func (s *Settings) Offer(ctx context.Context, env *spec.Env) {
	env.Check("image", s.Image, valid.Image, "correct it")
	placed := s.place(ctx, env)
	switch {
	case s.byOperator() && env.Offers.CertManager == nil:
		env.Refuse("chart", "the operator's webhook takes its certificate from cert-manager, which the cluster does not have",
			"add `certManager: {}` under addons, or remove this key for Jaeger 2")
	case !s.byOperator() && s.Spec != nil:
		env.Refuse("spec", "is for the operator's Jaeger resource, and this chart has none", "use values instead")
	case !s.byOperator() && placed.Chart.Name == name && !versions.AtLeast(placed.Version, "4.0"):
		env.Refuse("version", "charts before 4.0 install Jaeger 1 with other Services and a Cassandra", "choose 4.0 or later, or `chart: jaeger-operator`")
	}

	account, collector, query := s.names(env, placed)
	env.Offers.Tracing = &spec.TracingOffer{
		Host: collector + "." + placed.Namespace + ".svc.cluster.local", Port: 4317, Namespace: placed.Namespace, ServiceAccount: account,
		QueryURL: fmt.Sprintf("http://%s.%s.svc:16685", query, placed.Namespace),
	}
	if env.Stack.Domain != "" {
		env.Offers.Tracing.Link = "https://jaeger." + env.Stack.Domain
	}
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed := s.place(ctx, env)
	// Linkerd's proxies send traces only to a collector that is in the mesh.
	namespace, needs := component.Namespace{Name: placed.Namespace}, []string(nil)
	if mesh := env.Offers.Mesh; mesh != nil && mesh.Name == spec.Linkerd {
		namespace, needs = mesh.Join(placed.Namespace), mesh.Needs
	}
	var components []component.Component
	if s.byOperator() {
		components = []component.Component{operator(env, placed, needs), s.instance(env, placed, namespace)}
	} else {
		components = []component.Component{env.Component(placed, s.values(), needs...)}
	}
	components[0].Namespaces = []component.Namespace{namespace}
	components[len(components)-1].Notes = []string{"Jaeger: meshup open jaeger"}
	return components
}

func (s *Settings) values() spec.Values {
	image, _ := image.Parse(s.Image) // checked in Offer; none sets nothing
	return spec.Values{}.Set("jaeger.affinity", s.Affinity).Set("jaeger.image.registry", image.Registry).
		Set("jaeger.image.repository", image.Path).Set("jaeger.image.tag", image.Tag).Set("jaeger.image.digest", image.Digest)
}
