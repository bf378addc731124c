package main

import (
	"github.com/spf13/cobra"

	"meshup/engine/restart"
	"meshup/presets/ops"
)

func (a *app) applyCommand() *cobra.Command {
	var flags ops.Flags
	cmd := &cobra.Command{
		Use: "apply", GroupID: groupInstall, Short: "Plan, confirm, and make the cluster match the config", Args: cobra.NoArgs,
		Example: "  meshup apply\n  meshup apply --yes --rollback-on-failure -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.session().Load()
			if err != nil {
				return err
			}
			return a.change(cmd.Context(), ops.Apply(cfg, flags))
		},
	}
	addPlanFlags(cmd, &flags)
	cmd.Flags().BoolVar(&flags.RollbackOnFailure, "rollback-on-failure", false, "return a release whose upgrade fails to its last good revision")
	return cmd
}

func (a *app) restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restart [NAMESPACE...]", GroupID: groupOperate, Short: "Restart workloads whose proxy is stale, in gated batches",
		Example:           "  meshup restart\n  meshup restart shop payments --batch-size 5 --soak 2m",
		ValidArgsFunction: a.completing((*ops.Session).NamespaceNames),
		RunE: func(cmd *cobra.Command, namespaces []string) error {
			return a.change(cmd.Context(), ops.Restart(namespaces))
		},
	}
	a.addPaceFlags(cmd)
	return cmd
}

func (a *app) addPaceFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().IntVar(&a.options.Pace.BatchSize, "batch-size", restart.DefaultBatchSize, "how many workloads restart at once")
	cmd.PersistentFlags().DurationVar(&a.options.Pace.Soak, "soak", 0, "how long a batch must stay healthy before the next")
}

func (a *app) uninstallCommand() *cobra.Command {
	var flags ops.Flags
	cmd := &cobra.Command{
		Use: "uninstall [COMPONENT...]", GroupID: groupOperate, Short: "Remove components, in reverse order",
		Long:              "Remove components, or whole blocks such as istio, in reverse order. With no names, remove all.\nCRDs and their objects, volumes, root CAs and namespaces stay, unless --delete-data is given.",
		Example:           "  meshup uninstall kiali\n  meshup uninstall --delete-data",
		ValidArgsFunction: a.completing((*ops.Session).ComponentNames),
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.change(cmd.Context(), ops.Uninstall(names, flags))
		},
	}
	cmd.Flags().BoolVar(&flags.DeleteData, "delete-data", false, "also delete CRDs and their objects, volumes, root CAs and namespaces")
	return cmd
}
