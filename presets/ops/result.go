package ops

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
)

// Result is how a run ended. Its text is masked and clean.
type Result struct {
	Command string  `json:"command"`
	Cluster Cluster `json:"cluster"`
	// Outcomes has a row for each component, and each restarted workload.
	Outcomes  []event.Outcome    `json:"outcomes"`
	LeftAlone []restart.Workload `json:"leftAlone,omitempty"`
	// Problems are those of the run as a whole, such as a lost lock.
	Problems    problem.List `json:"problems,omitempty"`
	Interrupted bool         `json:"interrupted,omitempty"`
	// Notes say how to use what was installed.
	Notes []string `json:"notes,omitempty"`
	// Resume is the command, after "meshup", that finishes a step left under way.
	Resume  string        `json:"resume,omitempty"`
	LogFile string        `json:"logFile,omitempty"`
	Took    time.Duration `json:"-"`

	// Undo is the way back from a step that failed. Offer is what a success suggests doing next. Either may be nil.
	Undo  *Intent `json:"-"`
	Offer *Intent `json:"-"`
}

// add keeps one row a name: a later phase may come back to a component.
func (r *Result) add(outcomes ...event.Outcome) {
	for _, outcome := range outcomes {
		if i := slices.IndexFunc(r.Outcomes, func(o event.Outcome) bool { return o.Name == outcome.Name }); i >= 0 {
			r.Outcomes[i] = outcome
		} else {
			r.Outcomes = append(r.Outcomes, outcome)
		}
	}
}

// OK reports whether everything succeeded.
func (r *Result) OK() bool {
	return len(r.Problems) == 0 && !r.Interrupted && succeeded(r.Outcomes)
}

func succeeded(outcomes []event.Outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o event.Outcome) bool { return !o.State.Succeeded() })
}

// Headline is the result in one line.
func (r *Result) Headline() string {
	counts := map[event.State]int{}
	for _, outcome := range r.Outcomes {
		counts[outcome.State]++
	}
	done := "changed"
	if r.Command == commandUninstall {
		done = "removed"
	}
	var parts []string
	for _, state := range []event.State{event.Done, event.Unchanged, event.Failed, event.Blocked, event.Stopped} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], strings.Replace(string(state), string(event.Done), done, 1)))
		}
	}
	if len(parts) == 0 {
		parts = []string{"nothing changed"}
	}
	verdict := "Done"
	if r.Interrupted {
		verdict = "Stopped"
	} else if !r.OK() {
		verdict = "Failed"
	}
	return fmt.Sprintf("%s: %s on %s in %s: %s", verdict, r.Command, r.Cluster.Context, r.Took.Round(100*time.Millisecond), strings.Join(parts, ", "))
}

// Summary is the text that stays in the scrollback: what changed, what failed and why, and what to do next.
func (r *Result) Summary() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("%s", r.Headline())
	width := 0
	for _, outcome := range r.Outcomes {
		width = max(width, len(outcome.Name))
	}
	problems := slices.Clone(r.Problems)
	for _, outcome := range r.Outcomes {
		if problems = append(problems, outcome.Problems...); outcome.State != event.Unchanged {
			line("  %s %-*s  %s", outcome.State.Symbol(), width, outcome.Name, outcome.Message)
		}
	}
	for _, w := range r.LeftAlone {
		line("  left alone: %s, since %s", w.Row(), w.Skip)
	}
	if len(problems) > 0 {
		line("\n%s", problems.Unique().Report())
	}
	next := slices.Clone(r.Notes)
	switch {
	case r.Resume != "" && r.Undo != nil:
		next = append(next, fmt.Sprintf("Go on with `meshup %s`, or go back with `meshup %s`.", r.Resume, r.Undo.Command))
	case r.Resume != "":
		next = append(next, fmt.Sprintf("Finish it with `meshup %s`.", r.Resume))
	case !r.OK():
		next = append(next, "Running the same command again carries on from here.")
	}
	if r.LogFile != "" {
		next = append(next, "Log: "+r.LogFile)
	}
	line("\n%s", strings.Join(next, "\n"))
	return strings.TrimRight(b.String(), "\n") + "\n"
}

// keptBy says what a plan's removals leave in the cluster, or "".
func keptBy(p *plan.Plan) string {
	kept := 0
	for _, step := range p.Steps {
		for _, change := range step.All() {
			if step.Action == plan.Remove && (change.Op == plan.Keep || change.Ref.Kind == object.KindCRD && change.Op == plan.Update) {
				kept++
			}
		}
	}
	if kept == 0 {
		return ""
	}
	return fmt.Sprintf("Kept: the namespaces, and %s such as CRDs, volumes and keys. `meshup uninstall NAME --delete-data` deletes those too.", text.Count(kept, "object"))
}
