package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/logpane"
)

// dwell keeps a cursor that is only passing from sending requests.
const dwell = 100 * time.Millisecond

// Subject is what a tail reads.
type Subject struct {
	From      *monitor.Monitor
	Refs      []object.Ref
	Container string
	// Previous reads the container's previous run.
	Previous bool
}

// Equal reports whether both read the same.
func (s Subject) Equal(other Subject) bool {
	return s.From == other.From && s.Container == other.Container && s.Previous == other.Previous && slices.Equal(s.Refs, other.Refs)
}

// Tail reads the logs and events of one subject at a time. It is ready when zero.
type Tail struct{ current *reading }

// reading only stores, so a flood draws no extra frame.
type reading struct {
	Subject
	began        time.Time
	stop         context.CancelFunc
	logs, events logpane.Buffer
}

// Keep reads a subject, unless it is being read already.
func (t *Tail) Keep(ctx context.Context, of Subject) {
	if t.current != nil && t.current.Equal(of) {
		return
	}
	t.Stop()
	r := &reading{Subject: of, began: time.Now()}
	ctx, r.stop = context.WithCancel(ctx)
	t.current = r
	time.AfterFunc(dwell, func() {
		if ctx.Err() == nil && of.From != nil {
			r.read(ctx)
		}
	})
}

// Stop ends the reading.
func (t *Tail) Stop() {
	if t.current != nil {
		t.current.stop()
		t.current = nil
	}
}

// Reading reports whether lines may come.
func (t *Tail) Reading() bool { return t.current != nil }

// ShowIn turns a pane to the logs, or to the events.
func (t *Tail) ShowIn(pane *logpane.Pane, events bool) {
	if t.current == nil {
		return
	}
	buffer, empty := &t.current.logs, "No pod here has logged anything."
	if events {
		buffer, empty = &t.current.events, "No recent Kubernetes events."
	}
	if time.Since(t.current.began) < time.Second {
		empty = "Reading…"
	}
	pane.Empty, pane.Ended = empty, t.current.Previous
	pane.Show(buffer)
}

func (r *reading) read(ctx context.Context) {
	if !r.Previous {
		r.From.Follow(ctx, r.Refs, r.Container, r.store)
	} else if err := r.From.PreviousLog(ctx, r.Refs[0], r.Container, r.store); err != nil {
		r.logs.Add(logpane.Line{Text: problem.From(err)[0].Headline(), Warning: true})
	}
}

func (r *reading) store(e event.Event) {
	line := logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning}
	if e.Type == event.Kubernetes {
		line.Text = fmt.Sprintf("%s %s", e.Time.Local().Format(time.TimeOnly), e.Message)
		r.events.Add(line)
		return
	}
	if r.Container != "" {
		line.Source = ""
	}
	r.logs.Add(line)
}
