package main

import (
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops/flux"
)

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", GroupID: groupOperate, Short: "Hand the stack to another tool", Args: cobra.NoArgs,
		Example: "  meshup export flux clusters/prod/mesh",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.exportFluxCommand())
	return cmd
}

func (a *app) exportFluxCommand() *cobra.Command {
	var options flux.Options
	var showSecrets bool
	cmd := &cobra.Command{
		Use: "flux DIR", Short: "Write a kustomization with which Flux takes over the running releases", Args: cobra.ExactArgs(1),
		Long: "Write a kustomization with which Flux takes over the running releases, and restarts nothing.\n" +
			"DIR is a folder in the Git repository that Flux follows. No secret is written there, and the cluster is only read.",
		Example: "  meshup export flux clusters/prod/mesh\n  meshup export flux clusters/prod/mesh --show-secrets | kubectl apply --server-side -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Dir = args[0]
			export, err := a.session().ExportFlux(cmd.Context(), options, a.flags)
			if err != nil {
				return err
			}
			if export.Problems.Err() != nil {
				return export.Problems
			}
			if !a.dryRun {
				if err := export.Write(options.Dir); err != nil {
					return err
				}
			}
			a.printExport(export, options.Dir, showSecrets)
			return nil
		},
	}
	cmd.Flags().StringVar(&options.Namespace, "flux-namespace", flux.DefaultName, "the namespace for Flux's resources")
	cmd.Flags().StringVar(&options.GitSource, "git-source", flux.DefaultName, "the GitRepository in that namespace which holds DIR")
	cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "print the Secrets that the export refers to, in clear, and nothing else on standard output")
	a.addWriteFlags(cmd)
	return cmd
}

type exportDocument struct {
	Type     string       `json:"type"`
	Written  bool         `json:"written"`
	Files    []string     `json:"files"`
	Secrets  []object.Ref `json:"secrets,omitempty"`
	Problems problem.List `json:"problems,omitempty"`
}

func (a *app) printExport(export *flux.Export, dir string, showSecrets bool) {
	report := a.say
	switch {
	case showSecrets && a.json():
		report = a.warn
		a.encodeIndented(map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]object.Object{}, export.Secrets...)}, "  ")
	case showSecrets:
		report = a.warn
		a.say("%s", strings.TrimSuffix(object.Manifest(export.Secrets), "\n"))
	case a.json():
		document := exportDocument{Type: "export", Written: !a.dryRun, Files: export.Paths(), Problems: export.Problems}
		for _, secret := range export.Secrets {
			document.Secrets = append(document.Secrets, object.RefOf(secret))
		}
		a.encodeIndented(document, "  ")
		return
	}

	if len(export.Problems) > 0 {
		report("%s", export.Problems.Report())
	}
	if a.dryRun {
		report("Would write to %s:\n  %s", text.Line(dir), strings.Join(export.Paths(), "\n  "))
		return
	}
	report("Wrote %s to %s. Commit them, and Flux takes over.", text.Count(len(export.Files), "file"), text.Line(dir))
	report("From then on, make changes in Git. `meshup status` goes on working, but canaries, gated upgrades and rotations are not carried over.")
}
