package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/versions"
)

// CheckImageVersion refuses a control plane whose image is of another version than its chart.
const CheckImageVersion problem.Check = "image-version"

// End is the state that a phase promises. That its restarts left no stale proxy goes without saying.
type End struct {
	// Serving are the control planes that run, and Gone names those that do not.
	Serving []Serving
	Gone    []string
	// Follow holds the tag that each of some namespaces follows, and Left the tag that each no longer does.
	Follow, Left map[string]string
	// Replaced holds, by name, the fingerprints of certificates that are no longer in use.
	Replaced map[string]string
	// RootsEverywhere is true when every pod must trust the published roots, even one that cannot be restarted.
	RootsEverywhere bool
}

// Serving is a control plane that is healthy, runs a version, and has tags.
type Serving struct {
	// Name is "" in a mesh that has only one.
	Name, Version string
	Tags          []string
}

// Unmet lists what is not as promised.
func (e End) Unmet(seen Observed) problem.List {
	unmet := slices.Concat(e.WrongImages(seen), e.unmetTrust(seen.Trust))
	for _, wanted := range e.Serving {
		unmet = append(unmet, wanted.unmet(seen)...)
	}
	for _, name := range e.Gone {
		if _, runs := seen.ControlPlane(name); runs {
			unmet = append(unmet, problem.Problem{
				Object: "revision " + name,
				Cause:  "still runs",
				Next:   "find what put its Deployment back, and remove it there",
			})
		}
	}

	for _, name := range slices.Sorted(maps.Keys(seen.Follows)) {
		follows := seen.Follows[name]
		const next = "find what sets its labels, and have it let go or set them there; then run the same command again"
		if tag, promised := e.Follow[name]; promised && follows != tag {
			unmet = append(unmet, problem.Problem{Object: "Namespace " + name, Cause: fmt.Sprintf("follows %q, not %s", follows, tag), Next: next})
		}
		if tag, promised := e.Left[name]; promised && follows == tag {
			unmet = append(unmet, problem.Problem{Object: "Namespace " + name, Cause: "still follows " + tag, Next: next})
		}
	}
	return unmet
}

// WrongImages lists the control planes whose image is known to be of another version than promised.
func (e End) WrongImages(seen Observed) (wrong problem.List) {
	for _, wanted := range e.Serving {
		plane, _ := wanted.in(seen)
		_, unreadable := semver.NewVersion(plane.Version)
		if unreadable == nil && wanted.Version != "" && versions.Compare(plane.Version, wanted.Version) != 0 {
			wrong = append(wrong, problem.Problem{
				Object: "control plane " + plane.Name, Cause: fmt.Sprintf("its image is of version %s, not %s", plane.Version, wanted.Version),
				Next: "remove the value or patch that sets its image, so that the image follows the chart", Check: CheckImageVersion,
			})
		}
	}
	return wrong
}

func (s Serving) in(seen Observed) (ControlPlane, bool) {
	if s.Name == "" && len(seen.ControlPlanes) == 1 {
		return seen.ControlPlanes[0], true
	}
	return seen.ControlPlane(s.Name)
}

func (s Serving) unmet(seen Observed) (unmet problem.List) {
	const next = "run `meshup status` for the cause, then the same command again"
	plane, runs := s.in(seen)
	if !runs {
		return problem.List{{Object: "control plane " + s.Name, Cause: "does not run", Next: next}}
	}
	if plane.Fault != "" {
		unmet = append(unmet, problem.Problem{Object: "control plane " + plane.Name, Cause: "is unhealthy", Evidence: []string{plane.Fault}, Next: next})
	}
	for _, tag := range s.Tags {
		if !slices.Contains(plane.Tags, tag) {
			unmet = append(unmet, problem.Problem{Object: "tag " + tag, Cause: "does not point to " + plane.Name, Next: next})
		}
	}
	return unmet
}

func (e End) unmetTrust(trust Trust) (unmet problem.List) {
	for _, name := range slices.Sorted(maps.Keys(e.Replaced)) {
		if now := trust.Fingerprints[name]; now == e.Replaced[name] || now == "" {
			unmet = append(unmet, problem.Problem{
				Object: name, Cause: "was not replaced", Next: "`meshup certs` shows the one in use and what renews it; then run the same command again",
			})
		}
	}

	if !e.RootsEverywhere {
		return unmet
	}
	if len(trust.OldRoots) > 0 {
		unmet = append(unmet, problem.Problem{
			Object: "the rotation", Evidence: problem.Some(trust.OldRoots),
			Cause: "waits for " + text.Count(len(trust.OldRoots), "pod") + " that the next phase would cut off; until then the mesh works as it is",
			Next:  "replace them or let them finish, then run the same command again; --allow-downtime restarts those that were spared",
		})
	}

	if trust.Stopping > 0 {
		unmet = append(unmet, problem.Problem{
			Object: "the rotation", Cause: "waits for " + text.Count(trust.Stopping, "old pod") + " to stop", Next: "run the same command again",
		})
	}
	return unmet
}
