package logs

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/health"
	"meshup/engine/kube"
	"meshup/engine/text"
)

const (
	// MaxLine is where a line is cut, in bytes.
	MaxLine = 2048
	// readLimit is how much of a line is masked before the cut, so that the cut cannot split a secret.
	readLimit = 16 << 10
)

// Reader reads logs, masked and clean.
type Reader struct {
	Cluster *kube.Cluster
	Masker  *text.Masker
}

// Stream sends a container's last lines to emit and, unless they are those of
// its previous run, goes on until it ends or ctx does.
func (r Reader) Stream(ctx context.Context, c health.Container, tail int64, emit func(line string)) error {
	return r.open(c, tail, emit).read(ctx)
}

// log is one container's log, and how far it has been read.
type log struct {
	Reader
	container health.Container
	tail      int64
	emit      func(string)
	last      time.Time
}

func (r Reader) open(c health.Container, tail int64, emit func(string)) *log {
	return &log{Reader: r, container: c, tail: tail, emit: emit}
}

// read carries on after the last line that an earlier call gave.
func (l *log) read(ctx context.Context) error {
	c := l.container
	options := &corev1.PodLogOptions{Container: c.Name, Previous: c.Previous, Follow: !c.Previous, TailLines: &l.tail, Timestamps: true}
	if !l.last.IsZero() {
		options.SinceTime = &metav1.Time{Time: l.last}
	}
	stream, err := l.Cluster.Typed.CoreV1().Pods(c.Namespace).GetLogs(c.Pod, options).Stream(ctx)
	if err != nil {
		return kube.Explain("read its log", "Pod "+c.Namespace+"/"+c.Pod, err)
	}
	defer func() { _ = stream.Close() }()
	return l.scan(stream)
}

func (l *log) scan(stream io.Reader) error {
	reader, seen := bufio.NewReaderSize(stream, readLimit), l.last
	for skipping := false; ; {
		chunk, more, err := reader.ReadLine()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		// The server counts in whole seconds, so it sends some lines again.
		stamp, content, _ := bytes.Cut(chunk, []byte(" "))
		if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil && !skipping {
			chunk, l.last, skipping = content, at, !at.After(seen)
		}
		if !skipping {
			line := l.Masker.Safe(string(chunk))
			if len(line) > MaxLine || more {
				line = strings.ToValidUTF8(line[:min(len(line), MaxLine)], "") + " …"
			}
			l.emit(line)
		}
		skipping = more
	}
}
