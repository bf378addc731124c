package restart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
)

func TestBatchesPutWhatIsUnderWayFirstAndGatewaysLast(t *testing.T) {
	named := func(name string) object.Ref { return object.Ref{Kind: "Deployment", Namespace: "shop", Name: name} }
	workloads := []Workload{
		{Ref: named("a-gateway"), Gateway: true}, {Ref: named("e")}, {Ref: named("d")}, {Ref: named("c")}, {Ref: named("b")},
		{Ref: named("paused"), Skip: "it is paused"}, {Ref: named("z-rolling"), Underway: true},
	}
	for size, want := range map[int]string{
		0:  "z-rolling | b c d | e | a-gateway",
		2:  "z-rolling | b c | d e | a-gateway",
		99: "z-rolling | b c d e | a-gateway",
	} {
		var batches []string
		for _, batch := range (Pace{BatchSize: size}).Batches(workloads) {
			var names []string
			for _, w := range batch {
				names = append(names, w.Name)
			}
			batches = append(batches, strings.Join(names, " "))
		}
		assert.Equal(t, want, strings.Join(batches, " | "), size)
	}
}
