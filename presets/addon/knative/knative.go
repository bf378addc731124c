// Package knative installs Knative's operator, and Knative Serving through it.
package knative

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	key          = "addons.knative"
	name         = "knative"
	operatorName = "knative-operator"
	kourier      = "kourier"
	// servingName is the resource's, and by default its namespace's.
	servingName = "knative-serving"
)

// Definition registers Knative Serving.
var Definition = spec.Definition{
	Key: key, Title: "Knative Serving", Summary: "Containers that scale with requests, down to zero.", Group: "Serverless",
	About: "You deploy a container, and Knative runs as many copies as its requests need.",
	New:   func() spec.Preset { return &Settings{ServingNamespace: servingName} },
	Questions: []spec.Question{
		kit.VersionQuestion(key, "Knative", name),
		{
			Key: key + ".domain", Step: spec.StepSettings, Kind: spec.Text, Advanced: true, Title: "Domain of Knative Services",
			Help: "Each is published as NAME.NAMESPACE.DOMAIN. With none, they stay inside the cluster.", Validate: spec.Requires(valid.Domain),
		},
		{
			Key: key + ".serviceType", Step: spec.StepSettings, Kind: spec.Select, Advanced: true, Default: "LoadBalancer", Title: "Kourier's Service",
			Help: "How requests reach Knative Services.", Options: kit.ServiceTypes,
			When: func(s *spec.Survey) bool {
				return s.Text(key+".ingress") == kourier || !s.On(spec.Istio) || !s.On("istio.gateway")
			},
		},
	},
	Guard: guard, Findings: findings, Import: importRelease,
	Hops: func(from, to string, _ *record.Inventory) []string { return versions.Hops(from, to, 1) },
}

// Settings is the `addons.knative` block. Its chart settings are the operator's.
type Settings struct {
	spec.Chart       `yaml:",inline"`
	ServingNamespace string         `yaml:"servingNamespace,omitempty" doc:"The namespace of Knative Serving itself."`
	Ingress          string         `yaml:"ingress,omitempty" enum:"istio,kourier" doc:"What carries requests. When left out: as installed, else Istio's gateway if the file has one, else Kourier."`
	ServiceType      string         `yaml:"serviceType,omitempty" enum:"ClusterIP,NodePort,LoadBalancer" doc:"The type of Kourier's Service; LoadBalancer when left out."`
	Domain           string         `yaml:"domain,omitempty" doc:"Publishes each Knative Service as NAME.NAMESPACE.DOMAIN. With none, they stay inside the cluster."`
	Spec             map[string]any `yaml:"spec,omitempty" doc:"The KnativeServing resource's spec, over meshup's own."`
}

func resourceRef(namespace string) object.Ref {
	return object.Ref{APIVersion: "operator.knative.dev/v1beta1", Kind: "KnativeServing", Namespace: namespace, Name: servingName}
}

func gatewayOf(env *spec.Env) *spec.GatewayOffer {
	if env.Offers.Mesh == nil {
		return nil
	}
	return env.Offers.Mesh.Gateway
}

// Offer implements spec.Preset.
func (s *Settings) Offer(_ context.Context, env *spec.Env) {
	s.ServingNamespace = cmp.Or(s.ServingNamespace, servingName)
	env.CheckName("servingNamespace", s.ServingNamespace)
	env.Check("domain", s.Domain, valid.Domain, "write a name such as apps.example.com")
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed := env.PlaceAddon(ctx, operatorName, name, &s.Chart)
	installed := env.Get(ctx, resourceRef(s.ServingNamespace))
	needs, gateway := []string{operatorName}, gatewayOf(env)
	if s.ingress(installed, gateway) == kourier {
		gateway = nil
	} else if gateway == nil {
		env.Refuse("ingress", "Knative goes through Istio's gateway, and this file has none", "add istio.gateway, or set `ingress: kourier`")
		return nil
	} else {
		needs = slices.Concat(needs, env.Offers.Mesh.Needs, gateway.Needs)
	}

	if gateway != nil && s.ServiceType != "" {
		env.Warn("serviceType", "is Kourier's, and Knative goes through Istio's gateway", "set istio.gateway.serviceType instead")
	}
	if mesh := env.Offers.Mesh; installed == nil && mesh != nil && mesh.Strict && !slices.Contains(mesh.Inject, s.ServingNamespace) {
		env.Warn("", "under strict mTLS, Knative's activator cannot reach a Knative Service in a meshed namespace",
			"run Knative Services outside the mesh, or give their namespaces a PERMISSIVE PeerAuthentication")
	}

	images := imagesOf(workloadsWith(gateway), tagsOf(placed.Version, object.Text(s.Spec, "version")))
	resource := kit.Resource(resourceRef(s.ServingNamespace), s.ownSpec(env, placed.Version, gateway, images), s.Spec)
	checkVersion(env, object.Text(resource.Object, "spec", "version"), installed)
	checkKourier(env, resource, installed, placed.Version)
	spareJobs(ctx, env, resource, installed)

	operator := env.Component(placed, nil)
	serving := env.Objects(name, "spec", s.ServingNamespace, []object.Object{resource}, needs...)
	serving.Timeout = s.Timeout
	serving.Ready = []component.Condition{{Kind: resource.GetKind(), Type: "Ready"}}
	serving.Images = slices.Sorted(maps.Values(images))
	serving.Probes = []component.Probe{{Waiting: "Serving's webhook to answer", Object: object.New(
		object.Ref{APIVersion: "serving.knative.dev/v1", Kind: "Service", Namespace: s.ServingNamespace, Name: "meshup-probe"}, nil)}}
	serving.Notes = []string{fmt.Sprintf("Knative's ingress: kubectl -n %s get service kourier", s.ServingNamespace)}
	if gateway != nil {
		serving.Notes = []string{fmt.Sprintf("Knative's ingress: kubectl -n %s get service %s", gateway.Namespace, gateway.Name)}
	}
	// The operator asks nothing of the gateway's pods. But a Knative that already serves must not be moved to a gateway that has none.
	if gateway != nil && installed == nil {
		serving.NeedsOnlyWritten = gateway.Needs
	}
	return []component.Component{operator, serving}
}

func (s *Settings) ingress(installed object.Object, gateway *spec.GatewayOffer) string {
	switch {
	case s.Ingress != "":
		return s.Ingress
	case installed != nil && object.Map(installed.Object, "spec", "ingress", kourier)["enabled"] == true, installed == nil && gateway == nil:
		return kourier
	}
	return spec.Istio
}

func checkVersion(env *spec.Env, wanted string, installed object.Object) {
	to, err := semver.NewVersion(wanted)
	if err != nil {
		return // such as "latest", which the operator resolves
	}
	// The chart lowers Knative's own check of this.
	if env.Facts.Version != "" && versions.AtLeast(wanted, "1.23") && !versions.AtLeast(env.Facts.Minor(), "1.34") {
		env.Warn("version", fmt.Sprintf("Knative %s wants Kubernetes 1.34 or later, and this is %s", wanted, env.Facts.Minor()), "choose an earlier version")
	}
	if installed == nil {
		return
	}

	from, err := semver.NewVersion(object.Text(installed.Object, "status", "version"))
	if err != nil || max(from.Minor(), to.Minor())-min(from.Minor(), to.Minor()) <= 1 {
		return
	}
	next := from.Minor() + 1
	if to.LessThan(from) {
		next = from.Minor() - 1
	}
	env.Refuse("version", fmt.Sprintf("Knative moves one minor version at a time, and this goes from %s to %s", from, wanted),
		fmt.Sprintf("apply a %d.%d version first", from.Major(), next))
}

func guard(ctx context.Context, r spec.Removal) problem.List {
	if !r.Goes(name) {
		return nil
	}
	services, err := r.Cluster.List(ctx, "serving.knative.dev/v1", "Service", "", "")
	inUse := kit.InUse(name, services, "Knative Service", "delete them first: nothing would route to them or clear their finalizers")
	return append(problem.From(err), inUse...)
}

func findings(live *spec.Live) problem.List {
	entry, installed := live.Inventory.Entry(name)
	if !installed {
		return nil
	}
	return kit.Orphaned(live, spec.WatchedOne[object.Object](live, resourceRef(entry.Namespace)), operatorName)
}
