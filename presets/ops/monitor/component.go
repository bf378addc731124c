package monitor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/spec"
)

// component adds a component's row, and the troubles of its objects.
func (in *inspection) component(ctx context.Context, entry record.Entry, managed bool) {
	row := Component{
		Name: in.line(entry.Name), Version: in.line(entry.Version), Namespace: in.line(entry.Namespace), Managed: managed, Health: Healthy,
	}
	if at := slices.IndexFunc(presets.All, func(d spec.Definition) bool { return d.Key == entry.Owner }); at >= 0 {
		row.Owner, row.OwnerTitle = entry.Owner, presets.All[at].Title
	}
	var workloads []health.Status
	for _, subject := range entry.Subjects {
		if subject.OnlyExists && !in.wasDeleted(entry, subject.Ref) {
			continue
		}
		status, verdict := in.judge(ctx, entry, subject)
		in.addObject(&row, status, verdict)

		if isWorkload(subject.Ref) {
			workloads = append(workloads, status)
			row.Version = cmp.Or(in.runningVersion(subject.Ref, entry.Chart), row.Version)
		}
	}
	if row.Health == Healthy {
		row.Message = atRest(workloads)
	}
	in.countPods(&row, workloads)
	in.Components = append(in.Components, row)

	if entry.Unfinished && in.Lock == nil {
		in.Findings = append(in.Findings, problem.Problem{
			Warning: true, Object: entry.Name, Cause: "its last change did not finish",
			Next: "run `meshup apply`, which carries on or says why not",
		})
	}
}

func (in *inspection) addObject(row *Component, status health.Status, verdict Health) {
	row.Objects = append(row.Objects, Object{status.Ref, verdict, in.line(status.Brief())})
	row.Total++
	if status.Ready {
		row.Ready++
	}
	if verdict.worseThan(row.Health) {
		row.Health, row.Message = verdict, in.line(status.Summary())
	}
}

// countPods also counts those that an operator has made for one of the component's resources.
func (in *inspection) countPods(row *Component, workloads []health.Status) {
	var owners []object.Ref
	for _, o := range row.Objects {
		if o.Message == health.Missing {
			continue // it may be of a kind of which only names are watched
		}
		if found, _ := in.hub.Get(o.Ref); found != nil {
			created := found.(metav1.Object).GetCreationTimestamp().Time
			if row.Created.IsZero() || created.Before(row.Created) {
				row.Created = created
			}
		}
		if o.MayOwnPods() && o.Kind != "Job" {
			owners = append(owners, o.Ref)
		}
	}

	alive := 0
	for _, pod := range health.FamilyOf(in.hub, owners).Pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		alive++
		if health.PodReady(pod) {
			row.Pods.Ready++
		}
		for _, container := range health.ContainersOf(pod) {
			row.Pods.Restarts += int(container.RestartCount)
		}
	}
	for _, workload := range workloads {
		row.Pods.Wanted += workload.WantedPods
	}
	row.Pods.Wanted = max(row.Pods.Wanted, alive)
}

func atRest(workloads []health.Status) string {
	switch len(workloads) {
	case 0:
		return "in place"
	case 1:
		return workloads[0].Message
	}
	return text.Count(len(workloads), "workload") + " ready"
}

// runningVersion reads a workload's chart label: another program may have upgraded the release since meshup recorded it.
func (in *inspection) runningVersion(workload object.Ref, chart string) string {
	live, _ := in.hub.Get(workload)
	if meta, exists := live.(metav1.Object); exists {
		return chartVersion(meta.GetLabels(), chart)
	}
	return ""
}

// wasDeleted reports whether an object that only has to exist is known not to.
func (in *inspection) wasDeleted(entry record.Entry, ref object.Ref) bool {
	if entry.Unfinished {
		return false // it may never have been written
	}
	presence := in.hub.Exists(ref)
	in.Partial = in.Partial || presence == watch.Pending
	if presence == watch.Unlisted {
		in.Findings = append(in.Findings, problem.Problem{
			Warning: true, Object: ref.Kind + " objects", Cause: "were not checked: the API server fails to list them",
			Next: "`kubectl get " + ref.Kind + "` shows its error",
		})
	}
	return presence == watch.Absent
}

func isWorkload(ref object.Ref) bool { return strings.HasPrefix(ref.APIVersion, "apps/") }

// judge checks one of a component's objects, and notes its trouble.
func (in *inspection) judge(ctx context.Context, entry record.Entry, subject health.Subject) (health.Status, Health) {
	in.judged[subject.Key()] = true
	status := health.Absent(subject.Ref)
	if !subject.OnlyExists {
		status = health.Check(in.hub, subject)
	}
	in.Partial = in.Partial || status.Unknown
	isHidden := !subject.OnlyExists && in.hub.Forbidden(subject.Ref)
	if status.Unknown || isHidden {
		return status, Unknown
	}

	in.noteRollout(status)
	verdict, trouble := verdictOn(status, entry.Unfinished && in.Lock != nil)
	if trouble != nil {
		in.noteTrouble(ctx, health.Finding{Subject: subject.Ref, Component: entry.Name, Trouble: *trouble})
	}
	if verdict == Unhealthy && status.Message == health.Missing && isWorkload(subject.Ref) {
		in.lacksWorkload[entry.Owner] = true
	}
	return status, verdict
}

// verdictOn returns the trouble to report, if any. While a run is writing the component, only hopeless trouble is a fault.
func verdictOn(status health.Status, beingWritten bool) (Health, *health.Trouble) {
	trouble := status.Trouble
	isFinal := trouble != nil && trouble.Hopeless && status.Message != health.Missing
	switch {
	case status.Ready:
		return Healthy, trouble
	case beingWritten && !isFinal:
		return Rolling, nil
	case trouble != nil && trouble.Early && status.AvailablePods > 0:
		return Rolling, asWarning(*trouble)
	case trouble != nil:
		return Unhealthy, trouble
	case status.AvailablePods == 0 && status.WantedPods > 0:
		return Unhealthy, &health.Trouble{Problem: problem.Problem{
			Object: status.Ref.String(), Cause: "has no ready pod", Evidence: []string{status.Message},
			Next: "if it is not just starting, look at its pods' logs and events",
		}}
	}
	return Rolling, nil
}

func asWarning(trouble health.Trouble) *health.Trouble {
	trouble.Warning = true
	return &trouble
}

func (in *inspection) noteTrouble(ctx context.Context, finding health.Finding) {
	isWarning := finding.Warning
	finding.Problem = in.explain(ctx, finding.Trouble)
	finding.Warning = isWarning // the explanation may be an earlier picture's
	in.troubles = append(in.troubles, finding)
}

func (in *inspection) noteRollout(status health.Status) {
	isRolling := isWorkload(status.Ref) && !status.Ready && !status.Unknown && status.Message != health.Missing
	if !isRolling || in.hub.Forbidden(status.Ref) {
		return
	}
	in.Rollouts = append(in.Rollouts, Rollout{
		Ref: status.Ref, Ready: status.ReadyPods, Wanted: status.WantedPods, Message: in.line(status.Brief()), Troubled: status.Trouble != nil,
	})
}
