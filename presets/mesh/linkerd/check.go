package linkerd

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"meshup/engine/text"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const (
	haNodes = 3
	// minLifetime is the least that cert-manager issues.
	minLifetime    = time.Hour
	notOnAutopilot = "GKE Autopilot does not allow Linkerd's CNI plugin"
)

var neverInjected = []string{"kube-system", "cert-manager"}

func (s *Settings) check(env *spec.Env) {
	env.Check("version", s.Version, validVersion, "write the chart's version, such as "+catalogue.All()[controlPlaneName].DefaultVersion())
	env.Check("priorityClassName", s.PriorityClassName, valid.Domain, "name a PriorityClass")
	if viz := s.Extensions.Viz; viz != nil {
		env.Check("extensions.viz.prometheusUrl", viz.PrometheusURL, valid.URL, "write one such as http://prometheus.monitoring.svc:9090")
	}
	for i, network := range s.ClusterNetworks {
		if _, err := netip.ParsePrefix(network); err != nil {
			env.Refuse("clusterNetworks."+strconv.Itoa(i), strconv.Quote(network)+" is not a range", "write one such as 10.0.0.0/8")
		}
	}

	env.UserNamespaces("inject", s.Inject, func(path, name string) {
		env.CheckLabel(path, name)
		if s.staysOut(name) {
			env.Refuse(path, "Linkerd never injects pods in "+name, "remove it from the list")
		}
	})
	if s.HA && tooFewNodes(len(env.Facts.Nodes), env.Facts.Autoscaled) {
		env.Refuse("ha", fmt.Sprintf("needs %d nodes, one for each replica, and the cluster has %s", haNodes, text.Count(len(env.Facts.Nodes), "node")),
			"add nodes, or remove this key")
	}
	if s.CNI.Present() && env.Facts.Autopilot {
		env.Refuse("cni", notOnAutopilot, "remove this block, or use a GKE Standard cluster")
	}
	if s.CRDs != nil && !s.CRDs.On() {
		env.Refuse("crds.enabled", "Linkerd cannot run without it", "remove this key")
	}
	if s.Extensions.Jaeger.Present() && versions.AtLeast(s.plane.Version, firstBuiltInTracing) {
		env.Refuse("extensions.jaeger", "Linkerd "+s.plane.Version+" has no jaeger extension: its proxies send traces themselves",
			"remove this block, and add `jaeger: {}` under addons")
	}
	s.Identity.check(env)
}

// staysOut reports a namespace that must not be put in the mesh.
func (s *Settings) staysOut(name string) bool {
	holdsPlane := name == cmp.Or(s.Namespace, catalogue.All()[controlPlaneName].Namespace)
	holdsCNI := name == cniName || s.CNI != nil && name == s.CNI.Namespace
	return holdsPlane || holdsCNI || slices.Contains(neverInjected, name)
}

func tooFewNodes(nodes int, autoscaled bool) bool { return nodes > 0 && nodes < haNodes && !autoscaled }

func (i Identity) check(env *spec.Env) {
	for _, setting := range []struct {
		key      string
		lifetime time.Duration
	}{{"anchorValidity", i.AnchorValidity}, {"issuerValidity", i.IssuerValidity}, {"webhookValidity", i.WebhookValidity}} {
		env.CheckDuration("identity."+setting.key, setting.lifetime)
		if setting.lifetime > 0 && setting.lifetime < minLifetime {
			env.Refuse("identity."+setting.key, "is less than an hour", "write a lifetime such as 8760h")
		}
	}

	if i.IssuerValidity > i.anchorLifetime() {
		cause := fmt.Sprintf("the issuer would outlive its trust anchor: %s against %s", hours(i.IssuerValidity), hours(i.anchorLifetime()))
		env.Refuse("identity.issuerValidity", cause, "shorten it, or lengthen anchorValidity")
	}
	switch {
	case i.hasFiles() && i.ManagedBy != "" && i.ManagedBy != byFiles:
		env.Refuse("identity.managedBy", "is "+i.ManagedBy+", so the files beside it would go unused", "remove this key, or the files")
	case (i.hasFiles() || i.ManagedBy == byFiles) && slices.Contains([]string{i.AnchorFile, i.IssuerCertFile, i.IssuerKeyFile}, ""):
		env.Refuse("identity", "your own certificates take three files", "set anchorFile, issuerCertFile and issuerKeyFile")
	case (i.hasFiles() || i.ManagedBy == byOthers) && i.AnchorValidity+i.IssuerValidity != 0:
		env.Refuse("identity", "meshup does not make these certificates, so it cannot set their lifetimes", "remove anchorValidity and issuerValidity")
	}
}

func hours(d time.Duration) string { return strconv.FormatFloat(d.Hours(), 'f', -1, 64) + "h" }
