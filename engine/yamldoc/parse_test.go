package yamldoc

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASyntaxErrorOnALastLineWithNoBreakIsReported(t *testing.T) {
	_, err := Parse("values.yaml", []byte("a: 1\nb: ["))
	require.ErrorContains(t, err, "values.yaml:2: not valid YAML")
}
