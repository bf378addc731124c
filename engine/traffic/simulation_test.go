package traffic

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var defaults = DefaultLimits

// load is what a simulated pod is sent, and how it answers.
type load struct {
	perSecond, errors float64
	// slow is the share of requests that take 200 ms. The rest take 10.
	slow float64
}

// simulatedPod counts requests that arrive at random.
type simulatedPod struct {
	random *rand.Rand
	age    time.Duration
	counts Reading
}

func (p *simulatedPod) poisson(mean float64) float64 {
	if mean > 50 {
		return math.Max(0, math.Round(mean+math.Sqrt(mean)*p.random.NormFloat64()))
	}
	arrivals := -1.0
	for spent := 0.0; spent <= mean; spent += p.random.ExpFloat64() {
		arrivals++
	}
	return arrivals
}

func (p *simulatedPod) serve(l load, duration time.Duration, on ...Side) Poll {
	p.age += duration
	for _, side := range on {
		expected := l.perSecond * duration.Seconds()
		failed, slow := p.poisson(expected*l.errors), p.poisson(expected*(1-l.errors)*l.slow)
		quick := failed + p.poisson(expected*(1-l.errors)*(1-l.slow))
		p.counts.Count(side, quick+slow, failed)
		p.counts.Time(side, 10, quick)
		p.counts.Time(side, 25, quick)
		p.counts.Time(side, 250, quick+slow)
		p.counts.Time(side, math.Inf(1), quick+slow)
	}
	copied := Reading{}
	copied.add(p.counts, 1)
	return Poll{"pod": {Reading: copied, Age: p.age}}
}

func baselineOf(random *rand.Rand, before load, age time.Duration, on ...Side) Baseline {
	old := &simulatedPod{random: random, counts: Reading{}}
	builder := NewBaselineBuilder(defaults)
	builder.Add(0, old.serve(before, age, on...))
	for at := time.Second; !builder.Enough(); at += time.Second {
		builder.Add(at, old.serve(before, time.Second, on...))
	}
	return builder.Baseline(false)
}

// trialOf judges a new pod, whose load may change by the second.
func trialOf(random *rand.Rand, baseline Baseline, after func(second int) load, on ...Side) (Verdict, time.Duration) {
	fresh := &simulatedPod{random: random, counts: Reading{}}
	trial := NewTrial(defaults, baseline)
	trial.Add(0, fresh.serve(load{}, 0, on...))
	second := 0
	for ; trial.Verdict().Outcome == Judging; second++ {
		trial.Add(time.Duration(second+1)*time.Second, fresh.serve(after(second), time.Second, on...))
	}
	return trial.Verdict(), time.Duration(second) * time.Second
}

func between(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

// usualLoad has up to 5% errors, and up to 8% slow answers.
func usualLoad(random *rand.Rand, perSecond float64) load {
	return load{perSecond: perSecond, errors: 0.05 * random.Float64(), slow: 0.08 * random.Float64()}
}

// podAge is from a minute to a week.
func podAge(random *rand.Rand) time.Duration {
	return time.Duration(between(random, 60, 7*24*3600)) * time.Second
}

// restarted simulates the restart of a workload whose share of errors then rises.
func restarted(random *rand.Rand, perSecond, rise float64, on ...Side) (Verdict, time.Duration) {
	before := usualLoad(random, perSecond)
	after := before
	after.errors += rise
	return trialOf(random, baselineOf(random, before, podAge(random), on...), func(int) load { return after }, on...)
}

const workloads = 10_000

func TestHealthyWorkloadsAreNotFailed(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	outcomes := map[Outcome]int{}
	for range workloads {
		verdict, _ := restarted(random, between(random, 0.1, 5000), 0, Received, Sent)
		outcomes[verdict.Outcome]++
	}
	t.Log(outcomes)
	assert.LessOrEqual(t, outcomes[Failed], workloads/5000)
	assert.Greater(t, outcomes[Passed], workloads*7/10, "most of those with a request a second are judged")
}

func TestARiseOfTenPointsIsCaught(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2, 2))
	t.Log("from 10 to 5,000 a second", caught(t, random, func() float64 { return between(random, 10, 5000) }))
	t.Log("at just 10 a second", caught(t, random, func() float64 { return 10 }))
}

func caught(t *testing.T, random *rand.Rand, rate func() float64) (failed int) {
	for range workloads {
		if verdict, _ := restarted(random, rate(), 0.1, Received); verdict.Outcome == Failed {
			failed++
		}
	}
	assert.GreaterOrEqual(t, failed, workloads*99/100)
	return failed
}

func TestAVerdictIsQuickAtAHundredRequestsASecond(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 3))
	for _, rise := range []float64{0, 0.1} {
		var simulated []time.Duration
		for range workloads / 5 {
			_, took := restarted(random, 100, rise, Received, Sent)
			simulated = append(simulated, took)
		}
		slices.Sort(simulated)
		t.Logf("with a rise of %g: median %s", rise, simulated[len(simulated)/2])
		assert.Less(t, simulated[len(simulated)/2], 10*time.Second)
	}
}

func TestAQuietWorkloadThatGotSlowerIsNotPassed(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(8, 8))
	const tried = workloads / 10
	outcomes := map[Outcome]int{}
	for range tried {
		before := usualLoad(random, between(random, 2, 5))
		slower := before
		slower.slow = 0.5
		verdict, _ := trialOf(random, baselineOf(random, before, podAge(random), Received), func(int) load { return slower }, Received)
		outcomes[verdict.Outcome]++
	}
	t.Log(outcomes)
	assert.LessOrEqual(t, outcomes[Passed], tried/10)
}
