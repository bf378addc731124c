package canary

import (
	"slices"

	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
	"meshup/tui/widget/textview"
)

// stage indexes stageNames.
type stage int

const (
	check stage = iota
	start
	shift
	promote
	retire
)

var stageNames = []string{"check", "start", "shift", "promote", "retire"}

// stageOf gives the stage that each of the canary's steps is.
var stageOf = map[spec.Command]stage{spec.CanaryStart: start, spec.CanaryShift: shift, spec.CanaryPromote: promote, spec.CanaryRetire: retire}

// stage is the one that is under way, or else the one that comes next.
func (s *Screen) stage() stage {
	p := s.env.Live.Picture
	for command, at := range stageOf {
		if s.stands(command) {
			return at
		}
	}
	isWaiting := func(n census.Namespace) bool { return n.Follows != "" && !s.isShifted(n) }
	switch {
	case p.Roles.OldStable.Revision != "" && p.Step != nil:
		return promote
	case p.Roles.OldStable.Revision != "":
		return retire
	case p.Roles.Canary.Revision == "" && p.Step != nil:
		return start
	case p.Roles.Canary.Revision == "":
		return check
	case p.Step != nil || slices.ContainsFunc(p.Namespaces, isWaiting):
		return shift
	}
	return promote
}

// stands reports whether a command is under way, or was cut short.
func (s *Screen) stands(command spec.Command) bool {
	step := s.env.Live.Picture.Step
	return step != nil && step.Command == command
}

// inSteps reports whether the mesh can run two versions side by side. One that cannot is upgraded in one go.
func (s *Screen) inSteps() bool { return s.env.Live.Picture.Mesh == spec.Istio }

func (s *Screen) isShifted(namespace census.Namespace) bool {
	p := s.env.Live.Picture
	return slices.ContainsFunc(p.ControlPlanes, func(plane monitor.ControlPlane) bool {
		return plane.Name == p.Roles.Canary.Revision && slices.Contains(plane.Tags, namespace.Follows)
	})
}

// offers lists the versions that an upgrade could begin to, the likeliest first.
func (s *Screen) offers() (options []spec.Option) {
	p := s.env.Live.Picture
	for _, newer := range p.Newer {
		if newer.Name == p.Mesh {
			options = append(options, spec.Option{Value: newer.Hops[0], Note: "suggested"})
		}
	}
	if s.inSteps() && p.Roles.Stable.Version != "" {
		for _, option := range ops.CanaryVersions(p.Roles.Stable.Version, s.env.Live.Cluster, s.listed) {
			if len(options) == 0 || option.Value != options[0].Value {
				options = append(options, option)
			}
		}
	}
	return options
}

// journey is the versions that the upgrade goes from and to. The second is "" when there is nothing to go to.
func (s *Screen) journey() (from, to string) {
	p := s.env.Live.Picture
	from = p.Roles.Stable.Version
	if from == "" && len(p.ControlPlanes) > 0 {
		from = p.ControlPlanes[0].Version
	}
	namesVersion := (s.stands(spec.Upgrade) || s.stands(spec.CanaryStart)) && len(p.Step.Args) > 0
	switch {
	case p.Roles.OldStable.Revision != "":
		return p.Roles.OldStable.Version, from
	case s.stands(spec.Upgrade) && !s.inSteps(): // its one control plane may be at the new version already
		return p.Step.From, p.Step.To
	case namesVersion:
		return from, p.Step.Args[0]
	case p.Roles.Canary.Revision != "":
		return from, p.Roles.Canary.Version
	case s.chosen != "" && s.chosen != from:
		return from, text.Line(s.chosen)
	}
	if offers := s.offers(); len(offers) > 0 {
		return from, text.Line(offers[0].Value)
	}
	return from, ""
}

// isNew reports whether a proxy is of the version that the upgrade goes to or, with no upgrade in sight, of the one that runs.
func (s *Screen) isNew(running proxy.Proxy) bool {
	// Linkerd's proxies go by the name of their release, which only the control plane matches with a version.
	isItsRelease := func(plane monitor.ControlPlane) bool {
		return plane.Version == s.target && plane.Name == running.Version
	}
	return s.target == "" || running.Version == s.target || slices.ContainsFunc(s.env.Live.Picture.ControlPlanes, isItsRelease)
}

// guidance is the title and the text of the panel that says what is happening, or what to do next.
func (s *Screen) guidance() (title string, lines textview.Text, alarming bool) {
	reword := s.shortcuts().Reword
	if s.refusal != nil {
		return "Refused; nothing was changed", textview.Problems(s.refusal.Map(reword)), true
	}
	if failures := s.failures(); len(failures) > 0 {
		lines = textview.Lines(textview.Strong, s.aftermath())
		return "Caught", append(lines, textview.Problems(failures.Map(reword))...), true
	}
	lines.Say(textview.Warn, "%s", s.intro)
	lines.Say(textview.Plain, "%s", reword(s.nextStep()))
	return "What now", lines, false
}

// failures are those of the run that is being watched, or has just ended.
func (s *Screen) failures() (all problem.List) {
	if s.watched == nil || s.watched != s.env.Run.Change {
		return nil
	}
	for _, row := range s.env.Run.Rows {
		if row.Failure != nil {
			all = append(all, row.Failure.Problems...)
		}
	}
	for result := s.result; result != nil; result = result.WayBack {
		all = append(all, result.Problems...)
	}
	return all.Errors().Unique()
}

func (s *Screen) aftermath() string {
	from, _ := s.journey()
	switch result := s.result; {
	case result == nil && s.watched.Intent.Command == spec.Upgrade:
		return "meshup has stopped the upgrade, and is rolling everything back."
	case result == nil:
		return "No further batch will begin."
	case result.WayBack != nil && result.WayBack.OK():
		return "Everything is back on " + from + ", and the upgrade went no further."
	case result.Undo != nil || result.WayBack != nil:
		return "Press b to roll back. Or mend the cause, and take the same step again."
	}
	return "Mend the cause, and take the same step again."
}

func (s *Screen) stalePods() (pods int) {
	for _, namespace := range s.env.Live.Picture.Namespaces {
		pods += namespace.Stale
	}
	return pods
}

func (s *Screen) nextStep() string {
	p := s.env.Live.Picture
	from, to := s.journey()
	switch stage := s.stage(); {
	case s.env.Run.Active():
		return "Workloads restart in batches, and each batch must pass before the next begins. Press d for every component's progress and logs."
	case p.Mesh == "":
		return "No mesh runs here. Press m for the monitor, and i there for the wizard."
	case p.Step != nil:
		return "The step \"" + p.Step.Title + "\" is under way. If it was cut short, run `meshup " + p.Step.Resume + "` to finish it, or press b to roll back."
	case to == "" && s.stalePods() > 0:
		behind := text.Count(s.stalePods(), "pod") + " must restart to get its proxy: press m for the monitor, and P there."
		return "No version newer than " + from + " is on offer. " + behind
	case to == "":
		return "No version newer than " + from + " is on offer."
	case !s.inSteps():
		return "Press A to upgrade to " + to + ". Workloads restart in waves, and if one does worse than before, everything goes back."
	case stage == check:
		return "Press A to run the whole upgrade, or I to only install " + to + " beside " + from + ". You see the plan first."
	case stage == shift:
		return to + " runs beside " + from + ". Tick namespaces with space, and press s to shift them to it. Press A to have meshup do all the rest."
	case stage == promote:
		return "Press p to make " + to + " the stable version. That restarts what is left, gateways last. Press b to go back instead."
	}
	return to + " is the stable version now. Press x to remove " + from + ". Until you do, b goes back to it."
}
