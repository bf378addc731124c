package change

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

func TestAStepIsTakenUpWithTheFlagsThatItsCommandTakes(t *testing.T) {
	t.Parallel()
	all := spec.Flags{
		AllowDowngrade: true, AllowDowntime: true, RollbackOnFailure: true, Retire: true, Accept: []problem.Check{CheckGateCommand},
		BatchSize: 5, Soak: new(90 * time.Second), Gate: spec.ByReadiness, LeaveOut: []string{"shop/sts/db", "shop/deploy/cart"},
	}
	const ofRestarts = "--allow-downtime --gate readiness --batch-size 5 --soak 1m30s --leave-out shop/sts/db,shop/deploy/cart"
	for command, want := range map[spec.Command]string{
		spec.Upgrade:      "--allow-downgrade --retire " + ofRestarts,
		spec.CanaryStart:  "--allow-downgrade",
		spec.CanaryShift:  "--rollback-on-failure " + ofRestarts,
		spec.RotateAnchor: ofRestarts,
		spec.RotateIssuer: "",
	} {
		assert.Equal(t, want, strings.Join(Intent{Command: command, Flags: all}.options(), " "), command)
		assert.Empty(t, Intent{Command: command, Flags: spec.Flags{Gate: spec.ByTraffic}}.options(), command)
	}
}
