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

func TestAMistakeInTheRolloutGetsOneErrorThatIsTrue(t *testing.T) {
	for block, want := range map[string]string{
		"{gate: {window: 30}}":      "expected a duration, found a number",
		"{gate: {window: 0s}}":      "must be at least 1s",
		"{gate: {command: [null]}}": "this list item is empty",
		"{batchSize: 2.5}":          "expected a whole number, found a decimal number",
		"{waves: [null]}":           "this list item is empty",
		"{waves: [[shop, shop]]}":   "shop is listed twice",
		`{waves: [["shop,web"]]}`:   `"shop,web" is not a namespace's name`,
	} {
		cfg, err := FromRecord(&record.Config{Text: "apiVersion: meshup/v1\nrollout: " + block})
		require.NoError(t, err)
		_, alone := cfg.Rollout()
		_, withTheRest := cfg.Decode()
		require.Len(t, alone, 1, block)
		assert.Equal(t, want, alone[0].Cause)
		assert.Equal(t, alone, withTheRest)
	}
}
