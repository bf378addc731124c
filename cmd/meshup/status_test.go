package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/sandbox"
	"meshup/presets/ops/opstest"
)

func TestStatus(t *testing.T) {
	s := newShell(t, opstest.Shared(t))
	s.Borrow(opstest.Namespace("planes", "") + opstest.Namespace("edge", "istio.io/rev: prod-canary") +
		opstest.ForeignRevision("planes", "1.28.10", "old-stable", "") + opstest.ForeignRevision("planes", "1.29.6", "prod-stable", "") +
		opstest.ForeignRevision("planes", "1.30.3", "prod-canary", "") + opstest.ForeignApp("edge", "ingress", "1.30.3", "gateway"))
	opstest.Eventually(t, "the pods", func() bool { return len(s.Status().Rollouts) == 0 })

	out, _ := s.meshup(0, "status")
	for _, line := range []string{
		`Cluster sandbox, Kubernetes \S+: healthy`, `✓ istiod-1-29-6 +1.29.6 +healthy +1 of 1 ready \(not installed by meshup\)`,
		`1-28-10 +1.28.10 +old-stable +old-stable +0`, `1-29-6 +1.29.6 +stable +prod-stable +0`, `1-30-3 +1.30.3 +canary +prod-canary +1`,
		`The gateway runs 1-30-3 \(1.30.3\)\.`,
	} {
		assert.Regexp(t, "(?m)^"+line+"$", out)
	}
	out, _ = s.meshup(0, "status -o json")
	var document struct{ Roles json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(out), &document))
	assert.JSONEq(t, `{
		"stable": {"revision": "1-29-6", "version": "1.29.6"}, "canary": {"revision": "1-30-3", "version": "1.30.3"},
		"oldStable": {"revision": "1-28-10", "version": "1.28.10"}, "gateway": {"revision": "1-30-3", "version": "1.30.3"}
	}`, string(document.Roles))

	text, stopText := watchLines(t, "status --watch")
	documents, stopDocuments := watchLines(t, "status --watch -o json")
	text(": healthy")
	documents(`"healthy":true`)
	defer s.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool { return pod.Namespace == "planes" }})()
	text(": unhealthy")
	text("keeps crashing")
	assert.True(t, json.Valid([]byte(documents(`"healthy":false`))))
	assert.Equal(t, exitInterrupted, stopText())
	assert.Equal(t, exitInterrupted, stopDocuments())
	opstest.Eventually(t, "status to exit 1", func() bool {
		return run(t.Context(), []string{"status"}, streams{in: strings.NewReader(""), out: io.Discard, err: io.Discard}) == exitFailure
	})

	_, errOut := s.meshup(1, "canary")
	assert.Contains(t, errOut, "meshup canary start VERSION")
}

// watchLines runs a command that does not end. until returns its next line that has a text, and stop interrupts it.
func watchLines(t *testing.T, line string) (until func(text string) string, stop func() (code int)) {
	ctx, interrupt := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(interrupt)
	reader, writer := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		ended <- run(ctx, strings.Fields(line), streams{in: strings.NewReader(""), out: writer, err: writer})
		assert.NoError(t, writer.Close())
	}()
	lines := bufio.NewScanner(reader)
	return func(text string) string {
			for lines.Scan() {
				if strings.Contains(lines.Text(), text) {
					return lines.Text()
				}
			}
			require.FailNow(t, "meshup "+line+" never printed "+text)
			return ""
		}, func() int {
			interrupt()
			_, err := io.Copy(io.Discard, reader)
			require.NoError(t, err)
			return <-ended
		}
}
