package monitor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/proxy"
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

func (in *inspection) mesh(ctx context.Context, live *spec.Live, proxies spec.Proxies) {
	counted := census.Take(live, proxies)
	in.Workloads = counted.Workloads
	for _, namespace := range counted.Namespaces {
		if live.Blind {
			namespace.Stale = 0
		}
		namespace.Follows, namespace.Proxies = text.Line(namespace.Follows), cleaned(namespace.Proxies)
		in.Namespaces = append(in.Namespaces, namespace)
	}
	for _, plane := range proxies.ControlPlanes() {
		in.controlPlane(plane, counted.Workloads)
	}
	for _, w := range counted.Workloads {
		if w.Rollable() && !in.judged[w.Key()] {
			in.workload(ctx, w)
		}
		if w.Gateway {
			in.noteAddress(w.Ref)
		}
	}
	in.Certificates = proxies.Certificates()
	for i, certificate := range in.Certificates {
		in.Certificates[i].Name = in.line(certificate.Name)
		in.Findings = append(in.Findings, expiry(certificate, in.cluster.Now())...)
	}
	// A step under way restarts them itself, and `meshup restart` would be refused. Nor does it help without a control plane.
	if !live.Behind && !live.Blind && in.Step == nil && !in.lacksWorkload[in.Mesh] {
		in.Findings = append(in.Findings, in.staleProxies(counted.Workloads)...)
		in.Findings = append(in.Findings, awaitingVerdicts(counted.Workloads)...)
	}
	in.Findings = append(in.Findings, pinnedProxies(counted.Workloads)...)
}

// noteAddress gives a gateway's component the address of the Service that has the gateway's name.
func (in *inspection) noteAddress(gateway object.Ref) {
	ref := object.Service(gateway.Namespace, gateway.Name)
	row := slices.IndexFunc(in.Components, func(c Component) bool { return slices.Contains(c.Refs(), ref) })
	if row < 0 {
		return
	}
	found, _ := in.hub.Get(ref) // its health has been read from the same watch
	if service, exists := found.(*corev1.Service); exists {
		in.Components[row].Address = in.line(addressOf(service))
	}
}

func addressOf(service *corev1.Service) string {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return service.Name + "." + service.Namespace + ".svc"
	}
	var addresses []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(ingress.Hostname, ingress.IP))
	}
	return strings.Join(addresses, ", ")
}

func cleaned(counts proxy.Counts) proxy.Counts {
	clean := proxy.Counts{}
	for running, pods := range counts {
		running.Revision, running.Version = text.Line(running.Revision), text.Line(running.Version)
		clean[running] += pods
	}
	return clean
}

// workload judges one of the user's own. Its trouble is worth knowing, but is no verdict on the mesh.
func (in *inspection) workload(ctx context.Context, w restart.Workload) {
	status := health.Check(in.hub, health.UsersWorkload(w.Ref))
	in.Partial = in.Partial || status.Unknown
	in.noteRollout(status)
	if status.Trouble != nil {
		in.noteTrouble(ctx, health.Finding{Subject: w.Ref, Trouble: *asWarning(*status.Trouble)})
	}
}

// awaitingVerdicts names what a failed or stopped restart has left on a new proxy. Their pods may be ready, and still fail their requests.
func awaitingVerdicts(workloads []restart.Workload) problem.List {
	var waiting []string
	for _, w := range workloads {
		if w.AwaitsVerdict {
			waiting = append(waiting, w.Row()+": on "+w.To.String())
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	return problem.List{{
		Warning: true, Object: text.Count(len(waiting), "workload"), Cause: "restarted in a batch that has not passed",
		Evidence: problem.Some(waiting), Next: "run `meshup restart`, which judges each again",
	}}
}

func pinnedProxies(workloads []restart.Workload) problem.List {
	var pinned []string
	for _, w := range workloads {
		if w.Pinned() && w.Pods > 0 {
			pinned = append(pinned, w.Row()+": "+w.To.Version)
		}
	}
	if len(pinned) == 0 {
		return nil
	}
	return problem.List{{
		Warning: true, Object: text.Count(len(pinned), "workload"), Cause: "pinned to another proxy than the control plane's, which no restart changes",
		Evidence: problem.Some(pinned), Next: "remove the annotation, container or value that sets the proxy's image",
	}}
}

func (in *inspection) controlPlane(observed spec.ControlPlane, workloads []restart.Workload) {
	plane := ControlPlane{ControlPlane: observed}
	plane.Name, plane.Version = in.line(plane.Name), in.line(plane.Version)
	for _, namespace := range in.Namespaces {
		plane.Proxies += plane.Count(namespace.Proxies)
	}
	in.ControlPlanes = append(in.ControlPlanes, plane)
	revision := Revision{plane.Name, plane.Version}
	switch plane.Role {
	case "stable":
		in.Roles.Stable = revision
	case "canary":
		in.Roles.Canary = revision
	case "old-stable":
		in.Roles.OldStable = revision
	}
	// Control planes come oldest first, so gateways that differ show the oldest.
	servesGateway := func(w restart.Workload) bool {
		return w.Gateway && w.Pods > 0 && slices.ContainsFunc(w.From, observed.Serves)
	}
	if in.Roles.Gateway == (Revision{}) && slices.ContainsFunc(workloads, servesGateway) {
		in.Roles.Gateway = revision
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
func (in *inspection) staleProxies(workloads []restart.Workload) (findings problem.List) {
	rolling, groups := map[string]bool{}, map[string][]restart.Workload{}
	for _, rollout := range in.Rollouts {
		rolling[rollout.Key()] = true
	}
	for _, w := range workloads {
		if w.Stale && !rolling[w.Key()] {
			groups[w.Move()] = append(groups[w.Move()], w)
		}
	}
	for _, move := range slices.Sorted(maps.Keys(groups)) {
		group := groups[move]
		finding := problem.Problem{Warning: true, Object: text.Count(len(group), "workload"), Next: "run `meshup restart`"}
		from, to := group[0].From, group[0].To
		switch {
		case !from.InPod():
			finding.Cause = "pods without a proxy in a meshed namespace; they started before it was labelled, or while the injector was down"
		case !to.InPod():
			finding.Cause = "a proxy (" + from.String() + ") that new pods would not get, so they lose it at their next restart"
			finding.Next = "if that is meant, take the proxies out now with `meshup restart NAMESPACE`; if not, label the namespace again"
		default:
			finding.Cause = "stale proxies: " + from.String() + ", where new pods get " + to.String()
		}
		for _, w := range group {
			finding.Evidence = append(finding.Evidence, strings.TrimSuffix(w.Row()+": "+w.Skip, ": "))
		}
		finding.Evidence = problem.Some(finding.Evidence)
		findings = append(findings, finding)
	}
	return findings
}
