package change

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/restart"
)

func TestAWorkloadStaysAnExceptionUntilALaterPhaseRestartsIt(t *testing.T) {
	t.Parallel()
	cart := restart.Workload{Ref: object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "cart"}}
	spared := cart
	spared.Skip = "its disruption budget has no room"

	for later, counts := range map[event.State]string{
		event.Done:    ": 1 changed",
		event.Blocked: ": 1 blocked, 1 left alone",
	} {
		result := &Result{}
		result.addRestart(restart.Result{Workload: spared})
		result.addRestart(restart.Result{Workload: cart, Outcome: event.Outcome{Name: cart.Row(), State: later}})
		assert.Regexp(t, counts+"$", result.Headline())
	}
}

func TestOnlyAWorkloadThatAnEarlierRunRolledIsJudgedAgain(t *testing.T) {
	t.Parallel()
	rolled := restart.Workload{Ref: object.Ref{Kind: "Deployment", Namespace: "shop", Name: "waypoint"}, AwaitsVerdict: true}
	for _, rolledBeforeThePlan := range []bool{true, false} {
		phase := &Phase{Batches: [][]restart.Workload{{{Ref: rolled.Ref, AwaitsVerdict: rolledBeforeThePlan}}}}
		assert.Equal(t, rolledBeforeThePlan, phase.asPlanned([]restart.Workload{rolled})[0].AwaitsVerdict)
	}
}

func TestNoOutcomesAreAnEmptyListInJSON(t *testing.T) {
	t.Parallel()
	encoded, err := json.Marshal(Result{})
	require.NoError(t, err)
	assert.Contains(t, string(encoded), `"outcomes":[]`)
}
