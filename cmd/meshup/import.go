package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/text"
	"meshup/presets/ops"
)

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import", GroupID: groupInstall, Short: "Write a config file from what the cluster already runs", Args: cobra.NoArgs,
		Long: "Write the config that was last applied to the cluster, with a block for each release of meshup's charts that\n" +
			"Helm or Terraform installed. The cluster is only read; `meshup apply` then takes the releases over, restarting nothing.",
		Example: "  meshup import\n  meshup import --context prod-eu -f prod-eu.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			imported, err := a.session().Import(cmd.Context(), "")
			if err != nil {
				return err
			}
			movedAside, err := imported.Config.SaveAnew(a.yes)
			if err != nil {
				return err
			}
			if a.json() {
				a.encodeIndented(struct {
					File       string   `json:"file"`
					MovedAside []string `json:"movedAside,omitempty"`
					*ops.Imported
				}{a.options.File, movedAside, imported}, "  ")
				return nil
			}
			a.printImport(imported)
			for _, path := range movedAside {
				a.say("What was there before is in %s.", path)
			}
			a.saved(a.options.File)
			return nil
		},
	}
}

func (a *app) printImport(imported *ops.Imported) {
	if imported.Stored {
		a.say("Read the config that was last applied to %s.", imported.Cluster.Context)
	}
	if len(imported.Warnings) > 0 {
		a.say("%s\n", imported.Warnings.Report())
	}
	if len(imported.Releases) == 0 {
		return
	}

	var lines []string
	for _, release := range imported.Releases {
		details := []string{release.Block}
		if release.Pinned > 0 {
			details = append(details, text.Count(release.Pinned, "value")+" pinned")
		}
		if len(release.Secrets) > 0 {
			details = append(details, text.Count(len(release.Secrets), "secret")+" left in the release")
		}
		name := release.Namespace + "/" + text.Line(release.Name)
		chart := text.Line(release.Chart + " " + release.Version)
		lines = append(lines, fmt.Sprintf("  %s\t%s\t%s", name, chart, strings.Join(details, ", ")))
	}
	a.say("Found %s on %s:\n%s\n", text.Count(len(imported.Releases), "release"), imported.Cluster.Context, aligned(lines))
	a.say("Before you apply, have whatever installed them let go without uninstalling, as with `terraform state rm`.")
}
