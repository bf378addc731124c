// Package runlog passes a run's events on one at a time, and keeps them in a file.
package runlog

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"meshup/engine/event"
)

const (
	keptFiles = 50
	// maxPodLogBytes keeps a chatty pod from filling the disk. meshup's own lines are always written.
	maxPodLogBytes = 16 << 20
)

// Log is one run's. A run goes ahead without a file if none can be made.
type Log struct {
	mu      sync.Mutex
	next    event.Sink
	file    *os.File
	out     *bufio.Writer
	podLogs int
}

// Open starts a file in dir or, for "", in the user's cache. Only the newest files are kept.
func Open(dir, heading string, next event.Sink) *Log {
	log := &Log{next: next}
	if cache, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(cache, "meshup", "logs")
	}
	if os.MkdirAll(dir, 0o700) != nil {
		return log
	}

	old, _ := filepath.Glob(filepath.Join(dir, "run-*.log"))
	for _, name := range old[:max(0, len(old)-keptFiles+1)] {
		_ = os.Remove(name)
	}
	if file, err := os.CreateTemp(dir, "run-"+time.Now().Format("20060102-150405")+"-*.log"); err == nil {
		log.file, log.out = file, bufio.NewWriter(file)
		_, _ = fmt.Fprintln(log.out, heading)
	}
	return log
}

// Emit may be called from any goroutine. After Close it drops the event.
func (l *Log) Emit(e event.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil {
		return
	}
	l.next(e)

	fromPod := e.Type == event.Log
	if fromPod {
		l.podLogs += len(e.Message)
	}
	if l.file == nil || fromPod && l.podLogs >= maxPodLogBytes {
		return
	}
	_, _ = fmt.Fprintf(l.out, "%s %s\n", e.Time.Format("15:04:05.000"), e)
	if !fromPod {
		_ = l.out.Flush() // so that the log of a killed run says how far it got
	}
}

// Close ends the file with a summary, and returns its path, or "" if there is none.
func (l *Log) Close(summary string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.next = nil
	if l.file == nil {
		return ""
	}
	_, _ = l.out.WriteString(summary)
	if errors.Join(l.out.Flush(), l.file.Close()) != nil {
		return ""
	}
	return l.file.Name()
}

// Discard closes the log of a run that never began, and deletes its file.
func (l *Log) Discard() {
	if path := l.Close(""); path != "" {
		_ = os.Remove(path)
	}
}
