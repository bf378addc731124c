package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
)

func TestAWaveThatIsNoListOfNamesGetsOneError(t *testing.T) {
	for waves, want := range map[string]string{
		"[[staging], shop]": "expected a list, found text",
		"[[staging], []]":   "is empty",
	} {
		cfg, err := FromRecord(&record.Config{Text: "rollout: {waves: " + waves + "}"})
		require.NoError(t, err)
		_, problems := cfg.Rollout()
		require.Len(t, problems, 1, waves)
		assert.Equal(t, "rollout.waves[1]", problems[0].Object)
		assert.Equal(t, want, problems[0].Cause)
	}
}
