package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/config"
	"meshup/presets/ops"
)

func (a *app) initCommand() *cobra.Command {
	var starter string
	long := "Write the config file and stop. On a terminal the wizard asks; with --preset nothing is asked.\n\nPresets:"
	for _, s := range config.Starters() {
		long += fmt.Sprintf("\n  %-20s %s", s.Name, s.Summary)
	}
	cmd := &cobra.Command{
		Use: "init", GroupID: groupInstall, Short: "Write the config file and stop", Long: long, Args: cobra.NoArgs,
		Example: "  meshup init\n  meshup init --preset istio-minimal",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if starter == "" && a.terminal && !a.json() {
				return a.wizardOnly(cmd.Context())
			}
			if starter == "" {
				return problem.Problem{Cause: "the wizard needs a terminal", Next: "pass --preset NAME; `meshup init --help` lists the names"}
			}
			if err := a.session().Init(starter); err != nil {
				return err
			}
			a.saved(a.options.File)
			return nil
		},
	}
	cmd.Flags().StringVar(&starter, "preset", "", "write this starter config, and ask nothing")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("preset", a.completing(starters)))
	return cmd
}

func (a *app) saved(path string) {
	if a.json() {
		a.encodeIndented(struct {
			File string `json:"file"`
		}{path}, "  ")
		return
	}
	flag := ""
	if path != ops.DefaultFile {
		flag = " -f " + path
	}
	a.say("Wrote %s. See what it would do with `meshup plan%s`, and install it with `meshup apply%s`.", path, flag, flag)
}
