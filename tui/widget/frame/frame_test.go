package frame

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALongMessageIsShownWhole(t *testing.T) {
	const cause = "not taken, e reopens your text: the edited values:1: not valid YAML: did not find expected ',' or ']'"
	lines := strings.Split(Render(Page{Message: Refusal(errors.New(cause))}, false, 80, 24), "\n")
	assert.Len(t, lines, 24)
	assert.Equal(t, "✗ "+cause, strings.Trim(lines[21], "─ ")+" "+strings.TrimSpace(lines[22]))
	assert.Equal(t, " ? help", lines[23])
}
