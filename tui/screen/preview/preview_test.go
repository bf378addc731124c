package preview

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/impact"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/presets/ops/change"
	"meshup/presets/ops/opstest"
	"meshup/tui/internal/screentest"
	"meshup/tui/widget/nav"
)

func TestASummaryKeepsItsWarningsInSight(t *testing.T) {
	const summary = "Plan: 1 to install · 3 to upgrade · 1 to change · 2 workloads to restart · 3 unchanged · 1 warning"
	for width, want := range map[int]string{
		198: summary,
		90:  "Plan: 1 to install · 3 to upgrade · 1 to change · 2 workloads to restart · 1 warning",
		78:  "Plan: 1 to install, 3 to upgrade, 1 to change, 2 to restart, 1 warning",
	} {
		assert.Equal(t, want, fitSummary(summary, width))
	}
}

// rendered is the plan for an empty cluster of a release of plain manifests.
func rendered(t *testing.T) plan.Plan {
	dir := t.TempDir()
	opstest.Write(t, dir, "gateway.yaml", `
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: istio-ingress}
spec: {replicas: 2, template: {spec: {containers: [{name: proxy, image: "proxy:1.30.3", resources: {requests: {cpu: 100m, memory: 128Mi}}}]}}}
---
{apiVersion: v1, kind: Service, metadata: {name: gateway, namespace: istio-ingress}, spec: {type: LoadBalancer, ports: [{port: 443}]}}
`)
	const releases = "releases: [{name: gateway, namespace: istio-ingress, manifests: [gateway.yaml]}]"
	cfg, err := config.Load(opstest.Write(t, dir, "meshup.yaml", opstest.Header+releases))
	require.NoError(t, err)
	p, err := ops.New(ops.Options{}).Render(t.Context(), cfg, "")
	require.NoError(t, err)
	return *p
}

func planned(t *testing.T, intent ops.Intent, problems problem.List) (*Screen, *[]nav.Move) {
	p := new(rendered(t))
	p.Problems = problems

	env, moves := screentest.Env(t)
	s := New(env, nav.OpenPreview{Intent: intent, Planned: &ops.Change{
		Intent: intent, Cluster: screentest.Cluster, Plan: p, Phases: []*change.Phase{{Plan: p}},
		Checks: []ops.Check{
			{Title: "Your rights"}, {Title: "Pod Security", Errors: len(problems)}, {Title: "Nodes for the pods", Skipped: "no node could be listed"},
		},
	}})
	s.free = &impact.Cost{MilliCPU: 22000, MemoryBytes: 90 << 30}
	s.Update(nav.Shown{})
	screentest.Draw(s, 80, 24)
	return s, moves
}

var refusal = problem.List{{
	Object: "Deployment istio-ingress/gateway", Cause: "Pod Security forbids its pods", Next: "choose another namespace", Check: "pod-security",
}}

func TestFrames(t *testing.T) {
	screentest.Golden(t, func(t *testing.T, frames screentest.Frames) {
		apply := ops.Apply(config.Blank("meshup.yaml"), ops.Flags{})
		s, _ := planned(t, apply, nil)
		frames.Take(t, "summary", s)
		screentest.Finish(screentest.Press(s, "G"))
		frames.Take(t, "diff", s)

		screentest.Press(s, "tab", "G")
		assert.Regexp(t, `Patches.*╮\n.*│ \+ (Service|Deployment)`, screentest.Draw(s, 80, 12), "the list of objects jumps")

		s, _ = planned(t, apply, refusal)
		frames.Take(t, "checks", s)
	})
}

func TestAFilterThatMatchesNothingSaysSo(t *testing.T) {
	s, _ := planned(t, ops.CanaryPromote(ops.Flags{}), refusal)
	screentest.Press(s, "/zebra", "enter")
	drawn := screentest.Draw(s, 120, 36)
	assert.Regexp(t, `(?s)No match.*Nothing matches the filter`, drawn)
	assert.NotContains(t, drawn, "Pod Security")

	screentest.Press(s, "esc")
	assert.NotContains(t, screentest.Draw(s, 120, 36), "Nothing matches")
}

func TestANumberAcceptsACheck(t *testing.T) {
	s, moves := planned(t, ops.CanaryPromote(ops.Flags{}), refusal)
	screentest.Press(s, "y")
	assert.Empty(t, *moves)
	screentest.Press(s, "1")
	assert.Equal(t, []problem.Check{"pod-security"}, s.open.Intent.Flags.Accept)
}

func TestRemovingEverythingOrAnyDataAsksForTheContextsName(t *testing.T) {
	for _, intent := range []ops.Intent{ops.Uninstall(nil, ops.Flags{}), ops.Uninstall([]string{"kiali"}, ops.Flags{DeleteData: true})} {
		s, moves := planned(t, intent, nil)
		screentest.Press(s, "y")
		prompt := (*moves)[0].(nav.Ask)
		for _, pressed := range slices.Concat(screentest.Keys("y"), screentest.Keys("enter"), screentest.Keys("ctrl+u"), screentest.Keys("prod-eu")) {
			prompt.Key(pressed)
		}
		require.Len(t, *moves, 1)
		prompt.Key(screentest.Keys("enter")[0])
		assert.IsType(t, nav.OpenRollout{}, (*moves)[1])
	}
}

func TestAPlanThatDoesNothingIsNoProofThatAllIsWell(t *testing.T) {
	const allIsWell = "as it should be"
	s, _ := planned(t, ops.Restart(nil, ops.Flags{}), nil)
	s.change.Plan.Steps = nil
	summary := func() string {
		s.Update(nav.Acted{})
		return screentest.Draw(s, 120, 36)
	}
	assert.Contains(t, summary(), allIsWell)

	s.problems = refusal
	assert.NotContains(t, summary(), allIsWell)

	s.problems = nil
	s.change.Phases[0].LeftAlone = screentest.Picture().Workloads[:1]
	assert.NotContains(t, summary(), allIsWell)
}
