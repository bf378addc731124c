package rollout

import (
	"sync"
	"time"

	"meshup/engine/event"
	"meshup/tui/logpane"
)

// row is a component or a workload, as last heard of.
type row struct {
	event.Event
	began, ended time.Time
	logs, events *logpane.Buffer
}

func (r row) elapsed(now time.Time) time.Duration {
	if !r.ended.IsZero() {
		now = r.ended
	}
	return now.Sub(r.began)
}

// feed is the run's sink. It only stores, so the run never waits for the screen, and a flood draws no extra frame.
type feed struct {
	mu     sync.Mutex
	rows   []row
	index  map[string]int
	notice string
}

func (f *feed) emit(e event.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch e.Type {
	case event.Notice:
		f.notice = e.Message
	case event.Log:
		f.row(e.Component).logs.Add(logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning})
	case event.Kubernetes:
		f.row(e.Component).events.Add(logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning})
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

func (f *feed) row(name string) *row {
	at, known := f.index[name]
	if !known {
		if f.index == nil {
			f.index = map[string]int{}
		}
		at, f.index[name] = len(f.rows), len(f.rows)
		f.rows = append(f.rows, row{Event: event.Event{Component: name, State: event.Waiting}, logs: &logpane.Buffer{}, events: &logpane.Buffer{}})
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
