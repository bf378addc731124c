package traffic

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachWayInWhichARestartCanGo(t *testing.T) {
	busy := load{perSecond: 200, errors: 0.02}
	always := func(l load) func(int) load { return func(int) load { return l } }
	atFirst := func(seconds int, l load) func(int) load {
		return func(second int) load {
			if second < seconds {
				return l
			}
			return busy
		}
	}
	for name, c := range map[string]struct {
		before load
		after  func(int) load
		want   string
		within time.Duration
	}{
		"as many errors as before": {busy, always(busy), "passed", 10 * time.Second},
		"every request fails":      {busy, always(load{perSecond: 200, errors: 1}), "failed: errors among requests received rose from", 3 * time.Second},
		"the same, at a trickle":   {load{perSecond: 2}, always(load{perSecond: 2, errors: 1}), "failed: errors", 10 * time.Second},
		"one blip":                 {busy, atFirst(1, load{perSecond: 200, errors: 0.1}), "passed", 30 * time.Second},
		"it is slower": {
			busy,
			always(load{perSecond: 200, slow: 0.6}),
			"failed: nine in ten requests received took up to 10 ms, and now up to 250 ms",
			30 * time.Second,
		},
		"it is only warming up": {busy, atFirst(12, load{perSecond: 200, slow: 1}), "passed", 30 * time.Second},
		"its traffic stops":     {busy, always(load{}), "requests received a second, and now has none", 30 * time.Second},
		"it never had any":      {load{}, always(load{}), "not judged: it has too little traffic", 0},
		"it has too little":     {load{perSecond: 0.1}, always(busy), "not judged: it has too little traffic", 0},
	} {
		random := rand.New(rand.NewPCG(4, 4))
		verdict, took := trialOf(random, baselineOf(random, c.before, time.Hour, Received), c.after, Received)
		assert.Contains(t, verdict.String(), c.want, name)
		assert.LessOrEqual(t, took, c.within, name)
	}
}

func received(total, failed float64) Sample {
	return Sample{Reading: Reading{Received: {Total: total, Failed: failed}}, Age: time.Minute}
}

func TestResetsAndPodsThatComeAndGoAreNotErrors(t *testing.T) {
	trial := NewTrial(defaults, Baseline{Sides: map[Side]Before{Received: {PerSecond: 200, Errors: share{0, 2000}, Steady: true}}})
	for second, poll := range []Poll{
		{"a": received(100, 0), "b": received(100, 0)},
		{"a": received(200, 0), "b": received(200, 0)},
		{"a": received(5, 0), "b": received(300, 0)}, // a's proxy began again
		{"a": received(105, 0)},                      // b could not be read
		{"b": received(500, 0), "c": received(50, 0)},
		{"b": received(600, 0), "c": received(150, 0)},
	} {
		trial.Add(time.Duration(second)*time.Second, poll)
	}
	verdict := trial.Verdict()
	assert.Equal(t, Passed, verdict.Outcome)
	assert.Equal(t, int64(200+100+600+150), verdict.Figures[0].After.Count)
}

func TestAnIncidentThatBeganBeforeTheRestartIsNotItsFault(t *testing.T) {
	builder := NewBaselineBuilder(defaults)
	for second := range 4 {
		builder.Add(time.Duration(second)*time.Second, Poll{"a": received(1e6+100*float64(second), 20*float64(second))})
	}
	assert.InDelta(t, 0.2, builder.Baseline(false).Sides[Received].Errors.value(), 0.001)
}

// page writes the same lines again and again, without holding them.
type page struct {
	lines  string
	copies int
	rest   string
	// heap is the most that was in use while it was being read.
	heap uint64
}

func (p *page) Read(into []byte) (int, error) {
	if p.rest == "" && p.copies == 0 {
		return 0, io.EOF
	}
	if p.rest == "" {
		p.rest, p.copies = p.lines, p.copies-1
		if p.copies%10_000 == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			p.heap = max(p.heap, stats.HeapAlloc)
		}
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

func TestAHugePageIsReadInLittleMemory(t *testing.T) {
	format := Format{"requests_total": func(s Series, into Reading) { into.Count(Received, s.Value, s.If(s.Labels["code"] == "503")) }}
	lines := fmt.Sprintf("# TYPE requests_total counter\nrequests_total{code=\"503\",peer=%q} 2\nrequests_total_other 7\n", strings.Repeat("x", 350))
	huge := &page{lines: lines, copies: 50_000}

	reading, err := format.Read(huge)
	require.NoError(t, err)
	assert.Equal(t, Tally{Total: 100_000, Failed: 100_000}, reading[Received])
	assert.Greater(t, len(lines)*50_000, 20<<20)
	assert.Less(t, huge.heap, uint64(8<<20))

	_, err = format.Read(strings.NewReader("requests_total{code=503} 1\n"))
	assert.ErrorContains(t, err, "not in Prometheus's format")
}

func TestTrafficThatStopsFailsOnlyOnAWorkloadsMainSide(t *testing.T) {
	steady := Before{PerSecond: 200, Errors: share{0, 2000}, Steady: true}
	for name, c := range map[string]struct {
		had, has []Side
		want     Outcome
	}{
		"a server":                       {had: []Side{Received, Sent}, has: []Side{Sent}, want: Failed},
		"a gateway":                      {had: []Side{Sent, Accepted}, has: []Side{Accepted}, want: Failed},
		"ztunnel, or a TCP server":       {had: []Side{Accepted, Opened}, want: Failed},
		"a TCP client":                   {had: []Side{Opened}, want: Failed},
		"a server that stops calling":    {had: []Side{Received, Sent}, has: []Side{Received}, want: NotJudged},
		"one that keeps its connections": {had: []Side{Received, Accepted}, has: []Side{Received}, want: Passed},
	} {
		baseline := Baseline{Sides: map[Side]Before{}}
		for _, side := range c.had {
			baseline.Sides[side] = steady
		}
		verdict, _ := trialOf(rand.New(rand.NewPCG(9, 9)), baseline, func(int) load { return load{perSecond: 200} }, c.has...)
		assert.Equal(t, c.want, verdict.Outcome, name)
	}
}
