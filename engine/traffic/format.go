package traffic

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Format says what a proxy's series mean. It holds, by a series' name, the function that enters one in a reading.
type Format map[string]func(series Series, into Reading)

// Series is one line of a page of counters.
type Series struct {
	Labels map[string]string
	Value  float64
}

// Bound is the upper bound of a histogram's bucket.
func (s Series) Bound() float64 {
	bound, err := strconv.ParseFloat(s.Labels["le"], 64)
	if err != nil {
		return math.Inf(1)
	}
	return bound
}

// If returns the value if a condition holds, else 0.
func (s Series) If(condition bool) float64 {
	if condition {
		return s.Value
	}
	return 0
}

// IsServerFault reports whether a gRPC status is one that the server, or the way to it, is to blame for.
func IsServerFault(grpcStatus string) bool {
	switch grpcStatus {
	case "2", "4", "7", "13", "14", "15": // unknown, deadline exceeded, permission denied, internal, unavailable, data loss
		return true
	}
	return false
}

const (
	// chunkSize bounds how much of a page is held at once. An Envoy's page can run to tens of megabytes.
	chunkSize   = 256 << 10
	longestLine = 1 << 20
)

// Read sums up a page in Prometheus's text format.
func (f Format) Read(page io.Reader) (Reading, error) {
	reading := Reading{}
	var chunk bytes.Buffer
	lines := bufio.NewScanner(page)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		line := lines.Bytes()
		if end := bytes.IndexAny(line, "{ "); end < 0 || f[string(line[:end])] == nil {
			continue
		}
		chunk.Write(line)
		chunk.WriteByte('\n')
		if chunk.Len() < chunkSize {
			continue
		}
		if err := f.enter(&chunk, reading); err != nil {
			return nil, err
		}
	}

	if err := lines.Err(); err != nil {
		return nil, err
	}
	return reading, f.enter(&chunk, reading)
}

// enter empties a chunk into a reading. A chunk has no TYPE lines, so every series in it is untyped, buckets included.
func (f Format) enter(chunk *bytes.Buffer, into Reading) error {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(chunk)
	if err != nil {
		return fmt.Errorf("the page is not in Prometheus's format: %w", err)
	}
	series := Series{Labels: map[string]string{}}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			clear(series.Labels)
			for _, label := range metric.GetLabel() {
				series.Labels[label.GetName()] = label.GetValue()
			}
			series.Value = metric.GetUntyped().GetValue()
			if !math.IsNaN(series.Value) && !math.IsInf(series.Value, 0) {
				f[name](series, into)
			}
		}
	}
	return nil
}
