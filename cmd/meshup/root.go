package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/presets/spec"
)

// app holds what all commands share: the streams and the global flags.
type app struct {
	streams
	options    ops.Options
	flags      ops.Flags
	soak       time.Duration
	output     string
	dryRun     bool
	yes        bool
	accessible bool
}

const (
	groupInstall = "install"
	groupOperate = "operate"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "meshup",
		Short: "Install, upgrade and watch a service mesh and its add-ons",
		Long: "meshup takes a Kubernetes cluster from nothing to a working Istio or Linkerd, and upgrades it by canary.\n" +
			"On its own it opens the wizard where there is no mesh yet, and the monitor where there is one.",
		Example:           "  meshup                  the app, on the current cluster\n  meshup sandbox          try it on a throwaway local cluster",
		Version:           version,
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.checkFlags(cmd) },
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.home(cmd.Context()) },
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)

	flags, conn := root.PersistentFlags(), &a.options.Connection
	a.options.File = ops.DefaultFile
	flags.VarP(&once{value: &a.options.File}, "file", "f", "the config file")
	flags.StringVar(&conn.Kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, else ~/.kube/config)")
	flags.StringVar(&conn.Context, "context", "", "the kubeconfig context to use")
	flags.StringVar(&conn.Server, "server", "", "the address of the API server")
	flags.StringVar(&conn.Token, "token", "", "a bearer token for the API server")
	flags.StringVar(&conn.CertificateAuthority, "certificate-authority", "", "a file with the API server's CA")
	flags.StringVar(&conn.As, "as", "", "a user or service account to impersonate")
	flags.StringArrayVar(&conn.AsGroups, "as-group", nil, "a group to impersonate, with --as; may be repeated")
	flags.StringVar(&a.options.CAFile, "ca-file", "", "a file with more CAs to trust, for chart repositories, registries and mirrors")
	flags.StringVar(&a.options.Mirror, "mirror", "", "a folder or URL that stands in for every chart repository (default $MESHUP_MIRROR)")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask for confirmation")
	flags.DurationVar(&a.options.Timeout, "timeout", 0, "how long each component or workload may take (default 10m)")
	flags.StringVarP(&a.output, "output", "o", "text", "text or json, or for plan also markdown")
	flags.BoolVar(&a.accessible, "accessible", os.Getenv("ACCESSIBLE") != "", "ask and report line by line, for screen readers (or set ACCESSIBLE)")

	root.AddGroup(&cobra.Group{ID: groupInstall, Title: "Install:"}, &cobra.Group{ID: groupOperate, Title: "Operate:"})
	cobra.EnableCommandSorting = false
	root.AddCommand(
		a.initCommand(), a.importCommand(), a.planCommand(), a.applyCommand(), a.renderCommand(), a.mirrorCommand(),
		a.statusCommand(), a.upgradeCommand(), a.canaryCommand(), a.restartCommand(), a.certsCommand(),
		a.openCommand(), a.outdatedCommand(), a.historyCommand(), a.undoCommand(), a.exportCommand(), a.uninstallCommand(),
		a.sandboxCommand(), a.schemaCommand(), a.versionCommand(),
	)
	a.addCompletion(root)
	explainUsage(root)
	return root
}

func (a *app) checkFlags(cmd *cobra.Command) error {
	a.options.FileRequired = cmd.Flags().Changed("file")
	if !cmd.Flags().Changed("mirror") {
		a.options.Mirror = os.Getenv("MESHUP_MIRROR")
	}
	a.options.Connection.NoPrompt = !a.terminal
	if cmd.Flags().Changed("soak") {
		a.flags.Soak = &a.soak
	}

	planAsMarkdown := a.output == markdown && cmd.Name() == "plan"
	switch {
	case a.flags.Gate != spec.ByTraffic && a.flags.Gate != spec.ByReadiness:
		return problem.Problem{Object: "--gate", Cause: fmt.Sprintf("%q is not a gate", a.flags.Gate), Next: "use traffic or readiness"}
	case a.output != "text" && a.output != "json" && !planAsMarkdown:
		return problem.Problem{
			Object: "--output",
			Cause:  fmt.Sprintf("%q is not a format", a.output),
			Next:   "use text or json; `meshup plan` also takes markdown",
		}
	case a.soak < 0:
		return problem.Problem{Object: "--soak", Cause: "cannot be negative", Next: "write it as 90s or 10m"}
	case cmd.Flags().Changed("timeout") && a.options.Timeout <= 0:
		return problem.Problem{Object: "--timeout", Cause: "must be more than 0", Next: "write it as 90s or 1h, or leave it out for 10m"}
	case cmd.Flags().Changed("batch-size") && a.flags.BatchSize < 1:
		return problem.Problem{Object: "--batch-size", Cause: "must be at least 1", Next: "give the number of workloads to restart at once"}
	}
	return problem.UnknownChecks(a.flags.Accept).Err()
}

const markdown = "markdown"

func (a *app) session() *ops.Session { return ops.New(a.options) }

func (a *app) json() bool { return a.output == "json" }

// screens reports whether a command should open its screen.
func (a *app) screens() bool { return a.terminal && a.output == "text" && !a.accessible }

// A reader that has gone away must not stop a change halfway, so write errors wait in a.out until the command has ended.

func (a *app) say(format string, args ...any) { _, _ = fmt.Fprintf(a.out, format+"\n", args...) }

func (a *app) warn(format string, args ...any) { _, _ = fmt.Fprintf(a.err, format+"\n", args...) }

func (a *app) encode(value any) { a.encodeIndented(value, "") }

func (a *app) encodeIndented(value any, indent string) {
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print meshup's version", Example: "  meshup version -o json", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			info := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if a.json() {
				a.encodeIndented(info, "  ")
			} else {
				a.say("meshup %s (%s, %s)", info.Version, info.Go, info.Platform)
			}
		},
	}
}
