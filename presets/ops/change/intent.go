package change

import (
	"fmt"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// Intent is something that the user wants done. It is plain data.
type Intent struct {
	Command spec.Command `json:"command"`
	// Args are the command's own: a version, namespaces or components.
	Args  []string   `json:"args,omitempty"`
	Flags spec.Flags `json:"flags,omitzero"`
	// Config is the one that an apply is for. Screens may edit it before it is saved.
	Config *config.Config `json:"-"`
	// Undoes is set when the intent goes back to the config from before a run.
	Undoes *Undoing `json:"undoes,omitempty"`
	// Repairs is true when Config is the one that was last applied, and not the user's file.
	Repairs bool `json:"repairs,omitempty"`
	// Reviewed is set when the intent comes from a saved plan. It is refused unless it still plans the same.
	Reviewed *Reviewed `json:"-"`
}

// Undoing is which run an intent undoes.
type Undoing struct {
	Run int `json:"run"`
	// Config is the one from before that run.
	Config *config.Config `json:"-"`
	// Installed names the components that have been added since. They are removed, and no others.
	Installed []string `json:"installed,omitempty"`
	// Revisions are those that the releases had before the run, by component. It lacks the releases that no run has written since.
	Revisions map[string]int `json:"-"`
}

// Applies reports whether the intent is to make the cluster match a config.
func (i Intent) Applies() bool { return i.Command == spec.Apply }

// Editable reports whether the intent's config is the user's own file, which screens may edit and save.
func (i Intent) Editable() bool {
	return i.Applies() && i.Undoes == nil && i.Reviewed == nil && !i.Repairs
}

// String is the command line, after "meshup" and without flags.
func (i Intent) String() string {
	if i.Undoes != nil {
		return fmt.Sprint("undo ", i.Undoes.Run)
	}
	return strings.Join(append([]string{string(i.Command)}, i.Args...), " ")
}

// wayBack is the intent that undoes this one. It may restart whatever this one may.
func (i Intent) wayBack(undo spec.Command) Intent {
	return Intent{Command: undo, Flags: spec.Flags{AllowDowntime: i.Flags.AllowDowntime, BatchSize: i.Flags.BatchSize}}
}

// Choice is a flag with which the user may overrule a safe default.
type Choice struct {
	// Flag is as the command line takes it, such as "--accept discovery".
	Flag string
	// Intent is the one that was refused, with the flag set.
	Intent Intent
}

// Choices lists the flags that would get an intent past these problems, or have these workloads restarted too.
func (i Intent) Choices(problems problem.List, leftAlone []restart.Workload) (choices []Choice) {
	offer := func(flag problem.Flag, set func(*spec.Flags)) {
		chosen := i
		set(&chosen.Flags)
		choices = append(choices, Choice{Flag: string(flag), Intent: chosen})
	}
	asked := func(flag problem.Flag) bool {
		return slices.ContainsFunc(problems.Errors(), func(p problem.Problem) bool { return p.Flag == flag })
	}

	for _, check := range problems.Checks() {
		offer(problem.Flag("--accept "+check), func(f *spec.Flags) { f.Accept = append(slices.Clone(f.Accept), check) })
	}
	if asked(problem.SkipCanary) {
		offer(problem.SkipCanary, func(f *spec.Flags) { f.SkipCanary = true })
	}
	if asked(problem.AllowDowngrade) {
		offer(problem.AllowDowngrade, func(f *spec.Flags) { f.AllowDowngrade = true })
	}
	if asked(problem.GateReadiness) {
		offer(problem.GateReadiness, func(f *spec.Flags) { f.Gate = spec.ByReadiness })
	}
	if slices.ContainsFunc(leftAlone, func(w restart.Workload) bool { return w.Downtime != "" }) {
		offer(problem.AllowDowntime, func(f *spec.Flags) { f.AllowDowntime = true })
	}
	return choices
}
