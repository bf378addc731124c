package linkerd

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/object"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

// privateNetworks is the charts' default.
var privateNetworks = []string{"10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8"}

// clusterNetworks returns the value to set, or "" where the chart's default covers the cluster.
// Proxies take an address outside it for an external one, and send to it in plain text.
func (s *Settings) clusterNetworks(ctx context.Context, env *spec.Env, chosen spec.Chosen) string {
	used := networksInUse(ctx, env)
	if value := chosen.Text("clusterNetworks"); value != "" {
		if missing := uncovered(used, valid.Items(value)); len(missing) > 0 {
			warning := chosen.Problem("clusterNetworks",
				"leaves out "+strings.Join(missing, ", ")+", so traffic there bypasses the mesh",
				"add it, or remove this value")
			warning.Warning = true
			env.Fail(warning)
		}
		return ""
	}

	if len(s.ClusterNetworks) > 0 {
		if missing := uncovered(used, s.ClusterNetworks); len(missing) > 0 {
			env.Refuse("clusterNetworks", "leaves out "+strings.Join(missing, ", ")+", where the cluster has pods or Services", "add it, or remove this key")
		}
		return strings.Join(s.ClusterNetworks, ",")
	}

	// A range stays once it is added, or nodes that come and go would restart the control plane.
	added := valid.Items(env.Recall()["networks"])
	added = append(added, uncovered(used, slices.Concat(privateNetworks, added))...)
	if len(added) == 0 {
		return ""
	}
	env.Remember("networks", strings.Join(added, ","))
	return strings.Join(slices.Concat(privateNetworks, added), ",")
}

// networksInUse reads the ranges where the cluster states them, and otherwise the addresses that it has given out.
func networksInUse(ctx context.Context, env *spec.Env) (ranges []string) {
	for _, serviceRange := range env.Find(ctx, "networking.k8s.io/v1", "ServiceCIDR", "", "") {
		listed, _, _ := unstructured.NestedStringSlice(serviceRange.Object, "spec", "cidrs")
		ranges = append(ranges, listed...)
	}
	for _, node := range env.Facts.Nodes {
		ranges = append(ranges, node.Spec.PodCIDRs...)
	}
	for _, service := range env.Find(ctx, "v1", "Service", "default", "") {
		ranges = append(ranges, object.Text(service.Object, "spec", "clusterIP"))
	}
	for _, pod := range env.Find(ctx, "v1", "Pod", "kube-system", "k8s-app=kube-dns") {
		if object.Map(pod.Object, "spec")["hostNetwork"] != true {
			ranges = append(ranges, object.Text(pod.Object, "status", "podIP"))
		}
	}
	return ranges
}

// uncovered returns ranges that hold whatever of used is outside networks. They are
// widened, since a node's range or a single address is a sample of a larger pool.
func uncovered(used, networks []string) (missing []string) {
	for _, item := range used {
		prefix, err := netip.ParsePrefix(item)
		if address, notAddress := netip.ParseAddr(item); notAddress == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		covers := func(network string) bool {
			outer, _ := netip.ParsePrefix(network) // one that is invalid contains nothing
			return outer.Contains(prefix.Addr()) && outer.Bits() <= prefix.Bits()
		}
		if err == nil && !slices.ContainsFunc(slices.Concat(networks, missing), covers) {
			pool := 16
			if prefix.Addr().Is6() {
				pool = 48
			}
			missing = append(missing, netip.PrefixFrom(prefix.Addr(), min(prefix.Bits(), pool)).Masked().String())
		}
	}
	return missing
}
