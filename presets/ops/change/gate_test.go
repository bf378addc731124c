package change

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/presets/spec"
)

func TestTheRefusalOfAGateCommandMasksItsSecrets(t *testing.T) {
	t.Parallel()
	for _, command := range []string{`[./smoke.sh, --password=hunter2]`, `["./smoke.sh --password=hunter2"]`} {
		stored := &record.Config{Text: "apiVersion: meshup/v1\nrollout: {gate: {command: " + command + "}}\n"}
		r, err := rolloutFor(Intent{Command: spec.Restart}, nil, state{stored: stored})
		require.NoError(t, err)
		assert.Contains(t, r.problems.Report(), "--accept gate-command")
		assert.NotContains(t, r.problems.Report(), "hunter2")
	}
}
