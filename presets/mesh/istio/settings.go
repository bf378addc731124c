// Package istio installs Istio as revisions with a small release for each tag,
// and takes it from one revision to the next.
package istio

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// Definition registers Istio.
var Definition = spec.Definition{
	Key: spec.Istio, Title: "Istio", Summary: "Rich traffic control, with canary upgrades by revision.",
	About:     "Two versions can run side by side, so you can try an upgrade on a few namespaces and go back at any time.",
	New:       func() spec.Preset { return newSettings() },
	Questions: questions, Describe: describe, Found: kit.CRDsFound("Istio's CRDs", "networking.istio.io", "VirtualService"),
	Guard: guard, GuardChange: guardGateways, Findings: findings, Import: importReleases, Mesh: mesh{}, Hops: hops,
}

// The roles of a revision.
const (
	Stable    = "stable"
	Canary    = "canary"
	OldStable = "old-stable"
)

const (
	ambient = "ambient"
	// defaultName is both the tag that serves istio-injection=enabled and the name of an istiod that has no revision.
	defaultName = "default"
	// defaultHub is set on every chart: 1.30's own default is a registry that has closed.
	defaultHub = "docker.io/istio"
)

// The labels that Istio goes by.
const (
	revLabel       = "istio.io/rev"
	tagLabel       = "istio.io/tag"
	injectionLabel = "istio-injection"
	injectLabel    = "sidecar.istio.io/inject"
	dataplaneLabel = "istio.io/dataplane-mode"
)

// Settings is the `istio` block.
type Settings struct {
	spec.Switch   `yaml:",inline"`
	Mode          string         `yaml:"mode,omitempty" enum:"sidecar,ambient" doc:"How pods join the mesh. When left out: as installed, else sidecar."`
	Namespace     string         `yaml:"namespace,omitempty" doc:"The control plane's namespace."`
	RootNamespace string         `yaml:"rootNamespace,omitempty" doc:"The namespace whose Istio config applies to the whole mesh. By default the control plane's."`
	Repo          string         `yaml:"repo,omitempty" doc:"The repository of all Istio's charts: https:// or oci://."`
	Hub           string         `yaml:"hub,omitempty" doc:"Where Istio's images are."`
	Tags          Tags           `yaml:"tags,omitempty" doc:"The names of the tags that namespaces follow."`
	Revisions     []Revision     `yaml:"revisions,omitempty" doc:"The istiod revisions. With none: one stable revision, at the installed or else the newest tested version."`
	Istiod        *spec.Chart    `yaml:"istiod,omitempty" doc:"Chart settings that every revision shares, under each one's own."`
	Base          *spec.Chart    `yaml:"base,omitempty" doc:"The base chart, with the CRDs. It takes the newest version that it has ever served."`
	CNI           *spec.Chart    `yaml:"cni,omitempty" doc:"The CNI node agent, which spares pods a privileged init container. Always on in ambient mode."`
	Ztunnel       *spec.Chart    `yaml:"ztunnel,omitempty" doc:"The node proxy of ambient mode."`
	Gateway       *Gateway       `yaml:"gateway,omitempty" doc:"The main ingress gateway."`
	ExtraGateways []ExtraGateway `yaml:"extraGateways,omitempty" doc:"Further gateways. Each takes all the keys of gateway."`
	CA            *CA            `yaml:"ca,omitempty" doc:"Your own root and intermediate, in place of the root that istiod makes."`
	MTLS          string         `yaml:"mtls,omitempty" enum:"strict,permissive" doc:"Whether meshed pods refuse plain text. When left out, meshup sets no policy, and Istio is permissive."`
	AccessLogs    string         `yaml:"accessLogs,omitempty" enum:"json,text,none" doc:"The form in which proxies log each request to standard output. By default none."`
	Tracing       Tracing        `yaml:"tracing,omitempty" doc:"How proxies trace requests."`
	Inject        []string       `yaml:"inject,omitempty" doc:"Namespaces to put in the mesh, created if missing."`
	Shifted       []string       `yaml:"shifted,omitempty" doc:"Namespaces that follow the canary. meshup canary keeps this list."`
}

// Tags names the tag of each role.
type Tags struct {
	Stable    string `yaml:"stable,omitempty" doc:"The stable revision's tag. That revision also has the tag default."`
	Canary    string `yaml:"canary,omitempty" doc:"The canary revision's tag."`
	OldStable string `yaml:"oldStable,omitempty" doc:"The tag of the revision that was stable before the last promotion."`
}

// Revision is one istiod.
type Revision struct {
	Name       string `yaml:"name,omitempty" doc:"The revision's name. By default its version with dashes; default means an istiod without a revision."`
	spec.Chart `yaml:",inline"`
	Role       string   `yaml:"role,omitempty" enum:"stable,canary,old-stable" doc:"Which tag points to it. A lone revision is stable."`
	Tags       []string `yaml:"tags,omitempty" doc:"Further tags that point to it, whatever its role. They move only when you move them."`

	index int // in the file, or -1 for an implied revision
}

// Gateway is the settings that every gateway has.
type Gateway struct {
	spec.Chart         `yaml:",inline"`
	Role               string            `yaml:"role,omitempty" enum:"stable,canary,old-stable" doc:"The role whose tag the gateway follows. By default stable."`
	ServiceType        string            `yaml:"serviceType,omitempty" enum:"LoadBalancer,ClusterIP,NodePort" doc:"The type of its Service. By default LoadBalancer for an ingress, a private one for an internal gateway on GKE, EKS and AKS, and otherwise ClusterIP."`
	ServiceAnnotations map[string]string `yaml:"serviceAnnotations,omitempty" doc:"Annotations for its Service."`
	BackendConfig      *bool             `yaml:"backendConfig,omitempty" doc:"On GKE, whether it gets a BackendConfig and the Service annotations for a Google load balancer. By default only an ingress does."`
	Shared             *Shared           `yaml:"shared,omitempty" doc:"A Gateway on port 443 that any namespace's VirtualServices can attach to."`
}

// ExtraGateway is a gateway beside the main one.
type ExtraGateway struct {
	Name    string `yaml:"name" doc:"A short name. The gateway's component is istio-NAMEgateway, and its pods have the label istio: NAMEgateway."`
	Kind    string `yaml:"kind" enum:"ingress,internal,egress" doc:"Whose traffic it carries: the public's, your private network's, or the mesh's on its way out."`
	Gateway `yaml:",inline"`
}

// CA names the files of the user's own certificate authority.
type CA struct {
	RootFile  string `yaml:"rootFile,omitempty" doc:"The root's certificate, or a bundle of roots, as PEM; relative to this file."`
	CertFile  string `yaml:"certFile,omitempty" doc:"The certificate of the intermediate that istiod signs with, as PEM."`
	KeyFile   string `yaml:"keyFile,omitempty" doc:"That intermediate's key, as PEM. It goes only into the Secret cacerts."`
	ChainFile string `yaml:"chainFile,omitempty" doc:"Any certificates between the intermediate and the root, as PEM."`
}

// Tracing is how proxies trace.
type Tracing struct {
	Sampling *float64 `yaml:"sampling,omitempty" doc:"The per cent of requests that are traced, from 0 to 100. By default 1."`
}

// Shared is the shared TLS Gateway.
type Shared struct {
	spec.Switch    `yaml:",inline"`
	Name           string   `yaml:"name,omitempty" doc:"The Gateway's name. By default that of the gateway's component, such as istio-ingressgateway."`
	Namespace      string   `yaml:"namespace,omitempty" doc:"The Gateway's namespace. By default the gateway pods'."`
	Hosts          []string `yaml:"hosts,omitempty" doc:"The hosts that it serves. By default all."`
	CredentialName string   `yaml:"credentialName,omitempty" doc:"The TLS Secret, which you create in the gateway pods' namespace. By default it has the name of the gateway's component."`
}

// newSettings returns the defaults.
func newSettings() *Settings {
	return &Settings{
		Namespace: catalogue.All()["istiod"].Namespace, Hub: defaultHub,
		Tags: Tags{Stable: "prod-stable", Canary: "prod-canary", OldStable: "old-stable"},
	}
}

// Of names a role's tag.
func (t Tags) Of(role string) string {
	return map[string]string{Stable: t.Stable, Canary: t.Canary, OldStable: t.OldStable}[role]
}

// Active returns the revisions that are on, with their names, versions and a lone one's role filled in.
func (s *Settings) Active() []Revision {
	var active []Revision
	for i, r := range s.Revisions {
		if r.On() {
			if s.Istiod != nil {
				r.Version = cmp.Or(r.Version, s.Istiod.Version)
			}
			r.index = cmp.Or(r.index, i)
			r.Version = strings.TrimPrefix(r.Version, "v")
			r.Name = cmp.Or(r.Name, nameFor(r.Version))
			active = append(active, r)
		}
	}
	if len(active) == 1 && active[0].Role == "" {
		active[0].Role = Stable
	}
	return active
}

// nameFor is the default name of a revision.
func nameFor(version string) string {
	return strings.NewReplacer(".", "-", "+", "-").Replace(strings.TrimPrefix(version, "v"))
}

// WithRole finds the revision that has a role.
func (s *Settings) WithRole(role string) (Revision, bool) {
	active := s.Active()
	if i := slices.IndexFunc(active, func(r Revision) bool { return r.Role == role }); i >= 0 {
		return active[i], true
	}
	return Revision{}, false
}

// stable is for settings that have passed their checks, which see to it that there is one.
func (s *Settings) stable() Revision {
	r, _ := s.WithRole(Stable)
	return r
}

func (r Revision) path() string {
	if r.index < 0 {
		return "istiod"
	}
	return "revisions." + strconv.Itoa(r.index)
}

// suffixed names one of the revision's objects, such as its Service istiod-1-30-3.
func suffixed(name, revision string) string {
	if revision == defaultName {
		return name
	}
	return name + "-" + revision
}

func istiodName(revision string) string { return suffixed("istiod", revision) }
func tagName(tag string) string         { return "istio-tag-" + tag }

func (s *Settings) hasGateway() bool { return s.Gateway != nil && s.Gateway.On() }
func (s *Settings) hasCNI() bool     { return s.CNI.Present() || s.Mode == ambient }

// Read decodes the block of a document. Faults of form are reported when the whole config is decoded.
func Read(doc *yamldoc.Doc) *Settings {
	s := newSettings()
	_ = doc.Decode(yamldoc.P(spec.Istio), s)
	return s
}
