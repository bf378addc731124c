package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	const begun = `{"Action": "start", "Package": "p"} {"Action": "pass", "Package": "p", "Test": "TestGood"}`
	for name, c := range map[string]struct {
		events, want string
		passes       bool
	}{
		"skipped tests are counted, with their reason": {
			`{"Action": "output", "Package": "p", "Test": "TestA", "Output": "    a_test.go:7: it needs charts\n"}
			 {"Action": "skip", "Package": "p", "Test": "TestA"} {"Action": "pass", "Package": "p"}`,
			"1 tests passed; 1 skipped: it needs charts\n", true,
		},
		"a failure shows its output": {
			`{"Action": "output", "Package": "p", "Test": "TestA", "Output": "wrong\n"}
			 {"Action": "fail", "Package": "p", "Test": "TestA"} {"Action": "fail", "Package": "p"}`,
			"wrong\nFAILED; 1 tests passed\n", false,
		},
		"so does a test that never ended": {
			`{"Action": "output", "Package": "p", "Test": "TestA", "Output": "panic\n"} {"Action": "fail", "Package": "p"}`,
			"panic\nFAILED; 1 tests passed\n", false,
		},
		"a run that was cut short fails": {"", "FAILED; 1 tests passed\n", false},
	} {
		var out strings.Builder
		passed, err := report(strings.NewReader(begun+c.events), &out)
		require.NoError(t, err, name)
		assert.Equal(t, c.passes, passed, name)
		assert.Equal(t, c.want, out.String(), name)
	}
}
