package spec

import (
	"slices"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
)

// Offers is how presets find each other. A nil field is not on offer. In each,
// Needs lists the components to wait for; it is empty for what the cluster already has.
type Offers struct {
	Mesh        *MeshOffer
	CertManager *CertManagerOffer
	Prometheus  *PrometheusOffer
	Tracing     *TracingOffer
}

// The meshes.
const (
	Istio   = "istio"
	Linkerd = "linkerd"
)

// MeshOffer describes the stable control plane.
type MeshOffer struct {
	// Name is Istio or Linkerd.
	Name               string
	Namespace, Version string
	// Needs are ready once the mesh injects pods and accepts its own kinds.
	Needs []string
	// Join returns a namespace with the marks that put its pods in the mesh.
	Join func(namespace string) component.Namespace
	// Inject lists the namespaces that the config puts in the mesh. A pod with the annotations OptOut gets no proxy there.
	Inject []string
	OptOut map[string]string
	// Strict is true when meshed pods refuse plain text.
	Strict bool
	// Monitors are the ServiceMonitors and PodMonitors, without a namespace, that scrape the mesh.
	Monitors []object.Object
	// Panels make up the mesh's dashboard.
	Panels []Panel

	// The rest is Istio's. Istiod, Config and Injector name the stable revision's Deployment and ConfigMaps.
	Revision, RootNamespace  string
	Istiod, Config, Injector string
	Gateway                  *GatewayOffer
}

// CheckStrictMTLS refuses what strict mTLS would cut off.
const CheckStrictMTLS problem.Check = "strict-mtls"

// CutsOff refuses a new add-on in a namespace whose pods will refuse plain text. m may be nil.
func (m *MeshOffer) CutsOff(addOn component.Component, inventory *record.Inventory) problem.List {
	_, installed := inventory.Entry(addOn.Name)
	if m == nil || !m.Strict || installed || addOn.Release == nil || !slices.Contains(m.Inject, addOn.Release.Namespace) {
		return nil
	}
	return problem.List{{
		At: addOn.At, Object: "Namespace " + addOn.Release.Namespace, Check: CheckStrictMTLS,
		Cause: "holds " + addOn.Owner + ", whose webhooks and metrics cannot be reached under strict mTLS",
		Next:  "take that namespace out of " + m.Name + ".inject",
	}}
}

// GatewayOffer is an installed gateway. Its Deployment and Service are both called Name.
type GatewayOffer struct {
	Name, Namespace string
	Selector        map[string]string
	Needs           []string
}

// Panel is one graph of a dashboard.
type Panel struct {
	Title string
	// Query is PromQL, Legend a Grafana legend format and Unit a Grafana unit.
	Query, Legend, Unit string
}

// CertManagerOffer says that Issuers and Certificates work.
type CertManagerOffer struct {
	Needs []string
}

// PrometheusOffer is a Prometheus that can be queried from inside the cluster.
type PrometheusOffer struct {
	URL   string
	Needs []string
	// GrafanaURL is its Grafana inside the cluster, and GrafanaLink where a browser finds that. Both are "" if there is none.
	GrafanaURL, GrafanaLink string
}

// TracingOffer is a collector that takes OTLP over gRPC.
type TracingOffer struct {
	// Host is the collector's fully qualified Service name.
	Host                      string
	Port                      int
	Namespace, ServiceAccount string
	// QueryURL answers Jaeger's gRPC queries inside the cluster. Link is the UI's external address, or "".
	QueryURL, Link string
}
