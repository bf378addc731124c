package istio

import (
	"slices"
	"strings"

	"meshup/engine/health"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/spec"
)

// stage is a snapshot as the canary's steps read it.
type stage struct {
	spec.Snapshot
	*Settings
	editor
	// resumed is the record of this same step, if a run that did not finish left it.
	resumed *record.Step
}

func procedure(command string, next func(*stage) (*spec.Phase, error)) spec.Procedure {
	return spec.Procedure{Command: command, Owner: spec.Istio, Overrides: command == commandRollback, Next: func(snapshot spec.Snapshot) (*spec.Phase, error) {
		s, err := stageOf(command, snapshot)
		if err != nil {
			return nil, err
		}
		phase, err := next(s)
		if err != nil {
			return nil, err
		}
		phase.Doc = s.doc
		return phase, s.err
	}}
}

func stageOf(command string, snapshot spec.Snapshot) (*stage, error) {
	s := &stage{Snapshot: snapshot, Settings: Read(snapshot.Doc), editor: editor{doc: snapshot.Doc}}
	installed, serving := snapshot.Live.Inventory.Entry(tagName(s.Tags.Stable))
	switch survey := (&spec.Survey{Doc: snapshot.Doc}); {
	case survey.On(spec.Linkerd):
		return nil, refusal("Linkerd has no revisions", "change linkerd.version, then run `meshup apply` and `meshup restart`")
	case serving && !survey.On(spec.Istio):
		return nil, refusal("the config no longer has Istio", "put its block back, or get it from the cluster with `meshup import`; then run `meshup apply`")
	case !survey.On(spec.Istio) || !serving || snapshot.Applied == nil || snapshot.Proxies == nil:
		return nil, refusal("meshup has not installed Istio here", "run `meshup apply` first, after `meshup import` if something else installed it")
	}
	if _, hasZtunnel := snapshot.Live.Inventory.Entry(ztunnelName); s.Mode == "" && hasZtunnel {
		s.Mode = ambient
	}
	step := snapshot.Live.Inventory.Step
	if step != nil && step.Command == command {
		s.resumed = step
	}
	// A killed step may have written either copy of the config and not the other.
	if file, cluster := s.roles(), Read(snapshot.Applied).roles(); step == nil && file != cluster {
		return nil, problem.Problem{
			At: snapshot.Doc.At([]string{spec.Istio, "revisions"}), Object: "istio.revisions", Cause: "differ from those last applied",
			Evidence: []string{"file:    " + file, "cluster: " + cluster},
			Next:     "run `meshup apply` if the file is right; if a colleague has moved on, get the cluster's with `meshup import`",
		}
	}
	if len(s.Revisions) == 0 {
		s.add(Revision{Role: Stable, Chart: spec.Chart{Version: installed.Version}})
		s.Revisions = Read(s.doc).Revisions
	}
	for i, r := range s.Revisions {
		if entry, ok := snapshot.Live.Inventory.Entry(istiodName(r.Name)); ok && r.Version == "" {
			s.Revisions[i].Version = entry.Version
		}
	}
	return s, nil
}

// roles is what two copies of a config must agree on for a step to be safe.
func (s *Settings) roles() string {
	var parts []string
	for _, r := range s.Active() {
		parts = append(parts, strings.Join(strings.Fields(r.Name+" "+r.Version+" "+r.Role), " "))
	}
	slices.Sort(parts)
	if len(s.Shifted) > 0 {
		parts = append(parts, "shifted "+strings.Join(slices.Sorted(slices.Values(s.Shifted)), " "))
	}
	return strings.Join(parts, "; ")
}

func refusal(cause, next string) error {
	return problem.Problem{Object: "canary", Cause: cause, Next: next}
}

func (s *stage) named(name string) (Revision, bool) {
	active := s.Active()
	i := slices.IndexFunc(active, func(r Revision) bool { return r.Name == name })
	if i < 0 {
		return Revision{}, false
	}
	return active[i], true
}

// canaryFault says why pods must not be sent to the canary, or nil.
func (s *stage) canaryFault(canary Revision) error {
	planes := s.Proxies.ControlPlanes()
	i := slices.IndexFunc(planes, func(p spec.ControlPlane) bool { return p.Name == canary.Name })
	if i < 0 {
		return refusal("revision "+canary.Name+" is not installed", "run `meshup canary start "+canary.Version+"` again")
	}
	status := health.Check(s.Live.Hub, health.Subject{Ref: planes[i].Workloads[0]})
	s.Live.Behind = s.Live.Behind || status.Unknown
	// Replicas that an autoscaler is still adding are no fault.
	if !status.Ready && (status.Trouble != nil || status.AvailablePods == 0) {
		fault := problem.Problem{Object: "canary", Cause: "revision " + canary.Name + " is unhealthy", Evidence: []string{status.Summary()}}
		fault.Next = "fix it and run `meshup apply`, or abandon it with `meshup canary retire`"
		return fault
	}
	if !slices.Contains(planes[i].Tags, s.Tags.Canary) {
		return refusal("tag "+s.Tags.Canary+" does not point to "+canary.Name+" yet", "run `meshup canary start "+canary.Version+"` again")
	}
	return nil
}
