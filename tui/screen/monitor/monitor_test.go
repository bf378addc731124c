package monitor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/problem"
	"meshup/engine/traffic"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/tui/internal/screentest"
	"meshup/tui/widget/live"
	"meshup/tui/widget/nav"
)

func showing(t *testing.T, picture *monitor.Picture) (*Screen, *[]nav.Move) {
	env, moves := screentest.Env(t)
	env.Live.Picture = picture
	s := New(env)
	s.Update(live.Update{})
	screentest.Draw(s, 80, 24)
	return s, moves
}

func withGatewayDown() *monitor.Picture {
	p := screentest.Picture()
	p.Findings = problem.List{
		{Object: "Deployment istio-ingress/gateway", Cause: "is scaled to 0, so nothing serves", Next: "run `meshup apply`, which scales it up again"},
		{Warning: true, Object: "2 workloads", Cause: "pods without a proxy in a meshed namespace", Next: "run `meshup restart`"},
	}
	gateway := &p.Components[3]
	gateway.Health, gateway.Pods.Ready, gateway.Findings = monitor.Unhealthy, 0, p.Findings[:1]
	gateway.Objects[0].Health, gateway.Objects[0].Message = monitor.Unhealthy, "scaled to 0"
	return p
}

func TestFrames(t *testing.T) {
	screentest.Golden(t, func(t *testing.T, frames screentest.Frames) {
		s, _ := showing(t, withGatewayDown())
		frames.Take(t, "problem", s)

		s, _ = showing(t, screentest.Picture())
		screentest.Press(s, "t", "tab", "down")
		flow := monitor.Flow{Measure: traffic.Measure{PerSecond: 412, ErrorPercent: 0.1, Percentile90: 25}}
		s.traffic.Record(t.Context(), map[string]monitor.Flow{"shop": flow, "shop/deploy/cart": flow}, nil)
		s.Update(live.Update{})
		frames.Take(t, "traffic", s)
	})
}

func TestComponentsShowBeforeTheirPodsWithNoVerdict(t *testing.T) {
	s, _ := showing(t, nil)
	s.env.Live.Picture, s.env.Live.Loading = withGatewayDown(), true
	s.Update(live.Update{})
	drawn := screentest.Draw(s, 80, 24)
	assert.Regexp(t, `(?s)Reading the pods.*kiali`, drawn)
	assert.NotRegexp(t, `Healthy|problem|✗`, drawn)
}

func TestAFilterFindsWhatIsFolded(t *testing.T) {
	s, moves := showing(t, screentest.Picture())
	assert.NotContains(t, screentest.Draw(s, 80, 24), "├ istio-base")
	screentest.Press(s, "/cni", "enter")
	assert.Regexp(t, `>✓ └ istio-cni`, screentest.Draw(s, 80, 24))
	screentest.Press(s, "u")
	require.Len(t, *moves, 1)
	assert.Equal(t, nav.OpenPreview{Intent: ops.Uninstall([]string{"istio-cni"}, ops.Flags{})}, (*moves)[0])
}

func TestTheCursorStaysOnItsRowOnceAKeyIsPressed(t *testing.T) {
	s, _ := showing(t, screentest.Picture())
	screentest.Press(s, "G")
	s.env.Live.Picture = withGatewayDown()
	s.Update(live.Update{})
	assert.Equal(t, "kiali", s.row().name)
}
