package frame

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/tui/widget/keys"
	"meshup/tui/widget/panel"
	"meshup/tui/widget/textview"
)

func TestALongMessageIsShownWhole(t *testing.T) {
	const cause = "the edited values:1: not valid YAML: did not find expected ',' or ']'. Press e to go back to your text"
	page := Page{Message: Refusal(errors.New(cause)), Board: &panel.Board{}, Panels: &panel.Panel{Content: &textview.View{}}}
	lines := Render(page, func(int) string { return "keys" }, false, 80, 24)
	assert.Len(t, lines, 24)
	assert.Equal(t, " ✗ "+cause, strings.Join(lines[21:23], ""))
	assert.Equal(t, " keys", lines[23])
}

func TestTheFooterNamesOnlyKeysThatWork(t *testing.T) {
	actions := []keys.Action{
		keys.Do(keys.Back, "", nil).As("clear"), keys.Do(keys.Back, "", nil), keys.Do(keys.Repair, "", nil).When(false), keys.Do(keys.Quit, "", nil),
	}
	assert.Equal(t, "esc clear · q quit · : actions · ? help", Footer(actions, false, 80))
	assert.Equal(t, "esc clear · : actions · ? help", Footer(actions, false, 32))
	assert.Equal(t, "esc clear · F1 help", Footer(actions, true, 80), "a letter is text while one types")
}
