package main

import (
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/text"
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
			masked := 0
			for _, item := range rendered.Manifests() {
				fields := item.Object.Object
				if !showSecrets {
					fields = rendered.Step(item.Component).Masked(item.Object)
				}
				if !reflect.DeepEqual(fields, item.Object.Object) {
					masked++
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
			a.warnOfMasks(rendered, masked)
			return nil
		},
	}
	cmd.Flags().StringVar(&kubeVersion, "kube-version", ops.DefaultKubeVersion, "the Kubernetes version to render for")
	cmd.Flags().BoolVar(&showSecrets, "show-secrets", false, "print secrets in clear")
	return cmd
}

// warnOfMasks says when what render printed must not be applied.
func (a *app) warnOfMasks(rendered *plan.Plan, masked int) {
	if masked > 0 {
		a.warn("warning: secrets are masked in %s, so this output cannot be applied; --show-secrets prints them", text.Count(masked, "object"))
	}
	for _, step := range rendered.Steps {
		for _, key := range step.MissingSecrets() {
			a.warn("warning: secret value %s of %s is not at hand, so this output has a mask in its place and cannot be applied", text.Line(key), step.Name)
		}
	}
}
