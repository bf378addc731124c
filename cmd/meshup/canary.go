package main

import (
	"github.com/spf13/cobra"

	"meshup/presets/ops"
)

func (a *app) canaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "canary", GroupID: groupOperate, Short: "Move Istio to another version, a step at a time", Args: cobra.NoArgs,
		Long: "Move Istio to another version, a step at a time. On its own it opens the canary screen.\n" +
			"Each step shows what it will write and restart, then asks. If one is cut short, run it again.",
		Example: "  meshup canary start 1.30.3\n  meshup canary shift shop\n  meshup canary promote\n  meshup canary retire",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.canaryScreen(cmd.Context(), "") },
	}
	a.addWriteFlags(cmd)
	a.addRestartFlags(cmd)
	step := func(use, short, example string, args cobra.PositionalArgs, intent func([]string) ops.Intent) *cobra.Command {
		sub := &cobra.Command{
			Use: use, Short: short, Example: "  meshup canary " + example, Args: args,
			RunE: func(cmd *cobra.Command, args []string) error { return a.change(cmd.Context(), intent(args)) },
		}
		cmd.AddCommand(sub)
		return sub
	}
	start := step("start VERSION", "Install a version as the canary; no workload is touched", "start 1.30.3", cobra.ExactArgs(1),
		func(args []string) ops.Intent { return ops.CanaryStart(args[0], a.flags) })
	shift := step("shift NAMESPACE...", "Have namespaces follow the canary, and restart them in gated batches",
		"shift shop --soak 5m --rollback-on-failure", cobra.MinimumNArgs(1),
		func(namespaces []string) ops.Intent { return ops.CanaryShift(namespaces, a.flags) })
	promote := step("promote", "Make the canary stable, and restart the rest, gateways last", "promote --batch-size 10", cobra.NoArgs,
		func([]string) ops.Intent { return ops.CanaryPromote(a.flags) })
	step("rollback", "Undo the shifts, and a promotion", "rollback --yes", cobra.NoArgs,
		func([]string) ops.Intent { return ops.CanaryRollback(a.flags) })
	step("retire", "Remove the old stable revision, or else an abandoned canary", "retire", cobra.NoArgs,
		func([]string) ops.Intent { return ops.CanaryRetire() })
	start.ValidArgsFunction = a.completing((*ops.Session).IstioVersions)
	shift.ValidArgsFunction = a.completing((*ops.Session).NamespaceNames)
	start.Flags().BoolVar(&a.flags.AllowDowngrade, "allow-downgrade", false, "allow a lower version than the stable one")
	for _, gated := range []*cobra.Command{shift, promote} {
		gated.Flags().BoolVar(&a.flags.RollbackOnFailure, "rollback-on-failure", false, "roll back, unasked, when a batch is unhealthy")
	}
	return cmd
}
