package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/presets/ops/opstest"
)

func TestABadMirrorIsReportedOnce(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(locked.Close)
	stopped := httptest.NewTLSServer(http.NotFoundHandler())
	stopped.Close()

	for name, c := range map[string]struct{ mirror, next string }{
		"untrusted":   {untrusted.URL, "trust its CA with --ca-file FILE"},
		"unreachable": {stopped.URL, "check that the mirror can be read from here"},
		"locked":      {locked.URL, "give Helm the credentials with `helm repo add NAME URL --username USER`"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, opstest.Shared(t))
			s.Config(`
releases:
  - {name: one, repo: "https://a.test", chart: one, version: 1.0.0}
  - {name: two, repo: "https://a.test", chart: two, version: 1.0.0}
  - {name: three, repo: "https://b.test", chart: three, version: 1.0.0}
`)
			for _, command := range []string{"render", "plan", "apply --yes", "mirror charts"} {
				_, stderr := s.meshup(1, command+" --mirror "+c.mirror)
				assert.Equal(t, 1, strings.Count(stderr, "error: "), stderr)
				assert.Contains(t, stderr, "affects 3 components: one, two, three\n")
				assert.Contains(t, stderr, "next: "+c.next)
			}
			stdout, _ := s.meshup(1, "plan --mirror "+c.mirror)
			assert.Contains(t, stdout, "Plan: 1 problem\n")

			if c.mirror != locked.URL { // a server that answers may refuse only some paths
				_, stderr := s.meshup(1, "mirror charts --catalogue --mirror "+c.mirror)
				assert.Equal(t, 1, strings.Count(stderr, "error: "+c.mirror+": "), stderr)
				assert.Equal(t, 1, strings.Count(stderr, "error: "), stderr)
			}

			// JSON has a problem for each place in the file, with no new field.
			stdout, _ = s.meshup(1, "render -o json --mirror "+c.mirror)
			var document failure
			decoder := json.NewDecoder(strings.NewReader(stdout))
			decoder.DisallowUnknownFields()
			require.NoError(t, decoder.Decode(&document))
			require.Len(t, document.Problems, 3)
			for i, p := range document.Problems {
				assert.Equal(t, 3+i, p.At.Line)
				assert.True(t, strings.HasPrefix(p.Object, c.mirror), p.Object)
				assert.Equal(t, c.next, p.Next)
				assert.Empty(t, p.Evidence)
			}
		})
	}
}
