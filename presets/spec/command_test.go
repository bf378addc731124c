package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/problem"
	"meshup/engine/source"
)

func TestTheWayBackWaivesEveryCheckButAChartsDigest(t *testing.T) {
	problems := problem.List{{Check: "other"}, {Check: source.CheckDigest}}
	assert.Equal(t, []problem.Check{source.CheckDigest}, Flags{}.Overrule(problems, true).Checks())
	assert.Empty(t, Flags{Accept: []problem.Check{source.CheckDigest}}.Overrule(problems, true).Checks())
}
