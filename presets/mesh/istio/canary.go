package istio

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// The canary's commands.
const (
	commandStart    = "canary start"
	commandShift    = "canary shift"
	commandPromote  = "canary promote"
	commandRollback = "canary rollback"
	commandRetire   = "canary retire"
)

// Start installs a version as the canary, with the stable revision's own settings. No workload is touched.
func Start(version string, allowDowngrade bool) spec.Procedure {
	version = strings.TrimPrefix(version, "v")
	return procedure(commandStart, func(s *stage) (*spec.Phase, error) {
		stable, _ := s.WithRole(Stable)
		canary, started := s.WithRole(Canary)
		if _, err := semver.StrictNewVersion(version); err != nil {
			return nil, refusal(fmt.Sprintf("%q is not a full version", version), "write all three numbers, such as "+fullVersion(version))
		}
		if old, promoted := s.WithRole(OldStable); promoted {
			return nil, refusal("the last upgrade is not finished: "+old.Name+" is still old-stable", "run `meshup canary retire` first")
		}
		_, taken := s.named(NameFor(version))
		switch {
		case started && (canary.Version != version || s.resumed == nil && s.canaryFault(canary) == nil):
			return nil, refusal(canary.Name+" is already the canary", "promote it, or abandon it with `meshup canary retire`")
		case started: // a start that was killed, or that failed, is taken up again
		case version == stable.Version || taken:
			return nil, refusal(version+" is already installed", "name another version")
		case !versions.AtLeast(version, stable.Version) && !allowDowngrade:
			return nil, refusal(fmt.Sprintf("%s is older than the stable %s", version, stable.Version), "name a later version, or pass --allow-downgrade")
		case minorsBetween(stable.Version, version) > s.widestHop():
			return nil, refusal(fmt.Sprintf("Istio does not support going from %s to %s in one upgrade", stable.Version, version),
				"go "+hops(stable.Version, version, s.widestHop())+", finishing each upgrade before the next")
		default:
			s.addLike(stable, version)
		}
		return &spec.Phase{
			Title: fmt.Sprintf("Start a canary: %s beside %s", version, stable.Version), Harmless: true,
			Step:  record.Step{Args: []string{version}, From: stable.Name, To: NameFor(version)},
			Notes: []string{"Try it on a namespace with `meshup canary shift NAMESPACE`."},
		}, nil
	})
}

var errNoCanary = refusal("there is no canary revision", "start one with `meshup canary start VERSION`")

// Shift has namespaces follow the canary tag, and restarts their workloads.
func Shift(namespaces []string) spec.Procedure {
	return procedure(commandShift, func(s *stage) (*spec.Phase, error) {
		stable, _ := s.WithRole(Stable)
		canary, started := s.WithRole(Canary)
		if !started {
			return nil, errNoCanary
		}
		if err := s.canaryFault(canary); err != nil {
			return nil, err
		}
		wanted := slices.Clone(namespaces)
		if s.resumed != nil {
			wanted = append(wanted, s.resumed.Args...)
		}
		wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
		if problems := s.unshiftable(wanted); len(problems) > 0 {
			return nil, problems
		}
		for _, name := range wanted {
			if !slices.Contains(s.Shifted, name) {
				s.Shifted = append(s.Shifted, name)
				s.set("shifted", s.Shifted)
			}
		}
		return &spec.Phase{
			Title: fmt.Sprintf("Shift %s to %s", strings.Join(wanted, ", "), canary.Version),
			Step:  record.Step{Args: wanted, From: stable.Name, To: canary.Name},
			Restart: func(w restart.Workload) bool {
				return w.To == canary.Name && w.From != "" && slices.Contains(wanted, w.Namespace)
			},
			Undo:  new(Rollback()),
			Notes: []string{"When it has proved itself, run `meshup canary promote`; `meshup canary rollback` goes back."},
		}, nil
	})
}

func (s *stage) unshiftable(names []string) (problems problem.List) {
	for _, name := range names {
		switch namespace := spec.WatchedOne[*corev1.Namespace](s.Live, object.Namespace(name)); {
		case namespace == nil:
			problems = append(problems, problem.Problem{Object: "Namespace " + name, Cause: "does not exist", Next: "`meshup status` lists the meshed namespaces"})
		case s.hasGateway() && name == s.gatewayNamespace():
			problems = append(problems, problem.Problem{
				Object: "Namespace " + name, Cause: "holds the gateway, which moves last, at promote", Next: "to move it sooner, set `istio.gateway.role: canary` and apply",
			})
		case s.Proxies.Follows(namespace) == "":
			problems = append(problems, problem.Problem{
				Object: "Namespace " + name, Cause: "is not in the mesh, so there is nothing to shift", Next: "add it to istio.inject and run `meshup apply`, or leave it out",
			})
		}
	}
	return problems
}

// Retire removes the old stable revision, or else an abandoned canary, with its tag.
func Retire() spec.Procedure {
	return procedure(commandRetire, func(s *stage) (*spec.Phase, error) {
		r, found := s.WithRole(OldStable)
		if !found {
			r, found = s.WithRole(Canary)
		}
		step := record.Step{From: r.Name, Phase: r.Role}
		switch {
		case s.resumed != nil:
			step = *s.resumed
			r, found = s.named(step.From)
		case !found:
			return nil, refusal("there is no old-stable or canary revision to retire", "`meshup status` lists the revisions")
		case r.Role == Canary && len(s.Shifted) > 0:
			return nil, problem.Problem{Object: istiodName(r.Name), Cause: "is still in use", Evidence: []string{"shifted: " + strings.Join(s.Shifted, ", ")}, Next: "run `meshup canary rollback` first"}
		case s.hasGateway() && s.gatewayRole() == r.Role:
			return nil, problem.Problem{Object: istiodName(r.Name), Cause: "is still in use", Evidence: []string{"the gateway has the role " + r.Role}, Next: "remove istio.gateway.role and run `meshup apply`"}
		}
		if found {
			s.remove(r.path())
		}
		return &spec.Phase{
			Title: "Retire revision " + step.From, Step: step,
			Prune: func(e record.Entry) bool { return e.Name == istiodName(step.From) || isTag(e) },
		}, nil
	})
}

func isTag(e record.Entry) bool { return strings.HasPrefix(e.Name, tagName("")) }

// retiring reports whether the plan is for the retirement of a role's revision, whose tag goes with it or not at all.
func retiring(env *spec.Env, role string) bool {
	step := env.Inventory.Step
	return step != nil && step.Command == commandRetire && step.Phase == role
}
