package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
	"meshup/engine/proxy"
	"meshup/engine/restart"
)

func TestAnEndIsJudgedByWhatRuns(t *testing.T) {
	end := End{
		Serving: []Serving{{Name: "green", Version: "1.30.3", Tags: []string{"stable"}}}, Gone: []string{"blue"},
		Follow: map[string]string{"shop": "canary"}, Left: map[string]string{"search": "canary"},
	}
	for want, spoil := range map[string]func(*Observed){
		"":                    func(*Observed) {},
		"green: does not run": func(o *Observed) { o.ControlPlanes = nil },
		"green: is unhealthy": func(o *Observed) { o.ControlPlanes[0].Fault = "0 of 2 ready" },
		"its image is of version 1.29.6, not 1.30": func(o *Observed) { o.ControlPlanes[0].Version = "1.29.6" },
		"tag stable: does not point to green":      func(o *Observed) { o.ControlPlanes[0].Tags = nil },
		"revision blue: still runs":                func(o *Observed) { o.ControlPlanes = append(o.ControlPlanes, ControlPlane{Name: "blue"}) },
		`shop: follows "stable", not canary`:       func(o *Observed) { o.Follows["shop"] = "stable" },
		"search: still follows canary":             func(o *Observed) { o.Follows["search"] = "canary" },
	} {
		seen := Observed{
			ControlPlanes: []ControlPlane{{Name: "green", Version: "1.30.3-fips", Tags: []string{"stable"}}},
			Follows:       map[string]string{"shop": "canary", "search": "stable"},
		}
		spoil(&seen)
		unmet := end.Unmet(seen)
		assert.Equal(t, want == "", len(unmet) == 0, unmet)
		assert.Contains(t, unmet.Error(), want)
	}
}

func TestASelectionPicksOnlyWhatItsStepIsAbout(t *testing.T) {
	blue, green := proxy.Proxy{Kind: proxy.Sidecar, Revision: "blue"}, proxy.Proxy{Kind: proxy.Sidecar, Revision: "green"}
	moving := func(from, to proxy.Proxy, traits restart.Traits) restart.Workload {
		return restart.Workload{Ref: object.Ref{Namespace: "shop"}, From: proxy.Set{from}, To: to, Stale: from != to, Traits: traits}
	}
	app, gateway, waypoint := restart.Traits{}, restart.Traits{Gateway: true}, restart.Traits{Gateway: true, RollsItself: true}
	forward, back := Selection{Applications: true, Onto: "green"}, Selection{Applications: true, Leaving: "green"}
	unproven := moving(green, green, app)
	unproven.Underway = true
	ambient := proxy.Proxy{Kind: proxy.Ambient}
	unprovenZtunnel := moving(ambient, ambient, app)
	unprovenZtunnel.Underway, unprovenZtunnel.AwaitsVerdict = true, true

	for name, c := range map[string]struct {
		selection Selection
		workload  restart.Workload
		want      bool
	}{
		"an application":              {forward, moving(blue, green, app), true},
		"one that is there already":   {forward, moving(green, green, app), false},
		"one that has yet to pass":    {forward, unproven, true},
		"even with no revision":       {forward, unprovenZtunnel, true},
		"one in another namespace":    {Selection{Applications: true, Namespaces: []string{"search"}}, moving(blue, green, app), false},
		"one that never had a proxy":  {forward, moving(proxy.Proxy{}, green, app), false},
		"unless proxies are added":    {Selection{Applications: true, Adds: true}, moving(proxy.Proxy{}, green, app), true},
		"one that would lose its own": {Selection{Applications: true, Adds: true}, moving(blue, proxy.Proxy{}, app), false},
		"a gateway waits":             {forward, moving(blue, green, gateway), false},
		"a waypoint cannot":           {forward, moving(blue, green, waypoint), true},
		"the way back":                {back, moving(green, blue, app), true},
		"leaves other stale ones":     {back, moving(proxy.Proxy{Kind: proxy.Sidecar, Revision: "red"}, blue, app), false},
		"nothing is chosen":           {Selection{}, unproven, false},
	} {
		assert.Equal(t, c.want, c.selection.Picks(c.workload), name)
	}
}
