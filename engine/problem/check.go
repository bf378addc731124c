package problem

import (
	"fmt"
	"slices"
	"strings"
)

// Check is the name of a refusal that the user may overrule, such as "ambient-policies".
// Each risk has a name of its own, so that accepting one never hides another.
type Check string

// checkNames are all that --accept takes. A test holds them to the checks in the source, and to the table in docs/safety.md.
var checkNames = []string{
	"ambient-policies", "chart-digest", "discovery", "dry-run-policies", "envoy-filters", "excluded-namespaces", "failing-workloads",
	"flux-changes", "flux-patch-text", "gate-command", "gateway-api", "gateway-in-use", "gitops-owner", "hook-replaces-object",
	"image-version", "inference-pools", "load-balancer-address", "node-capacity", "not-checked", "pinned-proxies", "pod-security",
	"revision-labels", "shared-secret", "storage-class", "strict-mtls",
}

// UnknownChecks refuses each name that is no check's, and so would accept nothing.
func UnknownChecks(checks []Check) (problems List) {
	for _, check := range checks {
		if slices.Contains(checkNames, string(check)) {
			continue
		}
		unknown := Problem{
			Object: "--accept", Cause: fmt.Sprintf("%q is not a check", check),
			Evidence: []string{"the checks are " + strings.Join(checkNames, ", ")},
			Next:     "use the name that the refusal gives",
		}
		if near := Nearest(string(check), checkNames); near != "" {
			unknown.Next = fmt.Sprintf("did you mean %q?", near)
		}
		problems = append(problems, unknown)
	}
	return problems
}

// Choice says how the user overrules the problem, or that they have. It is "" when they cannot.
func (p Problem) Choice() string {
	switch {
	case p.Accepted:
		return "accepted with --accept " + string(p.Check)
	case p.Check != "" && !p.Warning:
		return "to go on regardless: --accept " + string(p.Check)
	}
	return ""
}

// Accept returns the list with the refusals of those checks turned into warnings.
func (l List) Accept(checks []Check) List {
	accepted := slices.Clone(l)
	for i, p := range accepted {
		if p.Check != "" && !p.Warning && slices.Contains(checks, p.Check) {
			accepted[i].Warning, accepted[i].Accepted = true, true
		}
	}
	return accepted
}

// Checks names, once each, the checks that block and could be accepted.
func (l List) Checks() []Check {
	var checks []Check
	for _, p := range l.Errors() {
		if p.Check != "" && !slices.Contains(checks, p.Check) {
			checks = append(checks, p.Check)
		}
	}
	return checks
}

// Flag is a command-line flag that loosens a safe default.
type Flag string

// The flags that a refusal may name.
const (
	AllowDowngrade Flag = "--allow-downgrade"
	AllowDowntime  Flag = "--allow-downtime"
	SkipCanary     Flag = "--skip-canary"
	GateReadiness  Flag = "--gate readiness"
)
