package ops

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
	keptJournals = 50
	// maxPodLogBytes keeps a chatty pod from filling the disk. meshup's own lines are always written.
	maxPodLogBytes = 16 << 20
)

// journal passes a run's events on one at a time, and writes them to its log file.
// A run goes ahead without a file if none can be made.
type journal struct {
	mu      sync.Mutex
	next    event.Sink
	file    *os.File
	out     *bufio.Writer
	podLogs int
}

func openJournal(dir string, c *Change, next event.Sink) *journal {
	j := &journal{next: next}
	if cache, err := os.UserCacheDir(); dir == "" && err == nil {
		dir = filepath.Join(cache, "meshup", "logs")
	}
	if os.MkdirAll(dir, 0o700) != nil {
		return j
	}
	old, _ := filepath.Glob(filepath.Join(dir, "run-*.log"))
	for _, name := range old[:max(0, len(old)-keptJournals+1)] {
		_ = os.Remove(name)
	}
	if file, err := os.CreateTemp(dir, "run-"+time.Now().Format("20060102-150405")+"-*.log"); err == nil {
		j.file, j.out = file, bufio.NewWriter(file)
		_, _ = fmt.Fprintf(j.out, "meshup %s on %s\n%s\n", c.Intent.Command, c.Cluster.Context, c.Summary())
	}
	return j
}

func (j *journal) emit(e event.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.next == nil {
		return
	}
	j.next(e)
	if e.Type == event.Log {
		j.podLogs += len(e.Message)
	}
	if j.file != nil && (e.Type != event.Log || j.podLogs < maxPodLogBytes) {
		_, _ = fmt.Fprintf(j.out, "%s %s\n", e.Time.Format("15:04:05.000"), e)
		if e.Type != event.Log {
			_ = j.out.Flush() // so that the log of a killed run says how far it got
		}
	}
}

// close returns the file's path, or "".
func (j *journal) close(result *Result) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.next = nil; j.file == nil {
		return ""
	}
	_, _ = j.out.WriteString(result.Summary())
	if errors.Join(j.out.Flush(), j.file.Close()) != nil {
		return ""
	}
	return j.file.Name()
}

func (j *journal) discard() {
	if path := j.close(&Result{}); path != "" {
		_ = os.Remove(path)
	}
}
