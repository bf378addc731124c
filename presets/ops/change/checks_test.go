package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/problem"
)

func TestACheckCountsASharedProblemOnce(t *testing.T) {
	c := &Change{}
	c.noteCheck("Config and charts", true, problem.List{
		{Object: "one", Cause: "the mirror is down", Components: []string{"one"}},
		{Object: "two", Cause: "the mirror is down", Components: []string{"two"}},
	})
	assert.Equal(t, []Check{{Title: "Config and charts", Errors: 1}}, c.Checks)
}
