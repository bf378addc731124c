package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/text"
	"meshup/presets/ops"
)

func (a *app) mirrorCommand() *cobra.Command {
	var kubeVersion string
	var catalogue bool
	save := func(ctx context.Context, dir string) (*ops.Mirrored, error) {
		session := a.session()
		if catalogue {
			return session.MirrorCatalogue(ctx, dir)
		}
		cfg, err := session.Load()
		if err != nil {
			return nil, err
		}
		return session.Mirror(ctx, cfg, kubeVersion, dir)
	}
	cmd := &cobra.Command{
		Use: "mirror DIR", GroupID: groupInstall, Short: "Save every chart and manifest that the config needs, for an air gap", Args: cobra.ExactArgs(1),
		Long: "Save every chart and manifest that the config needs, and print its container images, one a line.\n" +
			"With imageRegistry set, each line also has the name to copy the image to. No cluster is needed.",
		Example: "  meshup mirror ./charts > images.txt\n  meshup apply --mirror ./charts",
		RunE: func(cmd *cobra.Command, args []string) error {
			mirrored, err := save(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if a.json() {
				a.encodeIndented(mirrored, "  ")
				return nil
			}
			for _, image := range mirrored.Images {
				a.say("%s", strings.TrimSpace(image.From+" "+image.To))
			}
			saved := text.Count(len(mirrored.Charts), "chart") + " and " + text.Count(len(mirrored.Manifests), "manifest")
			a.warn("Saved %s. Install from them with --mirror %s.", saved, args[0])
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	cmd.Flags().StringVar(&kubeVersion, "kube-version", ops.DefaultKubeVersion, "the Kubernetes version to render for")
	cmd.Flags().BoolVar(&catalogue, "catalogue", false, "save every tested version of every chart, whatever the config says")
	return cmd
}
