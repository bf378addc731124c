package run

import (
	"slices"
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/engine/traffic"
	"meshup/tui/widget/logpane"
)

// Row is a component or a workload, as last heard of.
type Row struct {
	event.Event
	Began, Ended time.Time
	// Verdict is the gate's last word on it, and Failure the event with which it failed. Both outlast the way back. Either may be nil.
	Verdict *traffic.Verdict
	Failure *event.Event
	*Output
}

// Output is what a row's pods and objects have said.
type Output struct{ Logs, Events logpane.Buffer }

// Elapsed is how long the row has taken so far.
func (r Row) Elapsed() time.Duration {
	if r.Ended.IsZero() {
		return time.Since(r.Began)
	}
	return r.Ended.Sub(r.Began)
}

// Figures returns the side of its traffic whose errors rose most, if any was read.
func (r Row) Figures() (traffic.Figures, bool) {
	if r.Verdict == nil || len(r.Verdict.Figures) == 0 {
		return traffic.Figures{}, false
	}
	rise := func(f traffic.Figures) float64 { return f.After.ErrorPercent - f.Before.ErrorPercent }
	worst := r.Verdict.Figures[0]
	for _, figures := range r.Verdict.Figures {
		if r.Verdict.Outcome == traffic.Failed && rise(figures) > rise(worst) {
			worst = figures
		}
	}
	return worst, true
}

func (r *Row) advance(e event.Event) {
	if r.State.Finished() && !e.State.Finished() { // a later phase has come back to it
		r.Began, r.Ended = time.Time{}, time.Time{}
	}
	if e.State == event.Running && r.Began.IsZero() {
		r.Began = e.Time
	}
	if e.State.Finished() {
		r.Ended = e.Time
	}
	if e.Traffic != nil {
		r.Verdict = e.Traffic
	}
	if e.State == event.Failed {
		r.Failure = &e
	}
	r.Event = e
}

// feed is the run's sink. It only stores, so the run never waits for the screen, and a flood draws no extra frame.
type feed struct {
	mu    sync.Mutex
	rows  []Row
	index map[string]int
	// outputs are not all shown: a component that a step only waits for may log, but reports no progress.
	outputs map[string]*Output
	notice  string
	begun   bool
}

func newFeed() *feed { return &feed{index: map[string]int{}, outputs: map[string]*Output{}} }

func (f *feed) emit(e event.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch e.Type {
	case event.Notice:
		f.notice = e.Message
	case event.Log:
		f.output(e.Component).Logs.Add(logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning})
	case event.Kubernetes:
		f.output(e.Component).Events.Add(logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning})
	case event.Progress:
		if !f.begun {
			f.begun, f.notice = true, "" // it was about the wait to begin
		}
		f.row(e.Component).advance(e)
	}
}

func (f *feed) output(name string) *Output {
	if f.outputs[name] == nil {
		f.outputs[name] = &Output{}
	}
	return f.outputs[name]
}

func (f *feed) row(name string) *Row {
	at, known := f.index[name]
	if !known {
		at, f.index[name] = len(f.rows), len(f.rows)
		f.rows = append(f.rows, Row{Event: event.Event{Component: name, State: event.Waiting}, Output: f.output(name)})
	}
	return &f.rows[at]
}

func (f *feed) snapshot() (rows []Row, notice string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.rows), f.notice
}
