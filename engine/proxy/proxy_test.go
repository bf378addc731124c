package proxy

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyADifferenceThatARestartMendsIsStale(t *testing.T) {
	blue := Proxy{Kind: Sidecar, Revision: "blue", Version: "1.29.6"}
	for name, c := range map[string]struct {
		running, wanted Proxy
		satisfies       bool
	}{
		"the same":                 {blue, blue, true},
		"another revision":         {Proxy{Kind: Sidecar, Revision: "green", Version: "1.29.6"}, blue, false},
		"an older image":           {Proxy{Kind: Sidecar, Revision: "blue", Version: "1.29.2"}, blue, false},
		"a newer image":            {Proxy{Kind: Sidecar, Revision: "blue", Version: "1.30.3"}, blue, false},
		"an image by digest":       {Proxy{Kind: Sidecar, Revision: "blue"}, blue, true},
		"old roots":                {Proxy{Kind: Sidecar, Revision: "blue", Version: "1.29.6", OldRoots: true}, blue, false},
		"no sidecar yet":           {Proxy{}, blue, false},
		"a sidecar to lose":        {blue, Proxy{Kind: Ambient}, false},
		"ambient needs no restart": {Proxy{}, Proxy{Kind: Ambient}, true},
	} {
		assert.Equal(t, c.satisfies, c.running.Satisfies(c.wanted), name)
	}
}

func TestProxiesAreNamesInJSON(t *testing.T) {
	old := Proxy{Kind: Sidecar, Revision: "blue", Version: "1.29.2", Mismatched: true}
	linkerd := Proxy{Kind: Sidecar, Version: "edge-26.6.3", OldRoots: true}
	data, err := json.Marshal([]any{Proxy{}, Set{}.With(linkerd).With(Proxy{}).With(old).With(old), Counts{old: 2}})
	require.NoError(t, err)
	assert.JSONEq(t, `["", "blue@1.29.2, edge-26.6.3 with old roots", {"blue@1.29.2": 2}]`, string(data))
}
