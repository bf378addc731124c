package rollout

import (
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/tui/widget/logpane"
)

// row is a component or a workload, as last heard of.
type row struct {
	event.Event
	began, ended time.Time
	*output
}

// output is what a row's pods and objects have said.
type output struct{ logs, events logpane.Buffer }

func (r row) elapsed(now time.Time) time.Duration {
	if !r.ended.IsZero() {
		now = r.ended
	}
	return now.Sub(r.began)
}

// feed is the run's sink. It only stores, so the run never waits for the screen, and a flood draws no extra frame.
type feed struct {
	mu    sync.Mutex
	rows  []row
	index map[string]int
	// outputs are not all shown: a component that a step only waits for may log, but reports no progress.
	outputs map[string]*output
	notice  string
}

func newFeed() *feed { return &feed{index: map[string]int{}, outputs: map[string]*output{}} }

func (f *feed) emit(e event.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch e.Type {
	case event.Notice:
		f.notice = e.Message
	case event.Log:
		f.output(e.Component).logs.Add(logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning})
	case event.Kubernetes:
		f.output(e.Component).events.Add(logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning})
	case event.Progress:
		f.row(e.Component).advance(e)
	}
}

func (r *row) advance(e event.Event) {
	if r.State.Finished() && !e.State.Finished() { // a later phase has come back to it
		r.began, r.ended = time.Time{}, time.Time{}
	}
	if e.State == event.Running && r.began.IsZero() {
		r.began = e.Time
	}
	if e.State.Finished() {
		r.ended = e.Time
	}
	r.Event = e
}

func (f *feed) output(name string) *output {
	if f.outputs[name] == nil {
		f.outputs[name] = &output{}
	}
	return f.outputs[name]
}

func (f *feed) row(name string) *row {
	at, known := f.index[name]
	if !known {
		at, f.index[name] = len(f.rows), len(f.rows)
		f.rows = append(f.rows, row{Event: event.Event{Component: name, State: event.Waiting}, output: f.output(name)})
	}
	return &f.rows[at]
}

// snapshot overwrites into with the rows, and hands over the notice that has come since the last call, if any.
func (f *feed) snapshot(into []row) (rows []row, notice string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	notice, f.notice = f.notice, ""
	return append(into[:0], f.rows...), notice
}
