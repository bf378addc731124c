// Package problem is the one shape in which meshup says that something is
// wrong: the object, the cause, the evidence and the next step.
package problem

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in one of the user's files. Line is 0 when unknown.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem blocks the work at hand, unless it is a warning.
type Problem struct {
	Warning  bool     `json:"warning,omitempty"`
	At       Position `json:"at,omitzero"`
	Object   string   `json:"object,omitempty"`
	Cause    string   `json:"cause"`
	Evidence []string `json:"evidence,omitempty"`
	Next     string   `json:"next,omitempty"`
	// Check names a refusal that the user may overrule with --accept. Accepted says that they have.
	Check    Check `json:"check,omitempty"`
	Accepted bool  `json:"accepted,omitempty"`
	// Flag names the flag of its own that overrules it, such as --skip-canary.
	Flag Flag `json:"flag,omitempty"`
	// Components names those that it was met in, where that is known. Grouped goes by it.
	Components []string `json:"-"`
}

// Headline is the problem in one line, without its evidence and next step.
func (p Problem) Headline() string {
	parts := []string{p.At.String(), p.Object, p.Cause}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

func (p Problem) Error() string {
	var b strings.Builder
	b.WriteString(p.Headline())
	for _, line := range p.Evidence {
		b.WriteString("\n  | " + line)
	}
	if p.Next != "" {
		b.WriteString("\n  next: " + p.Next)
	}
	if choice := p.Choice(); choice != "" {
		b.WriteString("\n  " + choice)
	}
	return b.String()
}

// Map returns the problem with f applied to all its text.
func (p Problem) Map(f func(string) string) Problem {
	p.Object, p.Cause, p.Next = f(p.Object), f(p.Cause), f(p.Next)
	p.Evidence = slices.Clone(p.Evidence)
	for i, line := range p.Evidence {
		p.Evidence[i] = f(line)
	}
	return p
}

// List gathers problems so that they are reported all at once.
type List []Problem

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// Errors returns the problems that block.
func (l List) Errors() List {
	return slices.DeleteFunc(slices.Clone(l), func(p Problem) bool { return p.Warning })
}

// Warnings returns the problems that do not block.
func (l List) Warnings() List {
	return slices.DeleteFunc(slices.Clone(l), func(p Problem) bool { return !p.Warning })
}

// Err returns the blocking problems as an error, or nil if there are none.
func (l List) Err() error {
	if blocking := l.Errors(); len(blocking) > 0 {
		return blocking
	}
	return nil
}

// Map returns the list with f applied to all its text.
func (l List) Map(f func(string) string) List {
	var out List
	for _, p := range l {
		out = append(out, p.Map(f))
	}
	return out
}

// Unique drops repeats, which arise when several components share a cause.
func (l List) Unique() List {
	unique := slices.Clone(l)[:0]
	seen := map[string]int{}
	for _, p := range l {
		said := p.Error()
		if i, isRepeat := seen[said]; isRepeat {
			unique[i].Components = union(unique[i].Components, p.Components)
			continue
		}
		seen[said] = len(unique)
		unique = append(unique, p)
	}
	return unique
}

// From recovers the problems inside err. Any other error becomes a bare cause.
func From(err error) List {
	if err == nil {
		return nil
	}
	if list, ok := errors.AsType[List](err); ok {
		return list
	}
	if p, ok := errors.AsType[Problem](err); ok {
		return List{p}
	}
	return List{{Cause: err.Error()}}
}

// Report writes the list for a terminal or a log, grouped, with each problem marked as an error or a warning.
func (l List) Report() string {
	var lines []string
	for _, p := range l.Errors().Grouped() {
		lines = append(lines, "error: "+p.Error())
	}
	for _, p := range l.Warnings().Grouped() {
		lines = append(lines, "warning: "+p.Error())
	}
	return strings.Join(lines, "\n")
}

// Some cuts a long list of evidence short, and says how much is left out.
func Some(evidence []string) []string {
	const shown = 10
	if len(evidence) <= shown {
		return evidence
	}
	return append(evidence[:shown:shown], fmt.Sprintf("and %d more", len(evidence)-shown))
}

// Numbered writes steps as the evidence of a problem, in the order that they are to be taken.
func Numbered(steps []string) (lines []string) {
	for i, step := range steps {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, step))
	}
	return lines
}
