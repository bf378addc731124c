package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// The flags of changes all land in app.flags. Each command registers those that it takes.

func (a *app) addPlanFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.flags.Prune, "prune", false, "remove components that have left the file")
	cmd.Flags().BoolVar(&a.flags.AllowDowngrade, "allow-downgrade", false, "allow a lower version than the installed one")
	cmd.Flags().BoolVar(&a.flags.SkipCanary, "skip-canary", false, "move Istio's stable tag straight to a new revision")
	a.addAcceptFlag(cmd)
}

// addWriteFlags adds what every command that writes takes, and passes on to its subcommands.
func (a *app) addWriteFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().BoolVar(&a.dryRun, "dry-run", false, "print the plan and stop")
	if cmd.Flag("accept") == nil {
		a.addAcceptFlag(cmd)
	}
}

func (a *app) addAcceptFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().Var((*checks)(&a.flags.Accept), "accept", "go on past the check of this name; may be repeated")
}

func (a *app) addRestartFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.IntVar(&a.flags.BatchSize, "batch-size", 0, "how many workloads restart at once (default rollout.batchSize, else 3)")
	flags.DurationVar(&a.soak, "soak", 0, "how long a batch must stay healthy before the next (default rollout.soak)")
	flags.StringVar((*string)(&a.flags.Gate), "gate", string(spec.ByTraffic), "what judges a batch: traffic or readiness")
	flags.BoolVar(&a.flags.AllowDowntime, "allow-downtime", false, "also restart workloads that go down for it, or below their disruption budget")
	flags.StringSliceVar(&a.flags.LeaveOut, "leave-out", nil, "do not restart this workload, named as in the plan: shop/deploy/cart")
}

// checks is the value of --accept.
type checks []problem.Check

func (c *checks) Set(names string) error {
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		if name != "" { // a script's variable may hold no name
			*c = append(*c, problem.Check(name))
		}
	}
	return nil
}

func (c *checks) String() string { return "" }
func (c *checks) Type() string   { return "CHECK" }

// once is a flag that may be given only once. A second value would silently replace the first.
type once struct {
	value *string
	set   bool
}

func (o *once) Set(value string) error {
	if o.set {
		return errors.New("only one file can be named")
	}
	*o.value, o.set = value, true
	return nil
}

func (o *once) String() string { return *o.value }
func (o *once) Type() string   { return "string" }
