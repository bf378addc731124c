package main

import (
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/presets/ops"
)

func (a *app) renderCommand() *cobra.Command {
	var kubeVersion string
	var showSecrets bool
	cmd := &cobra.Command{
		Use: "render", GroupID: groupInstall, Short: "Print the manifests, without a cluster", Args: cobra.NoArgs,
		Example: "  meshup render --kube-version 1.35 > stack.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			session := a.session()
			cfg, err := session.Load()
			if err != nil {
				return err
			}
			rendered, err := session.Render(cmd.Context(), cfg, kubeVersion)
			if err != nil {
				return err
			}
			if warnings := rendered.AllProblems(); len(warnings) > 0 {
				a.warn("%s", warnings.Report())
			}
			items := []map[string]any{}
			for _, item := range rendered.Manifests() {
				fields := item.Object.Object
				if !showSecrets {
					fields = diff.Masked(fields, rendered.Masker)
				}
				if a.json() {
					items = append(items, fields)
				} else {
					a.say("---\n# Component: %s\n%s", item.Component, strings.TrimSuffix(object.YAML(fields), "\n"))
				}
			}
			if a.json() {
				a.encodeIndented(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "  ")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&kubeVersion, "kube-version", ops.DefaultKubeVersion, "the Kubernetes version to render for")
	cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "print secrets in clear")
	return cmd
}
