// Package change is the driver: the one way in which meshup changes a cluster.
//
//	intent ─▶ procedure ─▶ plan every phase ─▶ confirm ─▶ lock ─▶ for each phase: record, apply, restart, observe
//	                                                                └─ on failure, the way back
//
// plan.go tells the first half of that story, and run.go the second.
package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/source"
	"meshup/engine/text"
)

// Driver plans changes and carries them out.
type Driver struct {
	Source *source.Source
	// Timeout bounds each component and each restarted workload. Zero takes the default.
	Timeout     time.Duration
	LeaseLength time.Duration
	// LogDir holds the runs' logs. "" is the user's cache.
	LogDir string
}

// Change is all that an intent would do, ready to be shown and then carried out.
type Change struct {
	Intent Intent
	// Title is "" for a plain apply.
	Title   string
	Cluster Cluster
	// Phases run in order, under one confirmation.
	Phases []*Phase
	// Plan shows each component once, as the first phase to write it does. It has every phase's
	// problems and warnings, and nothing can be applied while a problem blocks.
	Plan *plan.Plan
	// Checks are those that were made of it. What they found is among the plan's problems.
	Checks []Check

	job job
	// asked differs from Intent when the change only finishes the way back from what was asked for.
	asked   Intent
	watches *watches
}

// Err returns the problems that block the change.
func (c *Change) Err() error { return c.Plan.AllProblems().Err() }

// Writes reports whether the change does anything to the components or the workloads.
func (c *Change) Writes() bool { return len(c.Phases) > 1 || c.Phases[0].writes() }

// Restarts returns the batches of every phase, in order.
func (c *Change) Restarts() (batches [][]restart.Workload) {
	for _, phase := range c.Phases {
		batches = append(batches, phase.Batches...)
	}
	return batches
}

// CountWorkloads tells those in the batches that get new pods from those that an earlier run has restarted already.
func (c *Change) CountWorkloads() (restarted, judgedAgain int) {
	for _, w := range slices.Concat(c.Restarts()...) {
		if w.AwaitsVerdict {
			judgedAgain++
		} else {
			restarted++
		}
	}
	return restarted, judgedAgain
}

// Exceptions are the workloads that the change does not bring to the current proxy.
func (c *Change) Exceptions() (all Exceptions) {
	for _, phase := range c.Phases {
		all.add(phase.Exceptions)
	}
	return all
}

// Later returns the titles of the phases that follow the first.
func (c *Change) Later() (titles []string) {
	for _, phase := range c.Phases[1:] {
		titles = append(titles, phase.Title)
	}
	return titles
}

// Choices lists the flags that would change what is refused or left alone.
func (c *Change) Choices() []Choice {
	return c.Intent.Choices(c.Plan.AllProblems(), c.Exceptions().LeftAlone)
}

// Summary is the line that starts with "Plan:".
func (c *Change) Summary() string {
	var counts []string
	restarted, judgedAgain := c.CountWorkloads()
	if restarted > 0 {
		counts = append(counts, text.Count(restarted, "workload")+" to restart")
	}
	if judgedAgain > 0 {
		counts = append(counts, fmt.Sprintf("%d to judge again", judgedAgain))
	}
	return c.Plan.Summary(append(counts, c.Exceptions().counts()...)...)
}

// Observer hears of a plan as it is made, from other goroutines. Any field may be nil.
type Observer struct {
	Connected func(Cluster)
	// Listed names the first phase's components, before any is planned.
	Listed  func(names []string)
	Planned func(*plan.Step)
	// RunsAtOnce says that the change is likely to be run as soon as it is planned, and under the same context.
	RunsAtOnce bool
}

// Clean strips what a cluster or a repository may have put in an error's text.
func Clean(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return problem.From(err).Map(text.Clean)
}
