package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"meshup/presets/config"
	"meshup/presets/ops"
)

// completionPatience is how long a shell waits for a cluster or a repository.
const completionPatience = 2 * time.Second

// completing offers what list returns, less the arguments that are there already. What cannot be listed is not offered.
func (a *app) completing(list func(*ops.Session, context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		hasAllArgs := len(args) > 0 && cmd.ValidateArgs(append(args, "")) != nil
		if a.checkFlags(cmd) != nil || hasAllArgs {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		a.options.Connection.NoPrompt = true
		return slices.DeleteFunc(list(a.session(), ctx), func(word string) bool { return slices.Contains(args, word) }), directive
	}
}

func contexts(session *ops.Session, _ context.Context) []string {
	names, _, _ := session.Connection.Contexts()
	return names
}

func starters(*ops.Session, context.Context) (names []string) {
	for _, starter := range config.Starters() {
		names = append(names, cobra.CompletionWithDesc(starter.Name, starter.Summary))
	}
	return names
}

// addCompletion gives cobra's own command its examples, and the global flags their values.
func (a *app) addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  source <(meshup completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  meshup completion " + shell.Name()
	}
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	for flag, complete := range map[string]cobra.CompletionFunc{
		"context": a.completing(contexts), "output": cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp),
		"file":   cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
		"mirror": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs), "kubeconfig": files, "certificate-authority": files,
	} {
		cobra.CheckErr(root.RegisterFlagCompletionFunc(flag, complete))
	}
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the config file's JSON Schema", Example: "  meshup schema > " + config.SchemaFile, Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { _, _ = a.out.Write(config.Schema()) },
	}
}
