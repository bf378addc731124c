package monitor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"meshup/engine/health"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/spec"
)

const (
	day = 24 * time.Hour
	// A certificate is worth a warning this long before it expires, and is a fault this long before.
	expiryNotice, expiryEmergency = 60 * day, 7 * day
)

func (d *drawer) mesh(ctx context.Context, live *spec.Live, proxies spec.Proxies) {
	counted := census.Take(live, proxies)
	for _, namespace := range counted.Namespaces {
		cleaned := census.Namespace{Name: namespace.Name, Follows: namespace.Follows, Proxies: map[string]int{}}
		for proxy, n := range namespace.Proxies {
			cleaned.Proxies[text.Line(proxy)] += n
		}
		if !live.Blind {
			cleaned.Stale = namespace.Stale
		}
		d.Namespaces = append(d.Namespaces, cleaned)
	}
	for _, plane := range proxies.ControlPlanes() {
		d.controlPlane(plane, counted.Gateway)
	}
	for _, ref := range counted.Meshed {
		if d.judged[ref.Key()] {
			continue
		}
		status := health.Check(d.hub, health.Subject{Ref: ref})
		d.Partial = d.Partial || status.Unknown
		if d.noteRollout(status); status.Trouble != nil {
			// The user's own workload: worth knowing, but no verdict on the mesh.
			finding := d.explain(ctx, *status.Trouble)
			finding.Warning = true
			d.Findings = append(d.Findings, finding)
		}
	}
	d.Certificates = proxies.Certificates()
	for i, certificate := range d.Certificates {
		d.Certificates[i].Name = d.line(certificate.Name)
		d.Findings = append(d.Findings, expiry(certificate, d.cluster.Now())...)
	}
	// A step under way restarts them itself, and `meshup restart` would be refused.
	if !live.Behind && !live.Blind && d.Step == nil {
		d.Findings = append(d.Findings, d.staleProxies(counted.Stale)...)
	}
}

func (d *drawer) controlPlane(observed spec.ControlPlane, gatewayProxy string) {
	plane := ControlPlane{ControlPlane: observed}
	plane.Name, plane.Version = d.line(plane.Name), d.line(plane.Version)
	for _, namespace := range d.Namespaces {
		plane.Proxies += plane.Count(namespace.Proxies)
	}
	d.ControlPlanes = append(d.ControlPlanes, plane)
	revision := Revision{plane.Name, plane.Version}
	if role := map[string]*Revision{"stable": &d.Roles.Stable, "canary": &d.Roles.Canary, "old-stable": &d.Roles.OldStable}[plane.Role]; role != nil {
		*role = revision
	}
	if plane.Serves(gatewayProxy) {
		d.Roles.Gateway = revision
	}
}

func expiry(certificate spec.Certificate, now time.Time) problem.List {
	left := certificate.NotAfter.Sub(now)
	finding := problem.Problem{Object: certificate.Name, Next: certificate.Renew}
	switch {
	case left <= 0:
		finding.Cause = "expired on " + certificate.NotAfter.Format(time.DateOnly)
	case left < expiryNotice && certificate.RenewedBy == "":
		finding.Warning = left > expiryEmergency
		finding.Cause = fmt.Sprintf("expires in %s, on %s", certificate.Left(now), certificate.NotAfter.Format(time.DateOnly))
	default:
		return nil
	}
	return problem.List{finding}
}

// staleProxies groups workloads by what is wrong with them. Those that are rolling are on their way already.
func (d *drawer) staleProxies(stale []restart.Workload) (findings problem.List) {
	rolling, groups := map[string]bool{}, map[string][]restart.Workload{}
	for _, rollout := range d.Rollouts {
		rolling[rollout.Key()] = true
	}
	for _, w := range stale {
		if !rolling[w.Key()] && w.From != w.To {
			groups[w.Move()] = append(groups[w.Move()], w)
		}
	}
	for _, move := range slices.Sorted(maps.Keys(groups)) {
		group := groups[move]
		finding := problem.Problem{Warning: true, Object: text.Count(len(group), "workload"), Next: "run `meshup restart`"}
		switch from, to := group[0].From, group[0].To; {
		case from == "":
			finding.Cause = "pods without a proxy in a meshed namespace; they started before it was labelled, or while the injector was down"
		case to == "":
			finding.Cause = "a proxy (" + from + ") that new pods would not get, so they lose it at their next restart"
			finding.Next = "if that is meant, take the proxies out now with `meshup restart NAMESPACE`; if not, label the namespace again"
		default:
			finding.Cause = "stale proxies: " + from + ", where new pods get " + to
		}
		for _, w := range group {
			finding.Evidence = append(finding.Evidence, strings.TrimSuffix(w.Row()+": "+w.Skip, ": "))
		}
		finding.Evidence = problem.Some(finding.Evidence)
		findings = append(findings, finding)
	}
	return findings
}
