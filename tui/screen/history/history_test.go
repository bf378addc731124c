package history

import (
	"testing"
	"time"

	"meshup/engine/record"
	"meshup/presets/ops"
	"meshup/tui/internal/screentest"
)

func TestFrames(t *testing.T) {
	screentest.Golden(t, func(t *testing.T, frames screentest.Frames) {
		env, _ := screentest.Env(t)
		s := New(env)
		s.take([]ops.PastRun{
			{
				ID: 3, Who: "deployer", Started: time.Now().Add(-time.Hour), Command: "apply", Outcome: record.Done,
				Diff: "--- meshup.yaml\n+++ meshup.yaml\n@@ -4,2 +4,3 @@\n addons:\n   prometheus: {}\n+  kiali: {}\n",
			},
			{ID: 2, Who: "admin", Started: time.Now().Add(-72 * time.Hour), Command: "upgrade 1.30.3", Outcome: record.RolledBack},
		}, nil)
		frames.Take(t, "history", s)
	})
}
