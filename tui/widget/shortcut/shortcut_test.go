package shortcut

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyCommandsWithAKeyAreReworded(t *testing.T) {
	keys := Keys{"canary promote": "p", "canary rollback": "b", "restart": "r"}
	for advice, want := range map[string]string{
		"then run `meshup canary promote`; `meshup canary rollback` goes back": "then press p; b goes back",
		"run `meshup apply` and `meshup restart`":                              "run `meshup apply` and r",
		"run `meshup restart NAMESPACE`":                                       "run `meshup restart NAMESPACE`",
	} {
		assert.Equal(t, want, keys.Reword(advice))
	}
}
