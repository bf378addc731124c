package traffic

import (
	"fmt"
	"slices"
)

// Outcome is what the gate makes of a workload.
type Outcome string

// The outcomes. Judging is not final.
const (
	Passed    Outcome = "passed"
	NotJudged Outcome = "not judged"
	Judging   Outcome = "judging"
	Failed    Outcome = "failed"
)

func (o Outcome) outweighs(other Outcome) bool {
	order := []Outcome{Passed, NotJudged, Judging, Failed}
	return slices.Index(order, o) > slices.Index(order, other)
}

// Verdict is an outcome with its grounds.
type Verdict struct {
	Outcome Outcome `json:"verdict"`
	// Reason says why a workload failed, or was not judged.
	Reason  string    `json:"reason,omitempty"`
	Figures []Figures `json:"figures,omitempty"`
}

// Figures is one side, before the restart and after.
type Figures struct {
	Side   Side    `json:"side"`
	Before Measure `json:"before"`
	After  Measure `json:"after"`
}

// Measure is one side's traffic over a stretch of time, in the pods that were read.
type Measure struct {
	Count        int64   `json:"count"`
	PerSecond    float64 `json:"perSecond"`
	ErrorPercent float64 `json:"errorPercent"`
	// Percentile90 is the bucket within which nine requests in ten ended, or 0.
	Percentile90 float64 `json:"p90Milliseconds,omitempty"`
}

func (m Measure) String() string {
	described := fmt.Sprintf("%.0f/s, %.1f%% errors", m.PerSecond, m.ErrorPercent)
	if m.Percentile90 > 0 {
		described += fmt.Sprintf(", p90 %g ms", m.Percentile90)
	}
	return described
}

func (f Figures) String() string { return fmt.Sprintf("%s: %s → %s", f.Side, f.Before, f.After) }

// Lines has the figures of each side.
func (v Verdict) Lines() (lines []string) {
	for _, figures := range v.Figures {
		lines = append(lines, figures.String())
	}
	return lines
}

// String is the verdict in a line: its reason if it has one, else the figures of the first side.
func (v Verdict) String() string {
	switch {
	case v.Reason != "":
		return string(v.Outcome) + ": " + v.Reason
	case len(v.Figures) > 0:
		return fmt.Sprintf("%s: %s → %s", v.Outcome, v.Figures[0].Before, v.Figures[0].After)
	}
	return string(v.Outcome)
}
