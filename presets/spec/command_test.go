package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"meshup/engine/problem"
	"meshup/engine/source"
)

func TestTheWayBackWaivesEveryCheckButAChartsDigest(t *testing.T) {
	problems := problem.List{{Check: "other"}, {Check: source.CheckDigest}}
	assert.Equal(t, []problem.Check{source.CheckDigest}, Flags{}.Overrule(problems, true).Checks())
	assert.Empty(t, Flags{Accept: []problem.Check{source.CheckDigest}}.Overrule(problems, true).Checks())
}

func TestAStepIsTakenUpWithTheFlagsThatItsCommandTakes(t *testing.T) {
	all := Flags{
		AllowDowngrade: true, AllowDowntime: true, RollbackOnFailure: true, Retire: true, Accept: []problem.Check{"other"},
		BatchSize: 5, Soak: new(90 * time.Second), Gate: ByReadiness, LeaveOut: []string{"shop/sts/db", "shop/deploy/cart"},
	}
	const ofRestarts = " --allow-downtime --gate readiness --batch-size 5 --soak 1m30s --leave-out shop/sts/db,shop/deploy/cart"
	for command, want := range map[Command]string{
		Upgrade:      " --allow-downgrade --retire" + ofRestarts,
		CanaryStart:  " --allow-downgrade",
		CanaryShift:  " --rollback-on-failure" + ofRestarts,
		RotateAnchor: ofRestarts,
		RotateIssuer: "",
	} {
		recorded := all.Recorded(command)
		assert.Equal(t, "step"+want, recorded.After("step"), command)
		assert.Equal(t, recorded, FlagsOf(recorded).Recorded(command), command)
		assert.Zero(t, Flags{Gate: ByTraffic}.Recorded(command), command)
	}
}
