package preview

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASummaryKeepsItsWarningsInSight(t *testing.T) {
	const summary = "Plan: 1 to install · 3 to upgrade · 1 to change · 2 workloads to restart · 3 unchanged · 1 warning"
	for width, want := range map[int]string{
		198: summary,
		90:  "Plan: 1 to install · 3 to upgrade · 1 to change · 2 workloads to restart · 1 warning",
		78:  "Plan: 1 to install, 3 to upgrade, 1 to change, 2 to restart, 1 warning",
	} {
		assert.Equal(t, want, fitSummary(summary, width))
	}
}
