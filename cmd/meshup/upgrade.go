package main

import (
	"github.com/spf13/cobra"

	"meshup/engine/text"
	"meshup/presets/ops"
)

func (a *app) upgradeCommand() *cobra.Command {
	var checkOnly bool
	cmd := &cobra.Command{
		Use: "upgrade VERSION", GroupID: groupOperate, Short: "Upgrade the whole mesh, judged by its traffic", Args: cobra.ExactArgs(1),
		Long: "Upgrade the whole mesh, wave by wave and gateways last. Each restarted workload is compared with how it did before.\n" +
			"If one does worse, everything goes back. If the command is cut short, run it again.",
		Example:           "  meshup upgrade 1.30.3 --check\n  meshup upgrade 1.30.3 --yes",
		ValidArgsFunction: a.completing((*ops.Session).IstioVersions),
		RunE: func(cmd *cobra.Command, args []string) error {
			intent := ops.Upgrade(args[0], a.flags)
			if checkOnly {
				return a.showPlan(cmd.Context(), intent, planOptions{findingsOnly: true})
			}
			return a.change(cmd.Context(), intent)
		},
	}
	cmd.Flags().BoolVar(&checkOnly, "check", false, "only report what would break on that version")
	cmd.Flags().BoolVar(&a.flags.Retire, "retire", false, "remove Istio's old revision at the end, and with it the way back")
	cmd.Flags().BoolVar(&a.flags.AllowDowngrade, "allow-downgrade", false, "allow a lower version than the installed one")
	a.addWriteFlags(cmd)
	a.addRestartFlags(cmd)
	return cmd
}

// printFindings is the plan without its writes: what would break, and what would stay behind.
func (a *app) printFindings(change *ops.Change) {
	problems := change.Plan.AllProblems().Grouped()
	exceptions := change.Exceptions().Lines()
	if len(problems) > 0 {
		a.say("%s", problems.Report())
	}
	for _, line := range exceptions {
		a.say("%s", line)
	}
	verdict := "Nothing blocks"
	if blocking := len(problems.Errors()); blocking > 0 {
		verdict = text.Count(blocking, "problem") + " would block"
	}
	a.say("%s `meshup %s` on %s: %s, %s.", verdict, change.Intent, change.Cluster.Context,
		text.Count(len(problems.Warnings()), "warning"), text.Count(len(exceptions), "exception"))
}
