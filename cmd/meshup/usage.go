package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// outputAskedFor reads --output from a command line that may have mistakes. The real parse stops at the first, which may come before it.
func outputAskedFor(cmd *cobra.Command, args []string) (format string) {
	lenient := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	lenient.ParseErrorsAllowlist.UnknownFlags = true
	lenient.AddFlagSet(cmd.Flags())

	isMalformed := func(arg string) bool { return strings.HasPrefix(arg, "---") || strings.HasPrefix(arg, "--=") }
	// The only error left is a last flag without its value, and all else has been read by then.
	_ = lenient.ParseAll(slices.DeleteFunc(slices.Clone(args), isMalformed), func(flag *pflag.Flag, value string) error {
		if flag.Name == "output" {
			format = value
		}
		return nil
	})
	return format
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
