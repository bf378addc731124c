package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/engine/text"
)

// explainUsage gives every mistake on the command line its next step.
func explainUsage(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return problem.Problem{Cause: err.Error(), Next: seeHelp(cmd)}
	})
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return wrongArguments(cmd, args)
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		explainUsage(sub)
	}
}

func seeHelp(cmd *cobra.Command) string { return "see `" + cmd.CommandPath() + " --help`" }

func wrongArguments(cmd *cobra.Command, args []string) error {
	p := problem.Problem{Object: cmd.CommandPath(), Next: seeHelp(cmd)}
	_, wanted, takesArguments := strings.Cut(cmd.Use, " ")
	switch {
	case cmd.HasSubCommands():
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		p.Cause = fmt.Sprintf("has no command %q", args[0])
		if near := problem.Nearest(args[0], names); near != "" {
			p.Next = fmt.Sprintf("did you mean %q?", near)
		}
	case takesArguments:
		p.Cause = fmt.Sprintf("takes %s, and was given %s", wanted, text.Count(len(args), "argument"))
	default:
		p.Cause = fmt.Sprintf("takes no arguments, and was given %q", args[0])
	}
	return p
}
