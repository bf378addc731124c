package istio

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// widestHop is how many minor versions one upgrade by revision may cross.
// In ambient mode one ztunnel must serve both revisions, and it may trail by only one.
func widestHop(isAmbient bool) int {
	if isAmbient {
		return 1
	}
	return 2
}

func hops(from, to string, inventory *record.Inventory) []string {
	return versions.Hops(from, to, widestHop(runsAmbient(inventory)))
}

// goInHops advises the way from one version to another, at most width minors at a time.
func goInHops(from, to string, width int) string {
	way := append([]string{from}, versions.Hops(from, to, width)...)
	return "go " + strings.Join(way, " → ") + ", finishing each upgrade before the next"
}

// checkSkew refuses jumps that Istio does not support.
func (s *Settings) checkSkew(env *spec.Env) {
	stable := s.stable()
	widest := widestHop(s.Mode == ambient)
	tooFar := func(r Revision, from string, width int, how string) {
		if versions.MinorsBetween(from, r.Version) > width {
			env.Refuse(r.path()+".version", fmt.Sprintf("Istio does not support going from %s to %s %s", from, r.Version, how),
				goInHops(from, r.Version, width))
		}
	}
	for _, r := range s.Active() {
		if installed, ok := env.Inventory.Entry(istiodName(r.Name)); ok {
			tooFar(r, installed.Version, 1, "in place")
		}
		if r.Role == Canary {
			tooFar(r, stable.Version, widest, "in one upgrade")
		}
	}

	if tag, ok := env.Inventory.Entry(tagName(s.Tags.Stable)); ok {
		tooFar(stable, tag.Version, widest, "in one upgrade")
	}
	agents := map[string]*spec.Chart{"cni": s.CNI, "ztunnel": s.Ztunnel}
	for _, path := range slices.Sorted(maps.Keys(agents)) {
		block := agents[path]
		if !block.Present() || block.Version == "" {
			continue
		}
		if !supportsAgent(stable.Version, block.Version, s.Mode != ambient) {
			env.Refuse(path+".version",
				fmt.Sprintf("Istio does not support %s %s with istiod %s", path, block.Version, stable.Version),
				"remove this key, so that it follows the stable revision")
		}
	}
}

// supportsAgent reports whether an istiod works with a node agent. That may trail it by one minor version, or with mayLead also lead it by one.
func supportsAgent(istiod, agent string, mayLead bool) bool {
	lead := versions.MinorsBetween(istiod, agent)
	return lead == -1 || lead == 0 || lead == 1 && mayLead
}
