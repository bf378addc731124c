package restart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
)

func named(name string) object.Ref {
	return object.Ref{Kind: "Deployment", Namespace: "shop", Name: name}
}

func order(pace Pace, workloads []Workload) string {
	var batches []string
	for _, batch := range pace.Batches(workloads) {
		var names []string
		for _, w := range batch {
			names = append(names, w.Name)
		}
		batches = append(batches, strings.Join(names, " "))
	}
	return strings.Join(batches, " | ")
}

func TestBatchesPutWhatIsRollingFirstAndEachGatewayLast(t *testing.T) {
	workloads := []Workload{
		{Ref: named("a-in"), Traits: Traits{Gateway: true}}, {Ref: named("a-out"), Traits: Traits{Gateway: true}},
		{Ref: named("e")}, {Ref: named("d")}, {Ref: named("c")}, {Ref: named("b")}, {Ref: named("paused"), Skip: "it is paused"},
		{Ref: named("z-rolling"), Underway: true}, {Ref: named("y-waypoint"), Traits: Traits{Gateway: true, RollsItself: true}},
		{Ref: named("x-identity"), Traits: Traits{ControlPlane: true}},
	}
	for size, want := range map[int]string{
		0:  "y-waypoint z-rolling | x-identity | b c d | e | a-in | a-out",
		2:  "y-waypoint z-rolling | x-identity | b c | d e | a-in | a-out",
		99: "y-waypoint z-rolling | x-identity | b c d e | a-in | a-out",
	} {
		assert.Equal(t, want, order(Pace{BatchSize: size}, workloads), size)
	}
}

func TestWorkloadsUnderOneBudgetNeverShareABatch(t *testing.T) {
	shared := []string{"storage"}
	assert.Equal(t, "a c | b", order(Pace{}, []Workload{{Ref: named("a"), Budgets: shared}, {Ref: named("b"), Budgets: shared}, {Ref: named("c")}}))
}
