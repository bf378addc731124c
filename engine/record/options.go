package record

import (
	"fmt"
	"strings"
	"time"

	"meshup/engine/problem"
)

// Options are the flags that decide how a step restarts and ends. Run again without them, it would do something else.
// Accepted checks are not among them: whoever carries on is shown the problem, and decides for themselves.
type Options struct {
	AllowDowngrade    bool           `json:"allowDowngrade,omitempty"`
	Retire            bool           `json:"retire,omitempty"`
	RollbackOnFailure bool           `json:"rollbackOnFailure,omitempty"`
	AllowDowntime     bool           `json:"allowDowntime,omitempty"`
	ByReadiness       bool           `json:"byReadiness,omitempty"`
	BatchSize         int            `json:"batchSize,omitempty"`
	Soak              *time.Duration `json:"soak,omitempty"`
	LeaveOut          []string       `json:"leaveOut,omitempty"`
}

// After returns a command line with the options behind it, as they are typed.
func (o Options) After(command string) string {
	words := []string{command}
	add := func(set bool, flag string) {
		if set {
			words = append(words, flag)
		}
	}
	add(o.AllowDowngrade, string(problem.AllowDowngrade))
	add(o.Retire, "--retire")
	add(o.RollbackOnFailure, "--rollback-on-failure")
	add(o.AllowDowntime, string(problem.AllowDowntime))
	add(o.ByReadiness, string(problem.GateReadiness))
	add(o.BatchSize > 0, fmt.Sprint("--batch-size ", o.BatchSize))
	add(o.Soak != nil, fmt.Sprint("--soak ", o.Soak))
	add(len(o.LeaveOut) > 0, "--leave-out "+strings.Join(o.LeaveOut, ","))
	return strings.Join(words, " ")
}
