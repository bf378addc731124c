// Package logpane keeps the latest lines of a log and shows them. Its cost does not depend on how fast they come.
package logpane

import (
	"strings"
	"sync"
)

// A buffer keeps this many lines, and this much of each.
const (
	MaxLines     = 2000
	MaxLineBytes = 2048
)

// Line is a line of a log, or a Kubernetes event. Its text need not be clean.
type Line struct {
	Source, Text string
	Warning      bool
}

// Buffer is a ring of lines. It is safe for concurrent use, and ready when zero.
type Buffer struct {
	mu    sync.Mutex
	lines []Line
	total int
}

// Add appends a line, in place of the oldest once the buffer is full.
func (b *Buffer) Add(line Line) {
	if len(line.Text) > MaxLineBytes {
		line.Text = strings.ToValidUTF8(line.Text[:MaxLineBytes], "") + "…" // a copy, which lets the long one go
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.lines) < MaxLines {
		b.lines = append(b.lines, line)
	} else {
		b.lines[b.total%MaxLines] = line
	}
	b.total++
}

// Total counts the lines ever added.
func (b *Buffer) Total() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

// copyTo overwrites into with the lines, oldest first.
func (b *Buffer) copyTo(into []Line) []Line {
	b.mu.Lock()
	defer b.mu.Unlock()
	oldest := b.total % max(len(b.lines), 1)
	return append(append(into[:0], b.lines[oldest:]...), b.lines[:oldest]...)
}
