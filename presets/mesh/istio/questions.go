package istio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

func isAmbient(s *spec.Survey) bool  { return s.Text("istio.mode") == ambient }
func hasGateway(s *spec.Survey) bool { return s.On("istio.gateway") }
func hasShared(s *spec.Survey) bool  { return hasGateway(s) && s.On("istio.gateway.shared") }

func versionOf(s *spec.Survey, role string) string {
	r, _ := Read(s.Doc).WithRole(role)
	return r.Version
}

const notOnAutopilot = "GKE Autopilot does not allow its node agent"

var questions = slices.Concat(basicQuestions, productionQuestions)

var basicQuestions = []spec.Question{
	{
		Key: "istio.mode", Step: spec.StepMesh, Kind: spec.Select, Default: "sidecar", Title: "Where the proxies run",
		Help: "A mesh sends your pods' traffic through proxies, which encrypt, route and measure it.",
		Options: func(s *spec.Survey) []spec.Option {
			inPod := spec.Option{
				Value: "sidecar", Label: "Sidecars", Note: "A proxy in every pod; every feature",
				About: "A pod gets its proxy when it starts, so joining the mesh or upgrading it takes a restart.",
			}
			perNode := spec.Option{
				Value: ambient, Label: "Ambient", Note: "A proxy on every node; no restarts to join",
				About: "It costs less than sidecars. Rules about HTTP need an extra proxy, which is called a waypoint.",
			}
			if s.Facts.Autopilot {
				perNode.Unavailable = notOnAutopilot
			}
			return []spec.Option{inPod, perNode}
		},
	},
	{
		Key: "istio.stable", Step: spec.StepVersion, Kind: spec.Select, Title: "Istio version",
		Help:    "New pods get their proxy from this version.",
		About:   "Istio calls each installed version a revision. An upgrade installs a second one beside it, and moves your namespaces over.",
		Suggest: func(s *spec.Survey) string { return s.SuggestVersion("istiod") },
		Get:     func(s *spec.Survey) string { return cmp.Or(versionOf(s, Stable), s.Text("istio.istiod.version")) },
		Set:     func(s *spec.Survey, version string) (*yamldoc.Doc, error) { return setVersion(s.Doc, Stable, version) },
		Options: func(s *spec.Survey) []spec.Option {
			options := s.VersionOptions("istiod", versionOf(s, Stable))
			for i, option := range options {
				if isAmbient(s) && !versions.AtLeast(option.Value, firstAmbient) {
					options[i].Unavailable = "too old for ambient mode"
				}
			}
			return options
		},
	},
	{
		Key: "istio.canary", Advanced: true, Kind: spec.Select, Title: "Canary version",
		Help:    "A second, newer Istio to try on some namespaces. `meshup canary` can add one later.",
		When:    func(s *spec.Survey) bool { return versionOf(s, OldStable) == "" && len(canaryOptions(s)) > 1 },
		Get:     func(s *spec.Survey) string { return versionOf(s, Canary) },
		Set:     func(s *spec.Survey, version string) (*yamldoc.Doc, error) { return setVersion(s.Doc, Canary, version) },
		Options: canaryOptions,
	},
	{
		Key: "istio.cni", Step: spec.StepFeatures, Kind: spec.Toggle, Title: "CNI node agent?",
		Help:    "Sets up pods' traffic from the node, so they need no privileged init container.",
		About:   "It runs one pod on each node. Without it, every pod in the mesh needs the NET_ADMIN capability.",
		When:    func(s *spec.Survey) bool { return !isAmbient(s) },
		Suggest: func(s *spec.Survey) string { return spec.Answer(!s.Facts.Autopilot) },
		Validate: func(s *spec.Survey, answer string) error {
			if answer == spec.Yes && s.Facts.Autopilot {
				return errors.New(notOnAutopilot)
			}
			if answer == spec.No && cmp.Or(s.Text("platform"), s.Facts.Platform) == "openshift" {
				return errors.New("sidecars need it on OpenShift")
			}
			return nil
		},
	},
	{
		Key: "istio.gateway", Step: spec.StepFeatures, Kind: spec.Toggle, Title: "Ingress gateway?",
		Help: "The mesh's way in for traffic from outside the cluster.", Suggest: spec.Always(spec.Yes),
		About: "It serves nothing until you give it a route.",
	},
	{
		Key: "istio.gateway.serviceType", Step: spec.StepFeatures, Kind: spec.Select, Default: "LoadBalancer", When: hasGateway,
		Title: "How traffic reaches the gateway", Help: "This is the type of the gateway's Service.",
		Options: spec.Choices(
			spec.Option{Value: "LoadBalancer", Note: "An address from your cloud", About: "On most clouds the address is public, and is billed."},
			spec.Option{Value: "NodePort", Note: "A port on every node"},
			spec.Option{Value: "ClusterIP", Note: "Behind your own load balancer"},
		),
	},
	{
		Key: "istio.inject", Step: spec.StepApps, Kind: spec.List, Title: "Namespaces to put in the mesh",
		Help:     "Type their names, with commas between them. meshup creates those that are missing.",
		About:    "You can leave this empty and add namespaces later. Pods that are already running get a sidecar when they restart.",
		Validate: validInject,
	},
	{
		Key:      "istio.namespace",
		Advanced: true,
		Default:  "istio-system",
		Title:    "Istio's namespace",
		Help:     "Where the control plane runs.",
		Validate: validNamespace,
	},
	{
		Key: "istio.rootNamespace", Advanced: true, Title: "Root namespace", Empty: "Istio's own",
		Help: "Istio config in it applies to the whole mesh. Empty means Istio's own.", Validate: spec.Requires(valid.Name),
	},
	{
		Key: "istio.tags.stable", Advanced: true, Default: "prod-stable", Title: "Stable tag", Validate: validTag(Stable),
		Help: "A tag is a name that points to one installed version. Namespaces carry it in a label, so an upgrade only has to move the tag.",
	},
	{
		Key: "istio.tags.canary", Advanced: true, Default: "prod-canary", Title: "Canary tag", Validate: validTag(Canary),
		Help: "During an upgrade, this name points to the new version. The namespaces that try it carry the name in a label.",
	},
	{
		Key: "istio.gateway.shared", Advanced: true, Kind: spec.Toggle, When: hasGateway, Title: "Shared TLS Gateway?",
		Help: "One HTTPS listener that any namespace's VirtualServices can attach to.",
	},
	{
		Key: "istio.gateway.shared.credentialName", Advanced: true, Default: mainGatewayName, When: hasShared, Title: "The shared Gateway's TLS Secret",
		Help: "You create it in the gateway's namespace.", Validate: spec.Requires(valid.Domain),
	},
}

// validInject also keeps the usual namespaces free, since a later answer may put a gateway there.
func validInject(s *spec.Survey, answer string) error {
	settings := Read(s.Doc)
	usual := []string{usualNamespace, usualGatewayNamespace(ingress), usualGatewayNamespace(egress)}
	for _, name := range valid.Items(answer) {
		if settings.staysOut(name) || slices.Contains(usual, name) {
			return errors.New(name + " must stay out of the mesh")
		}
	}
	return valid.Labels(answer)
}

func validNamespace(s *spec.Survey, answer string) error {
	if slices.Contains(Read(s.Doc).Inject, answer) {
		return errors.New(answer + " is to be in the mesh, and Istio's own namespace must stay out of it")
	}
	return valid.Name(answer)
}

func validTag(role string) func(*spec.Survey, string) error {
	return func(s *spec.Survey, answer string) error {
		settings := Read(s.Doc)
		taken := []string{defaultName}
		for _, other := range []string{Stable, Canary, OldStable} {
			if other != role {
				taken = append(taken, settings.Tags.Of(other))
			}
		}
		if slices.Contains(taken, answer) || slices.ContainsFunc(settings.Active(), func(r Revision) bool { return r.Name == answer }) {
			return errors.New(answer + " already names a revision or a tag")
		}
		return valid.Name(answer)
	}
}

func canaryOptions(s *spec.Survey) []spec.Option {
	stable := versionOf(s, Stable)
	options := []spec.Option{{Value: "", Label: "none", Note: "Only one version runs"}}
	for _, option := range s.VersionOptions("istiod", versionOf(s, Canary)) {
		if stable == "" || versions.AtLeast(stable, option.Value) {
			continue
		}
		if versions.MinorsBetween(stable, option.Value) > widestHop(isAmbient(s)) {
			option.Unavailable = "too far from " + stable
		}
		options = append(options, option)
	}
	return options
}

func describe(s *spec.Survey) []string {
	settings := Read(s.Doc)
	lines := []string{"Istio, sidecars"}
	if isAmbient(s) {
		lines[0] = "Istio, ambient"
	}
	for _, r := range settings.Active() {
		lines = append(lines, fmt.Sprintf("  %s, %s", r.Version, r.Role))
	}

	var extras []string
	if settings.hasCNI() {
		extras = append(extras, "CNI")
	}
	if settings.hasGateway() {
		extras = append(extras, "ingress gateway")
	}
	if len(extras) > 0 {
		lines = append(lines, "  "+strings.Join(extras, ", "))
	}
	return append(lines, settings.describeProduction()...)
}
