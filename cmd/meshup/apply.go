package main

import (
	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/ops"
)

func (a *app) applyCommand() *cobra.Command {
	var saved string
	cmd := &cobra.Command{
		Use: "apply", GroupID: groupInstall, Short: "Plan, confirm, and make the cluster match the config", Args: cobra.NoArgs,
		Example: "  meshup apply\n  meshup apply --yes --rollback-on-failure -o json\n  meshup apply --plan prod.plan --yes",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("plan") {
				return a.applySaved(cmd, saved)
			}
			cfg, err := a.session().Load()
			if err != nil {
				return err
			}
			return a.change(cmd.Context(), ops.Apply(cfg, a.flags))
		},
	}
	cmd.Flags().StringVar(&saved, "plan", "", "apply exactly the plan that plan --out saved in this file")
	a.addPlanFlags(cmd)
	a.addWriteFlags(cmd)
	cmd.Flags().BoolVar(&a.flags.RollbackOnFailure, "rollback-on-failure", false, "return a release whose upgrade fails to its last good revision")
	return cmd
}

// applySaved takes no flag that would change what the plan does.
func (a *app) applySaved(cmd *cobra.Command, path string) error {
	for _, name := range []string{"file", "prune", "allow-downgrade", "skip-canary", "accept"} {
		if cmd.Flags().Changed(name) {
			return problem.Problem{Object: "--" + name, Cause: "would make it another plan than the saved one", Next: "pass it to `meshup plan --out` instead"}
		}
	}
	intent, err := ops.OpenPlan(path)
	if err != nil {
		return err
	}
	intent.Flags.RollbackOnFailure = a.flags.RollbackOnFailure
	return a.change(cmd.Context(), intent)
}

func (a *app) restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restart [NAMESPACE...]", GroupID: groupOperate, Short: "Restart workloads whose proxy is stale, in gated batches",
		Example:           "  meshup restart\n  meshup restart shop payments --batch-size 5 --soak 2m",
		ValidArgsFunction: a.completing((*ops.Session).NamespaceNames),
		RunE: func(cmd *cobra.Command, namespaces []string) error {
			return a.change(cmd.Context(), ops.Restart(namespaces, a.flags))
		},
	}
	a.addWriteFlags(cmd)
	a.addRestartFlags(cmd)
	return cmd
}

func (a *app) uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "uninstall [COMPONENT...]", GroupID: groupOperate, Short: "Remove components, in reverse order",
		Long: "Remove components, or whole blocks such as istio, in reverse order. With no names, remove all.\n" +
			"CRDs and their objects, volumes, root CAs and namespaces stay, unless --delete-data is given.",
		Example:           "  meshup uninstall kiali\n  meshup uninstall --delete-data",
		ValidArgsFunction: a.completing((*ops.Session).ComponentNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.change(cmd.Context(), ops.Uninstall(names, a.flags))
		},
	}
	a.addWriteFlags(cmd)
	cmd.Flags().BoolVar(&a.flags.DeleteData, "delete-data", false, "also delete CRDs and their objects, volumes, root CAs and namespaces")
	return cmd
}
