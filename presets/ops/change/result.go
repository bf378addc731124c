package change

import (
	"bytes"
	"cmp"
	"encoding/json"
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
	"meshup/engine/traffic"
	"meshup/presets/spec"
)

// Result is how a run ended. Its text is masked and clean.
type Result struct {
	Command spec.Command `json:"command"`
	Cluster Cluster      `json:"cluster"`
	// Outcomes has a row for each component, and each restarted workload.
	Outcomes Outcomes `json:"outcomes"`
	Exceptions
	// Problems are those of the run as a whole, such as a lost lock, or an end state that was not reached.
	Problems    problem.List `json:"problems,omitempty"`
	Interrupted bool         `json:"interrupted,omitempty"`
	// Notes say how to use what was installed.
	Notes []string `json:"notes,omitempty"`
	// Resume is the command, after "meshup", that finishes a step left under way.
	Resume  string        `json:"resume,omitempty"`
	LogFile string        `json:"logFile,omitempty"`
	Took    time.Duration `json:"-"`

	// Undo is the way back from a failure, and Offer what a success suggests doing next. Either may be nil.
	Undo  *Intent `json:"-"`
	Offer *Intent `json:"-"`
	// WayBack is how going back went, if the run did so unasked. It does not make a success of what it undid.
	WayBack *Result `json:"-"`

	// typed is what the user ran, where that is not Command: an undo is carried out as an apply.
	typed string
}

// Outcomes are a result's rows.
type Outcomes []event.Outcome

// MarshalJSON writes none as [], since a script cannot loop over null.
func (o Outcomes) MarshalJSON() ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // that is the caller's choice
	err := encoder.Encode(append([]event.Outcome{}, o...))
	return encoded.Bytes(), err
}

// add keeps one row a name: a later phase may come back to a component. A failure stays.
func (r *Result) add(outcome event.Outcome) {
	at := slices.IndexFunc(r.Outcomes, func(o event.Outcome) bool { return o.Name == outcome.Name })
	if at < 0 {
		r.Outcomes = append(r.Outcomes, outcome)
	} else if r.Outcomes[at].State != event.Failed {
		r.Outcomes[at] = outcome
	}
}

// addRestart notes how a workload's turn ended. One that an earlier phase left alone is no exception once it has been restarted.
func (r *Result) addRestart(turn restart.Result) {
	if turn.Skip != "" {
		r.Exceptions.add(Exceptions{LeftAlone: []restart.Workload{turn.Workload}})
		return
	}

	r.add(turn.Outcome)
	if turn.Outcome.State == event.Done {
		r.LeftAlone = slices.DeleteFunc(r.LeftAlone, func(w restart.Workload) bool { return w.Ref == turn.Ref })
	}
}

func (r *Result) failed(name string) bool {
	return slices.ContainsFunc(r.Outcomes, func(o event.Outcome) bool { return o.Name == name && !o.State.Succeeded() })
}

// OK reports whether everything succeeded.
func (r *Result) OK() bool {
	return len(r.Problems) == 0 && !r.Interrupted && succeeded(r.Outcomes)
}

func succeeded(outcomes []event.Outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o event.Outcome) bool { return !o.State.Succeeded() })
}

// Headline is the result in one line. It counts the exceptions.
func (r *Result) Headline() string {
	verdict := "Done"
	if r.Interrupted {
		verdict = "Stopped"
	} else if !r.OK() {
		verdict = "Failed"
	}
	counts := r.countOutcomes()
	if len(counts) == 0 {
		counts = []string{"nothing changed"}
	}
	counts = append(counts, r.counts()...)
	if unjudged := r.notJudged(); unjudged > 0 {
		counts = append(counts, fmt.Sprintf("%d not judged by traffic", unjudged))
	}

	command := cmp.Or(r.typed, string(r.Command))
	took := r.Took.Round(100 * time.Millisecond)
	return fmt.Sprintf("%s: %s on %s in %s: %s", verdict, command, r.Cluster.Context, took, strings.Join(counts, ", "))
}

func (r *Result) notJudged() (workloads int) {
	for _, outcome := range r.Outcomes {
		if outcome.Traffic != nil && outcome.Traffic.Outcome == traffic.NotJudged {
			workloads++
		}
	}
	return workloads
}

func (r *Result) countOutcomes() (parts []string) {
	counts := map[string]int{}
	for _, outcome := range r.Outcomes {
		counts[r.wordFor(outcome)]++
	}
	for _, word := range []string{"changed", "removed", "judged again", "unchanged", "failed", "blocked", "stopped"} {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	return parts
}

func (r *Result) wordFor(outcome event.Outcome) string {
	switch {
	case outcome.State != event.Done:
		return string(outcome.State)
	case outcome.JudgedAgain:
		return "judged again"
	case r.Command == spec.Uninstall:
		return "removed"
	}
	return "changed"
}

// Summary is the text that stays in the scrollback: what changed, what failed and why, and what to do next.
func (r *Result) Summary() string {
	paragraphs := []string{strings.Join(append([]string{r.Headline()}, r.rows()...), "\n")}

	problems := slices.Clone(r.Problems)
	for _, outcome := range r.Outcomes {
		problems = append(problems, outcome.Problems...)
	}
	if len(problems) > 0 {
		paragraphs = append(paragraphs, problems.Unique().Report())
	}
	if r.WayBack != nil {
		paragraphs = append(paragraphs, strings.TrimSpace(r.WayBack.Summary()))
	}
	if next := r.nextSteps(); len(next) > 0 {
		paragraphs = append(paragraphs, strings.Join(next, "\n"))
	}
	return strings.Join(paragraphs, "\n\n") + "\n"
}

func (r *Result) rows() (rows []string) {
	width := 0
	for _, outcome := range r.Outcomes {
		width = max(width, len(outcome.Name))
	}
	for _, outcome := range r.Outcomes {
		if outcome.State != event.Unchanged {
			rows = append(rows, fmt.Sprintf("  %s %-*s  %s", outcome.State.Symbol(), width, outcome.Name, outcome.Message))
		}
	}
	for _, line := range r.Lines() {
		rows = append(rows, "  "+line)
	}
	return rows
}

func (r *Result) nextSteps() []string {
	next := slices.Clone(r.Notes)
	switch {
	case r.Resume != "" && r.Undo != nil:
		back := r.Undo.Flags.Recorded(r.Undo.Command).After(r.Undo.String())
		next = append(next, fmt.Sprintf("Go on with `meshup %s`, or go back with `meshup %s`.", r.Resume, back))
	case r.Resume != "":
		next = append(next, fmt.Sprintf("Finish it with `meshup %s`.", r.Resume))
	case !r.OK() && r.WayBack == nil:
		next = append(next, "Running the same command again carries on from here.")
	}
	if r.LogFile != "" {
		next = append(next, "Log: "+r.LogFile)
	}
	return next
}

// notesOf says how to use what a plan installed, and what its removals left in the cluster.
func notesOf(p *plan.Plan, outcomes []event.Outcome) (notes []string) {
	kept := 0
	for i, step := range p.Steps {
		if outcomes[i].State == event.Done {
			notes = append(notes, step.Notes...)
		}
		for _, change := range step.All() {
			isUpdatedCRD := change.Ref.Kind == object.KindCRD && change.Op == plan.Update
			stays := change.Op == plan.Keep || isUpdatedCRD
			if step.Action == plan.Remove && stays {
				kept++
			}
		}
	}
	if kept > 0 && succeeded(outcomes) {
		notes = append(notes, "Kept: the namespaces, and "+text.Count(kept, "object")+" such as CRDs, volumes and keys. "+
			"`meshup uninstall NAME --delete-data` deletes those too.")
	}
	return notes
}
