package outdated

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
)

func istioAt(version string, more ...record.Entry) *record.Inventory {
	return &record.Inventory{Remembered: map[string]string{"istio/role/stable": "prod"}, Components: append([]record.Entry{
		{Name: "istio-base", Owner: "istio", Chart: "base", Version: version},
		{Name: "istiod-a", Owner: "istio", Chart: "istiod", Version: version},
		{Name: "istiod-b", Owner: "istio", Chart: "istiod", Version: "1.30.3"},
		{Name: "istio-tag-prod", Owner: "istio", Needs: []string{"istiod-a"}},
	}, more...)}
}

func only(owner, chart, version string) *record.Inventory {
	return &record.Inventory{Components: []record.Entry{{Name: "it", Owner: owner, Chart: chart, Version: version}}}
}

func TestEachComponentGetsItsTargetAndTheWayThere(t *testing.T) {
	ztunnel := record.Entry{Name: "ztunnel", Owner: "istio", Chart: "ztunnel"}
	for want, c := range map[string]struct {
		inventory *record.Inventory
		published []string
		kube      string
	}{
		"[1.30.3] true meshup upgrade 1.30.3":                          {istioAt("1.28.10"), nil, "1.34"},
		"[1.29.6 1.30.3] true meshup upgrade 1.29.6":                   {istioAt("1.28.10", ztunnel), nil, "1.34"},
		"[1.28.10 1.30.3] false meshup upgrade 1.28.10":                {istioAt("1.26.1"), []string{"1.31.0", "1.28.11"}, "1.31"},
		"[1.31.0] true meshup upgrade 1.31.0":                          {istioAt("1.30.3"), []string{"1.31.0"}, "1.34"},
		"[] true ":                                                     {istioAt("1.30.3"), []string{"1.30.3"}, "1.34"},
		"[2025.10.7 2026.8.3] true meshup upgrade 2025.10.7":           {only("linkerd", "linkerd-control-plane", "2025.9.4"), nil, "1.34"},
		"[2.0.0] true set the version of release it to 2.0.0, th":      {only("releases", "istiod", "1.0.0"), []string{"2.0.0"}, "1.34"},
		"[v1.22.3 v1.23.0] true set addons.knative.version to v1.22.3": {only("addons.knative", "knative-operator", "v1.21.0"), nil, "1.34"},
	} {
		components := Installed(c.inventory)
		require.Len(t, components, 1, want)
		judged := components[0].Judge(c.published, c.kube, c.inventory)
		assert.Contains(t, fmt.Sprint(judged.Hops, judged.Fits, " ", judged.Next), want)
	}
}
