package layout

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWrapKeepsNamesAndFlagsWhole(t *testing.T) {
	for line, want := range map[string][]string{
		"run `meshup apply --allow-downgrade`":      {"run `meshup apply", "  --allow-downgrade`"},
		"+ authorizationpolicies.security.istio.io": {"+ authorizationpolicies.", "  security.istio.io"},
		"+ 0123456789012345678901234567890 end":     {"+ 0123456789012345678901234567", "  890 end"},
	} {
		assert.Equal(t, want, Wrap(line, 30, 2))
	}
}

func TestCutStartCountsCells(t *testing.T) {
	assert.Equal(t, "…r/prod-eu", CutStart("arn:aws:eks:cluster/prod-eu", 10))
	assert.Equal(t, "prod-eu", CutStart("prod-eu", 7))
	for width := range 12 {
		assert.LessOrEqual(t, Width(CutStart("网格网格网格", width)), width)
	}
}

func TestNoRowIsHiddenWhileAnotherPanelHasRoomToSpare(t *testing.T) {
	assert.Equal(t, []int{3, 17}, Share([]int{3, 100}, 20))
	assert.Equal(t, []int{3, 9, 8}, Share([]int{3, 100, 100}, 20))
	assert.Equal(t, []int{3, 4}, Share([]int{3, 4}, 20))
}
