// Package linkerd installs Linkerd with its extensions, and looks after its certificates.
package linkerd

import (
	"cmp"
	"time"

	"meshup/engine/pki"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// Definition registers Linkerd.
var Definition = spec.Definition{
	Key: spec.Linkerd, Title: "Linkerd", Summary: "Small and simple, with mutual TLS from the start.",
	About:     "Its proxies are light and need little setting up. meshup makes its certificates, and can renew them.",
	New:       func() spec.Preset { return &Settings{} },
	Questions: questions, Describe: describe, Found: kit.CRDsFound("Linkerd's CRDs", "linkerd.io", "ServiceProfile"),
	Guard: guard, Findings: findings, Import: importReleases, Mesh: mesh{}, Hops: hops,
}

// The components. Those with a chart are also keys of the catalogue.
const (
	crdsName         = "linkerd-crds"
	cniName          = "linkerd-cni"
	identityName     = "linkerd-identity"
	controlPlaneName = "linkerd-control-plane"
	vizName          = "linkerd-viz"
	multiclusterName = "linkerd-multicluster"
	jaegerName       = "linkerd-jaeger"
	namespacesName   = "linkerd-namespaces"
)

// The labels and annotations that Linkerd goes by.
const (
	injectAnnotation  = "linkerd.io/inject"
	versionAnnotation = "linkerd.io/proxy-version"
	componentLabel    = "linkerd.io/control-plane-component"
	meshedLabel       = "linkerd.io/control-plane-ns"
	extensionLabel    = "linkerd.io/extension"
	versionLabel      = "app.kubernetes.io/version"
	webhooksLabel     = "config.linkerd.io/admission-webhooks"
)

// Who issues the certificates.
const (
	byMeshup      = "meshup"
	byCertManager = "cert-manager"
	byFiles       = "files"
	byOthers      = "external"
)

// Settings is the `linkerd` block. Its own chart settings are the control plane's.
type Settings struct {
	spec.Chart        `yaml:",inline"`
	HA                bool        `yaml:"ha,omitempty" doc:"Three replicas on three nodes, and an injector that no pod can get past."`
	PriorityClassName string      `yaml:"priorityClassName,omitempty" doc:"The PriorityClass of the control plane and CNI, such as system-cluster-critical."`
	ClusterNetworks   []string    `yaml:"clusterNetworks,omitempty" doc:"The ranges of all pods and Services. By default the private ranges, and any other that the cluster uses."`
	CRDs              *spec.Chart `yaml:"crds,omitempty" doc:"The chart with Linkerd's CRDs."`
	CNI               *spec.Chart `yaml:"cni,omitempty" doc:"The CNI plugin, which spares pods a privileged init container."`
	Identity          Identity    `yaml:"identity,omitempty" doc:"The trust anchor, the issuer and the webhooks' certificates."`
	Extensions        Extensions  `yaml:"extensions,omitempty" doc:"Linkerd's extensions."`
	Inject            []string    `yaml:"inject,omitempty" doc:"Namespaces to put in the mesh, created if missing."`

	plane spec.Placed
}

// Identity says where the certificates come from.
type Identity struct {
	ManagedBy       string        `yaml:"managedBy,omitempty" enum:"meshup,cert-manager,files,external" doc:"Who issues the certificates. When left out: as installed, else cert-manager if that add-on is on, else meshup."`
	AnchorValidity  time.Duration `yaml:"anchorValidity,omitempty" doc:"The lifetime of a new trust anchor. By default 87600h."`
	IssuerValidity  time.Duration `yaml:"issuerValidity,omitempty" doc:"The lifetime of a new issuer. By default 8760h, or 2160h from cert-manager, and at most half the anchor's."`
	WebhookValidity time.Duration `yaml:"webhookValidity,omitempty" doc:"The lifetime of a webhook's new certificate. By default 8760h."`
	AnchorFile      string        `yaml:"anchorFile,omitempty" doc:"Your own trust anchor, or a bundle of them, as PEM; relative to this file."`
	IssuerCertFile  string        `yaml:"issuerCertFile,omitempty" doc:"Your own issuer's certificate, as PEM."`
	IssuerKeyFile   string        `yaml:"issuerKeyFile,omitempty" doc:"That issuer's key, as PEM. It goes only into its Secret."`
}

// Extensions are on when their key is present.
type Extensions struct {
	Viz          *Viz          `yaml:"viz,omitempty" doc:"The dashboard, metrics and tap."`
	Multicluster *Multicluster `yaml:"multicluster,omitempty" doc:"Links to other clusters that share the trust anchor."`
	Jaeger       *spec.Chart   `yaml:"jaeger,omitempty" doc:"Tracing on versions before 2025.10.1. Later ones send to the Jaeger add-on."`
}

// Viz is the viz extension.
type Viz struct {
	spec.Chart    `yaml:",inline"`
	PrometheusURL string `yaml:"prometheusUrl,omitempty" doc:"A Prometheus that scrapes Linkerd. By default the Prometheus add-on if it is on, else viz's own."`
}

// Multicluster is the multicluster extension.
type Multicluster struct {
	spec.Chart  `yaml:",inline"`
	ServiceType string `yaml:"serviceType,omitempty" enum:"LoadBalancer,ClusterIP,NodePort" doc:"The type of the gateway's Service. By default LoadBalancer."`
}

func (i Identity) hasFiles() bool { return i.AnchorFile+i.IssuerCertFile+i.IssuerKeyFile != "" }

func (i Identity) anchorLifetime() time.Duration  { return cmp.Or(i.AnchorValidity, 10*pki.Year) }
func (i Identity) webhookLifetime() time.Duration { return cmp.Or(i.WebhookValidity, pki.Year) }

func (i Identity) issuerLifetime(mode string) time.Duration {
	usual := pki.Year
	if mode == byCertManager {
		usual = 90 * 24 * time.Hour
	}
	return cmp.Or(i.IssuerValidity, max(min(usual, i.anchorLifetime()/2), minLifetime))
}
