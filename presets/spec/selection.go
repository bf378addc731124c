package spec

import (
	"cmp"
	"slices"

	"meshup/engine/proxy"
	"meshup/engine/restart"
)

// Selection picks workloads to restart. The zero value picks none.
type Selection struct {
	// Applications and Gateways say which kinds of workload it covers.
	Applications, Gateways bool
	// Namespaces limits it to those. With none it covers all.
	Namespaces []string
	// Onto limits it to workloads whose new pods get that revision, and those that await a verdict: ztunnel has no revision.
	Onto string
	// Leaving limits it to workloads that move off that revision or, in a mesh without revisions, that version.
	Leaving string
	// Superseded is a revision that all should leave. A workload that stays on it by its own labels is listed as left alone.
	Superseded string
	// Adds also picks workloads that have no sidecar and would get one. Removes also picks those that would lose theirs.
	Adds, Removes bool
}

// Covers reports whether a workload is the selection's business, stale or not.
func (s Selection) Covers(w restart.Workload) bool {
	switch {
	case !s.Applications && !s.Gateways:
		return false
	case len(s.Namespaces) > 0 && !slices.Contains(s.Namespaces, w.Namespace):
		return false
	case s.Onto != "" && w.To.Revision != s.Onto && !w.AwaitsVerdict:
		return false
	case w.RollsUnasked(): // it does not wait for the gateways' turn
		return true
	case w.Gateway:
		return s.Gateways
	}
	return s.Applications
}

// Picks reports whether a workload is to be restarted, or judged again.
func (s Selection) Picks(w restart.Workload) bool {
	switch {
	case !s.Covers(w):
		return false
	case w.Underway:
		return true
	case !w.Stale:
		return false
	case !w.To.InPod():
		return s.Removes
	case !w.From.InPod():
		return s.Adds
	}
	isLeft := func(p proxy.Proxy) bool { return cmp.Or(p.Revision, p.Version) == s.Leaving }
	return s.Leaving == "" || slices.ContainsFunc(w.From, isLeft) && !isLeft(w.To)
}
