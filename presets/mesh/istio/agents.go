package istio

import (
	"context"
	"fmt"

	"meshup/engine/component"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// runsAmbient reports whether meshup has installed the mesh in ambient mode, whatever the config now says.
func runsAmbient(inventory *record.Inventory) bool {
	_, installed := inventory.Entry(ztunnelName)
	return installed
}

// agentNamespace is where CNI or ztunnel runs. ztunnel goes where CNI does.
func (s *Settings) agentNamespace(env *spec.Env, block *spec.Chart) string {
	for _, candidate := range []*spec.Chart{block, s.CNI} {
		if candidate != nil && candidate.Namespace != "" {
			return candidate.Namespace
		}
	}
	if env.Stack.Platform == "openshift" {
		return "kube-system"
	}
	return s.Namespace
}

func (s *Settings) cni(ctx context.Context, env *spec.Env, stable Revision) component.Component {
	release := s.release(cniName, "istio-cni", stable.Version, spec.Block{Path: "cni", Chart: s.CNI})
	release.Namespace = s.agentNamespace(env, s.CNI)
	placed, platform := env.Place(ctx, release), env.Stack.Platform
	own := s.common(env, placed.Version)
	folders := env.Stack.CNIFolders()
	switch {
	case platform == "gke":
		// The chart guesses the path from the Kubernetes version's suffix, and GKE admits critical pods only under a quota.
		own.Set("cni.cniBinDir", folders.Bin).Set("cni.resourceQuotas.enabled", true)
	case versions.AtLeast(placed.Version, "1.24"): // from then on the chart knows the platforms
	case platform == "openshift": // where Multus calls it
		own.Set("cni.cniBinDir", folders.Bin).Set("cni.cniConfDir", "/etc/cni/multus/net.d").Set("cni.chained", false)
	case folders != spec.CNIFolders{}:
		own.Set("cni.cniBinDir", folders.Bin).Set("cni.cniConfDir", folders.Config).Set("cni.chained", true)
	}

	own.Set("cni.affinity.nodeAffinity", env.OffVirtualNodes(ctx, placed, "cni.affinity", "affinity"))
	c := env.Component(placed, own)
	c.Namespaces = []component.Namespace{env.Privileged(ctx, placed.Namespace)}
	s.refuseOldImages(env, c)
	if s.Mode == ambient {
		c.Needs = []string{istiodName(stable.Name)} // in ambient mode it must never lead istiod
	}
	return c
}

func (s *Settings) ztunnel(ctx context.Context, env *spec.Env, stable Revision) component.Component {
	release := s.release(ztunnelName, "ztunnel", stable.Version, spec.Block{Path: "ztunnel", Chart: s.Ztunnel})
	release.Namespace = s.agentNamespace(env, s.Ztunnel)
	placed := env.Place(ctx, release)
	own := withPlatform(spec.Values{}, env.Stack.Platform, placed.Version).Set("hub", env.Stack.Image(s.Hub)).Set("istioNamespace", s.Namespace)
	if stable.Name != defaultName {
		own.Set("revision", stable.Name) // it becomes istiod's address, so it cannot be a tag
	}
	own.Set("affinity.nodeAffinity", env.OffVirtualNodes(ctx, placed, "affinity"))
	c := env.Component(placed, own, istiodName(stable.Name), cniName)
	c.Namespaces = []component.Namespace{env.Privileged(ctx, placed.Namespace)}
	s.refuseOldImages(env, c)
	if installed, ok := env.Inventory.Entry(ztunnelName); ok && installed.Version != placed.Version {
		const moves = "ztunnel moves from %s to %s in place, so each node's mesh connections drop when its pod restarts"
		env.Warn("mode", fmt.Sprintf(moves, installed.Version, placed.Version), "choose a quiet time, or drain nodes as it rolls")
	}
	refuseOverride(env, c, "revision", "it follows the stable revision")
	return c
}
