package problem

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReportSaysOnceWhatComponentsShare(t *testing.T) {
	met := func(line int, object string, components ...string) Problem {
		return Problem{At: Position{"f", line}, Object: object, Cause: "is down", Next: "wait", Components: components}
	}
	warning, otherStep := met(2, "x", "b"), met(2, "x", "b")
	warning.Warning, otherStep.Next = true, "call"
	const rest = ": is down\n  next: wait"

	for name, c := range map[string]struct {
		list List
		want string
	}{
		"one object": {
			List{met(1, "x", "a"), met(2, "x", "b")}, "error: f:1: x: is down\n  | affects 2 components: a, b\n  next: wait",
		},
		"one line of the file": {
			List{met(1, "x", "a"), met(1, "x", "b")}, "error: f:1: x: is down\n  | affects 2 components: a, b\n  next: wait",
		},
		"several objects": {
			List{met(1, "x", "a"), met(2, "y", "b"), met(3, "y", "c")},
			"error: f:1: x: is down\n  | affects 3 components: a, b, c\n  | also f:2: y\n  next: wait",
		},
		"one component":     {List{met(1, "x", "a"), met(2, "y", "a")}, "error: f:1: x" + rest + "\nerror: f:2: y" + rest},
		"no component":      {List{met(1, "x"), met(2, "x")}, "error: f:1: x" + rest + "\nerror: f:2: x" + rest},
		"a warning":         {List{met(1, "x", "a"), warning}, "error: f:1: x" + rest + "\nwarning: f:2: x" + rest},
		"another next step": {List{met(1, "x", "a"), otherStep}, "error: f:1: x" + rest + "\nerror: f:2: x: is down\n  next: call"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, c.list.Unique().Report())
			assert.Equal(t, c.want, c.list.Unique().Grouped().Report(), "grouping twice changes nothing")
		})
	}
}
