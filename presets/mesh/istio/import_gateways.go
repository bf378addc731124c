package istio

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/object"
	"meshup/presets/spec"
)

// takeGateways takes every gateway whose revision runs. One of those that face the public becomes the main one.
func (m *importer) takeGateways() {
	releases := slices.DeleteFunc(m.Releases("istio-gateway"), func(f *spec.Foreign) bool { return m.revisionFollowed(f) == "" })
	candidates := slices.DeleteFunc(slices.Clone(releases), func(f *spec.Foreign) bool {
		return m.kindOf(f) != ingress || f.Get("networkGateway") != nil
	})
	if len(candidates) > 0 {
		main := candidates[max(0, slices.IndexFunc(candidates, func(f *spec.Foreign) bool { return strings.Contains(f.Name(), ingress) }))]
		m.takeGateway(main, gateway{component: mainGatewayName, kind: ingress, path: "gateway"})
	}

	taken := []string{ingress}
	for _, f := range releases {
		if f.Block != nil {
			continue
		}
		extra := ExtraGateway{Name: shortName(f.Name(), taken), Kind: m.kindOf(f)}
		path := extraPath(len(taken) - 1)
		taken = append(taken, extra.Name)
		if len(taken) == 2 {
			m.Set("extraGateways", []ExtraGateway{extra})
		} else {
			m.Set(path, extra)
		}
		m.takeGateway(f, gateway{component: gatewayComponent(extra.Name), kind: extra.Kind, path: path})
	}
}

// revisionFollowed names the revision that injects a gateway, or is "".
func (m *importer) revisionFollowed(f *spec.Foreign) string {
	follows := object.Text(f.Own, "revision")
	for revision := range m.istiods {
		if slices.Contains(m.tagsOf[revision], follows) {
			return revision
		}
	}
	switch {
	case followsDefault(follows):
		return m.roles[Stable]
	case m.istiods[follows] != nil:
		return follows
	}
	return ""
}

// kindOf calls a gateway internal only if it is private already, so that an import changes no load balancer.
func (m *importer) kindOf(f *spec.Foreign) string {
	isPrivate := marksPrivate(object.Map(f.Own, "service", "annotations"), m.Facts.Platform)
	switch {
	case strings.Contains(f.Name(), egress):
		return egress
	case isPrivate, strings.Contains(f.Name(), internal) && f.Get("service.type") == clusterIP:
		return internal
	}
	return ingress
}

// shortName makes a gateway's name from its release's: egress from istio-egressgateway.
func shortName(release string, taken []string) string {
	name := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(release, "istio-"), "gateway"), ".", "-")
	name = cmp.Or(strings.Trim(name[:min(len(name), longestGatewayName-len("-99"))], "-"), "extra")

	unique := name
	for n := 2; slices.Contains(taken, unique); n++ {
		unique = name + "-" + strconv.Itoa(n)
	}
	return unique
}

func (m *importer) takeGateway(f *spec.Foreign, g gateway) {
	role := Stable
	for candidate, revision := range m.roles {
		if revision == m.revisionFollowed(f) {
			role = candidate
		}
	}

	m.Take(g.path, f, spec.Release{Version: m.istiods[m.roles[role]].Version(), Namespace: usualGatewayNamespace(g.kind), ReleaseName: g.component})
	if role != Stable {
		m.Set(g.path+".role", role)
	}
	if m.Facts.Platform == "gke" && g.kind == ingress {
		m.Set(g.path+".backendConfig", false)
	}
	if f.Get("revision") == m.Tags.Of(role) {
		f.Lift("revision")
	} else {
		f.Pin("revision", "")
	}
}
