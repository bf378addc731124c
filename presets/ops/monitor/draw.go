package monitor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/health"
	"meshup/engine/lock"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets"
	"meshup/presets/spec"
)

// drawer makes one picture.
type drawer struct {
	*Monitor
	Picture
	inventory *record.Inventory
	// read holds the evidence that this picture uses, which the next one may reuse.
	read map[string]problem.Problem
	// judged holds the objects that already have a row.
	judged map[string]bool
}

func (m *Monitor) draw(ctx context.Context) *Picture {
	m.drawing.Lock()
	defer m.drawing.Unlock()
	d := &drawer{Monitor: m, inventory: &record.Inventory{}, read: map[string]problem.Problem{}, judged: map[string]bool{}}
	d.Components = []Component{}
	d.records(ctx)
	for _, entry := range d.inventory.InOrder() {
		d.component(ctx, entry, true)
	}
	live := d.live()
	definition, proxies := presets.Observe(live)
	for _, entry := range d.unmanaged(proxies) {
		d.component(ctx, entry, false)
	}
	if proxies != nil {
		d.Mesh, d.MeshTitle = definition.Key, definition.Title
		d.mesh(ctx, live, proxies)
	}
	d.Partial = d.Partial || live.Behind
	for _, definition := range presets.All {
		if definition.Findings != nil {
			live := d.live()
			if findings := definition.Findings(live); !live.Behind && !live.Blind {
				d.Findings = append(d.Findings, findings...)
			}
			d.Partial = d.Partial || live.Behind
		}
	}
	d.Forbidden, d.StaleSince = m.hub.Gaps()
	d.Findings = slices.Concat(d.Findings.Errors(), d.Findings.Warnings()).Map(m.masker.Safe).Unique()
	d.Healthy = d.Findings.Err() == nil
	m.evidence = d.read
	return &d.Picture
}

func (d *drawer) live() *spec.Live { return &spec.Live{Hub: d.hub, Inventory: d.inventory} }

func (d *drawer) line(s string) string { return text.Line(d.masker.Safe(s)) }

func (d *drawer) records(ctx context.Context) {
	live, seen := d.live(), ""
	if stored := spec.WatchedOne[*corev1.ConfigMap](live, record.InventoryRef); stored != nil {
		inventory, err := record.ParseInventory(stored)
		if d.Findings, seen = problem.From(err), stored.ResourceVersion; err == nil {
			d.inventory = inventory
		}
	}
	if lease := spec.WatchedOne[*coordinationv1.Lease](live, lock.Ref); lease != nil {
		if d.Lock, seen = lock.HolderOf(lease, d.cluster.Now()), seen+"/"+lease.ResourceVersion; d.Lock != nil {
			d.Lock.Who, d.Lock.Doing = d.line(d.Lock.Who), d.line(d.Lock.Doing)
		}
	}
	d.Partial = live.Behind
	if step := d.inventory.Step; step != nil {
		d.Step = &record.Step{Command: d.line(step.Resume()), From: d.line(step.From), To: d.line(step.To), By: d.line(step.By), Started: step.Started}
		if d.Lock == nil {
			d.Findings = append(d.Findings, problem.Problem{
				Warning: true, Object: step.Command, Cause: "was begun by " + step.By + " and is not finished, so other changes are refused",
				Next: "run `meshup " + step.Resume() + "`",
			})
		}
	}
	// A run that is under way may have brought kinds that were not there at the start.
	for _, entry := range d.inventory.Installed() {
		for _, subject := range entry.Subjects {
			if _, served := d.cluster.Kinds.AnyVersion(subject.GVK()); !served && d.discovered != seen && d.cluster.DiscoverKinds(ctx) == nil {
				d.discovered = seen
			}
		}
	}
}

func (d *drawer) component(ctx context.Context, entry record.Entry, managed bool) {
	c := Component{
		Name: d.line(entry.Name), Version: d.line(entry.Version), Namespace: d.line(entry.Namespace), Managed: managed,
		Health: Healthy, Total: len(entry.Subjects),
	}
	var pods []string
	for _, subject := range entry.Subjects {
		status, verdict := d.judge(ctx, subject, entry.Unfinished && d.Lock != nil)
		c.Objects = append(c.Objects, Object{subject.Ref, verdict, d.line(brief(status))})
		if status.Ready {
			c.Ready++
		}
		if isWorkload(subject.Ref) {
			pods = append(pods, status.Message)
			// Another program may have upgraded the release since meshup recorded it.
			if live, _ := d.hub.Get(subject.Ref); live != nil {
				c.Version = cmp.Or(chartVersion(live.(metav1.Object).GetLabels(), entry.Chart), c.Version)
			}
		}
		if verdict.worseThan(c.Health) {
			c.Health, c.Message = verdict, d.line(status.Summary())
		}
	}
	switch {
	case c.Health != Healthy:
	case len(pods) == 1:
		c.Message = pods[0]
	case len(pods) > 1:
		c.Message = text.Count(len(pods), "workload") + " ready"
	default:
		c.Message = "in place"
	}
	if entry.Unfinished && d.Lock == nil {
		d.Findings = append(d.Findings, problem.Problem{
			Warning: true, Object: entry.Name, Cause: "its last change did not finish", Next: "run `meshup apply`, which carries on or says why not",
		})
	}
	d.Components = append(d.Components, c)
}

// brief is a status without the name of its object.
func brief(status health.Status) string {
	if status.Trouble != nil && !status.Ready {
		return status.Trouble.Cause
	}
	return status.Message
}

func isWorkload(ref object.Ref) bool { return strings.HasPrefix(ref.APIVersion, "apps/") }

// judge checks one of a component's objects. While a run is writing the component, only hopeless trouble is a fault.
func (d *drawer) judge(ctx context.Context, subject health.Subject, beingWritten bool) (health.Status, Health) {
	d.judged[subject.Key()] = true
	status := health.Check(d.hub, subject)
	d.noteRollout(status)
	trouble := status.Trouble
	switch {
	case status.Unknown:
		d.Partial = true
		return status, Unknown
	case d.hub.Forbidden(subject.Ref):
		return status, Unknown
	case status.Ready && trouble != nil:
		d.Findings = append(d.Findings, trouble.Problem)
		return status, Healthy
	case status.Ready, status.Message == health.Missing && subject.Kind == "Job": // a finished Job may be cleaned away
		status.Ready = true
		return status, Healthy
	case beingWritten && (trouble == nil || !trouble.Hopeless || status.Message == health.Missing):
		return status, Rolling
	case trouble != nil:
		d.Findings = append(d.Findings, d.explain(ctx, *trouble))
		return status, Unhealthy
	case status.AvailablePods == 0 && status.WantedPods > 0:
		d.Findings = append(d.Findings, problem.Problem{
			Object: subject.String(), Cause: "has no ready pod", Evidence: []string{status.Message},
			Next: "if it is not just starting, look at its pods' logs and events",
		})
		return status, Unhealthy
	}
	return status, Rolling
}

func (d *drawer) noteRollout(status health.Status) {
	if status.Ready || status.Unknown || !isWorkload(status.Ref) || status.Message == health.Missing || d.hub.Forbidden(status.Ref) {
		return
	}
	d.Rollouts = append(d.Rollouts, Rollout{
		Ref: status.Ref, Ready: status.ReadyPods, Wanted: status.WantedPods, Message: d.line(brief(status)), Troubled: status.Trouble != nil,
	})
}
