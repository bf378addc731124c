package monitor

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

// dwell keeps a cursor that is only passing from opening streams.
const dwell = 100 * time.Millisecond

// subject is what a tail reads.
type subject struct {
	from      *monitor.Monitor
	refs      []object.Ref
	container string
	// previous reads the container's previous run.
	previous bool
}

func (s subject) equal(other subject) bool {
	return s.from == other.from && s.container == other.container && s.previous == other.previous && slices.Equal(s.refs, other.refs)
}

// tail reads a subject's logs and events into buffers. It only stores, so a flood draws no extra frame.
type tail struct {
	subject
	began        time.Time
	stop         context.CancelFunc
	logs, events logpane.Buffer
}

func startTail(ctx context.Context, of subject) *tail {
	t := &tail{subject: of, began: time.Now()}
	ctx, t.stop = context.WithCancel(ctx)
	time.AfterFunc(dwell, func() {
		if ctx.Err() == nil {
			t.read(ctx)
		}
	})
	return t
}

func (t *tail) read(ctx context.Context) {
	if !t.previous {
		t.from.Follow(ctx, t.refs, t.container, t.store)
	} else if err := t.from.PreviousLog(ctx, t.refs[0], t.container, t.store); err != nil {
		t.logs.Add(logpane.Line{Text: problem.From(err)[0].Headline(), Warning: true})
	}
}

func (t *tail) store(e event.Event) {
	line := logpane.Line{Source: e.Source, Text: e.Message, Warning: e.Warning}
	if e.Type == event.Kubernetes {
		line.Text = fmt.Sprintf("%s %s", e.Time.Local().Format(time.TimeOnly), e.Message)
		t.events.Add(line)
		return
	}
	if t.container != "" {
		line.Source = ""
	}
	t.logs.Add(line)
}

// crashed finds, among a row's containers, the one that has restarted most, or nil.
func crashed(from *monitor.Monitor, r row) (worst *subject) {
	most := -1
	for _, pod := range from.Pods(r.refs...) {
		for _, c := range pod.Containers {
			if c.Crashed && (r.container == "" || r.container == c.Name) && c.Restarts > most {
				worst, most = &subject{from: from, refs: []object.Ref{pod.Ref}, container: c.Name, previous: true}, c.Restarts
			}
		}
	}
	return worst
}
