package main

import (
	"github.com/spf13/cobra"

	"meshup/presets/ops"
)

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply", GroupID: groupInstall, Short: "Plan, confirm, and make the cluster match the config", Args: cobra.NoArgs,
		Example: "  meshup apply\n  meshup apply --yes --rollback-on-failure -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.session().Load()
			if err != nil {
				return err
			}
			return a.change(cmd.Context(), ops.Apply(cfg, a.flags))
		},
	}
	a.addPlanFlags(cmd)
	a.addWriteFlags(cmd)
	cmd.Flags().BoolVar(&a.flags.RollbackOnFailure, "rollback-on-failure", false, "return a release whose upgrade fails to its last good revision")
	return cmd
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
