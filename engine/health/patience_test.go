package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
)

var began = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestACrashIsNotFinalWhileAnotherPodWaitsForItsNode(t *testing.T) {
	app := func(restarts int) Status { return Check(snapshotOf(t, starting(crashing(restarts, "Error"))...), web) }
	database := func(objects ...string) Status {
		status := Check(snapshotOf(t, objects...), web)
		status.Ref.Name = "database"
		return status
	}
	p := newPatience(began, nil)
	isFinal := func(statuses ...Status) bool {
		final, _ := p.weigh(statuses, began)
		return final != nil
	}

	assert.False(t, isFinal(app(3), database(starting(unscheduled)...)))
	assert.False(t, isFinal(app(3), database(deployment("", 1, 1))), "the kubelet has not tried again since")
	assert.True(t, isFinal(app(4), database(deployment("", 1, 1))))
	assert.True(t, isFinal(app(5), database(starting(unscheduled, event("p", noNodeComing, "", ""))...)))
}

func TestAMissingSecretIsFinalAfterItsGraceUnlessItIsPromised(t *testing.T) {
	needy := snapshotOf(t, starting(podWith("Pending", ""), event("p", "FailedMount", `secret "tls" not found`, ""))...)
	statuses := []Status{Check(needy, web)}

	for _, promised := range []bool{false, true} {
		p := newPatience(began, func(object.Ref) bool { return promised })
		final, _ := p.weigh(statuses, began)
		assert.Nil(t, final)
		final, _ = p.weigh(statuses, began.Add(missingGrace))
		assert.Equal(t, promised, final == nil)
	}
}

func TestMoreTimeIsAdvisedOnlyWhileSomethingMoves(t *testing.T) {
	const timeout = 10 * time.Minute
	onlySlow := func(secondPodAfter time.Duration, last Status) bool {
		p := newPatience(began, nil)
		p.weigh([]Status{partlyReady(1, 5)}, began)
		p.weigh([]Status{partlyReady(2, 5)}, began.Add(secondPodAfter))
		return p.isOnlySlow([]Status{last}, began.Add(timeout))
	}
	assert.True(t, onlySlow(8*time.Minute, partlyReady(2, 5)))
	assert.False(t, onlySlow(time.Minute, partlyReady(2, 5)))
	assert.True(t, onlySlow(time.Minute, Status{Pulling: true}))
}
