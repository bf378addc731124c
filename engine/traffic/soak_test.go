package traffic

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var tenWindows = 10 * defaults.Window

// soakOf judges a new pod as a soak does: again a window after each verdict, and at the end. Its load may change with its age.
func soakOf(random *rand.Rand, baseline Baseline, soak time.Duration, at func(age time.Duration) load, on ...Side) (last Verdict, verdicts int) {
	pod := &simulatedPod{random: random, counts: Reading{}}
	trial := NewTrial(defaults, baseline)
	for pause := time.Duration(0); ; pause = min(soak-pod.age, defaults.Window) {
		trial.Add(0, pod.serve(at(pod.age), pause, on...))
		for elapsed := time.Second; trial.Verdict().Outcome == Judging; elapsed += time.Second {
			trial.Add(elapsed, pod.serve(at(pod.age), time.Second, on...))
		}

		verdicts++
		if last = trial.Verdict(); last.Outcome == Failed || pod.age >= soak {
			return last, verdicts
		}
		trial = trial.Next()
	}
}

func TestHealthyWorkloadsAreNotFailedInASoak(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 5))
	const tried = workloads / 5
	outcomes, verdicts := map[Outcome]int{}, 0
	for range tried {
		usual := usualLoad(random, between(random, 0.1, 5000))
		baseline := baselineOf(random, usual, podAge(random), Received, Sent)
		last, count := soakOf(random, baseline, tenWindows, func(time.Duration) load { return usual }, Received, Sent)
		outcomes[last.Outcome]++
		verdicts += count
	}
	t.Log(outcomes, "after", verdicts, "verdicts")
	assert.LessOrEqual(t, outcomes[Failed], tried/1000)
	assert.Greater(t, outcomes[Passed], tried*7/10)
}

func TestErrorsLateInASoakAreNotLostAmongEarlierSuccesses(t *testing.T) {
	t.Parallel()
	const soak, tried = 20 * time.Minute, 200
	for _, side := range []Side{Received, Sent} {
		random := rand.New(rand.NewPCG(6, 6))
		failed := 0
		for range tried {
			usual := usualLoad(random, between(random, 10, 5000))
			worseForTheLastMinute := func(age time.Duration) load {
				now := usual
				if age >= soak-time.Minute {
					now.errors += 0.1
				}
				return now
			}
			last, _ := soakOf(random, baselineOf(random, usual, podAge(random), side), soak, worseForTheLastMinute, side)
			if last.Outcome == Failed {
				failed++
			}
		}
		t.Logf("%s: %d of %d caught", side, failed, tried)
		assert.GreaterOrEqual(t, failed, tried*99/100, side)
	}
}

func TestAPodThatAnEarlierRunLeftIsJudgedAsItIsNow(t *testing.T) {
	t.Parallel()
	well, failing := load{perSecond: 200}, load{perSecond: 200, errors: 0.3}
	for name, c := range map[string]struct {
		earlier, now load
		want         Outcome
	}{
		"it has been mended":      {failing, well, Passed},
		"it has begun to fail":    {well, failing, Failed},
		"it fails as it did":      {failing, failing, Failed},
		"it has always been well": {well, well, Passed},
	} {
		random := rand.New(rand.NewPCG(7, 7))
		trial := NewRetrial(defaults, baselineOf(random, well, time.Hour, Received))
		pod := &simulatedPod{random: random, counts: Reading{}}
		trial.Add(0, pod.serve(c.earlier, time.Hour, Received))
		for elapsed := time.Second; trial.Verdict().Outcome == Judging; elapsed += time.Second {
			trial.Add(elapsed, pod.serve(c.now, time.Second, Received))
		}
		assert.Equal(t, c.want, trial.Verdict().Outcome, name)
	}
}
