package istio

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/presets/spec"
)

// minorsBetween is how many minor versions to is ahead of from.
func minorsBetween(from, to string) int {
	a, errA := semver.NewVersion(from)
	b, errB := semver.NewVersion(to)
	if errA != nil || errB != nil {
		return 0
	}
	return (int(b.Major())-int(a.Major()))*100 + int(b.Minor()) - int(a.Minor())
}

// widestHop is how many minor versions one upgrade by revision may cross.
// In ambient mode one ztunnel must serve both revisions, and it may trail by only one.
func (s *Settings) widestHop() int {
	if s.Mode == ambient {
		return 1
	}
	return 2
}

// hops writes the way from one version to another, at most width minors at a time.
func hops(from, to string, width int) string {
	start := semver.MustParse(from)
	way := []string{from}
	for minor := width; minor < minorsBetween(from, to); minor += width {
		way = append(way, fmt.Sprintf("%d.%d", start.Major(), int(start.Minor())+minor))
	}
	return strings.Join(append(way, to), " → ")
}

// checkSkew refuses jumps that Istio does not support.
func (s *Settings) checkSkew(env *spec.Env) {
	stable, _ := s.WithRole(Stable)
	tooFar := func(r Revision, from string, width int, how string) {
		if minorsBetween(from, r.Version) > width {
			env.Refuse(r.path()+".version", fmt.Sprintf("Istio does not support going from %s to %s %s", from, r.Version, how),
				"go "+hops(from, r.Version, width)+", finishing each upgrade before the next")
		}
	}
	for _, r := range s.Active() {
		if installed, ok := env.Inventory.Entry(istiodName(r.Name)); ok {
			tooFar(r, installed.Version, 1, "in place")
		}
		if r.Role == Canary {
			tooFar(r, stable.Version, s.widestHop(), "in one upgrade")
		}
	}
	if tag, ok := env.Inventory.Entry(tagName(s.Tags.Stable)); ok {
		tooFar(stable, tag.Version, s.widestHop(), "in one upgrade")
	}
	for path, block := range map[string]*spec.Chart{"cni": s.CNI, "ztunnel": s.Ztunnel} {
		if !block.Present() || block.Version == "" {
			continue
		}
		if lead := minorsBetween(stable.Version, block.Version); lead < -1 || lead > 1 || lead > 0 && s.Mode == ambient {
			env.Refuse(path+".version", fmt.Sprintf("Istio does not support %s %s with istiod %s", path, block.Version, stable.Version), "remove this key, so that it follows the stable revision")
		}
	}
}
