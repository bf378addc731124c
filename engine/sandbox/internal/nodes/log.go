package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// maxLogLines bounds a log; past it the oldest lines go, as on rotation, leaving half as many.
const maxLogLines = 200_000

type logLine struct {
	at   time.Time
	text string // without its newline
}

// Log is the output of one run of a container.
type Log struct {
	mu      sync.Mutex
	lines   []logLine
	dropped int
	closed  bool
	changed chan struct{} // made by a waiting reader, closed at the next change
}

func newLog(spec *corev1.Container) *Log {
	l := &Log{}
	l.Append(fmt.Sprintf("info\tstarting %s from %s (simulated: no container runs)", spec.Name, spec.Image))
	l.Append("info\tconfiguration loaded")
	for _, port := range spec.Ports {
		l.Append(fmt.Sprintf("info\tlistening on :%d (%s)", port.ContainerPort, cmp.Or(port.Name, string(port.Protocol))))
	}
	return l
}

// Append adds any bytes, and ends the last line if text does not.
func (l *Log) Append(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for line := range strings.Lines(text) {
		l.lines = append(l.lines, logLine{at: now, text: strings.TrimSuffix(line, "\n")})
	}
	if len(l.lines) > maxLogLines {
		drop := len(l.lines) - maxLogLines/2
		l.lines, l.dropped = slices.Clone(l.lines[drop:]), l.dropped+drop
	}
	l.wake()
}

// Flood appends numbered lines at the given rate, until ctx ends or the container does.
func (l *Log) Flood(ctx context.Context, linesPerSecond int) {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for start, written := time.Now(), 0; !l.isClosed(); {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var batch []byte
		for due := int(time.Since(start).Seconds() * float64(linesPerSecond)); written < due; written++ {
			batch = fmt.Appendf(batch, "info\tflood line %d: GET /healthz 200\n", written+1)
		}
		l.Append(string(batch))
	}
}

func (l *Log) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

func (l *Log) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.wake()
}

func (l *Log) wake() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// read returns the lines from a position on, the position after them, and a channel that
// is closed when there is more. The channel is nil once the log has ended.
func (l *Log) read(from int) (lines []logLine, next int, more <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil && !l.closed {
		l.changed = make(chan struct{})
	}
	return l.lines[max(0, from-l.dropped):], l.dropped + len(l.lines), l.changed
}
