package main

import (
	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/ops"
)

func (a *app) openCommand() *cobra.Command {
	var port int
	var noBrowser bool
	cmd := &cobra.Command{
		Use:     "open NAME",
		GroupID: groupOperate,
		Short:   "Forward a dashboard to this machine: kiali, grafana, prometheus, jaeger or viz",
		Args:    cobra.ExactArgs(1),
		Long: "Forward a dashboard to a port on loopback, and open it in your browser.\n" +
			"The address keeps working when its pod restarts, until you press ctrl+c.",
		Example:   "  meshup open kiali\n  meshup open grafana --port 3000 --no-browser",
		ValidArgs: ops.DashboardNames(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if port < 0 || port > 65535 {
				return problem.Problem{Object: "--port", Cause: "is not a port", Next: "give one from 1 to 65535, or leave it out for any free one"}
			}
			announced := false
			return a.session().Open(cmd.Context(), args[0], port, func(now ops.Forwarding) {
				a.printForwarding(now, announced)
				if !announced && !noBrowser && a.terminal {
					go ops.Browse(now.URL)
				}
				announced = true
			})
		},
	}
	cmd.Flags().IntVar(&port, "port", 0, "the local port (default any free one)")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	return cmd
}

func (a *app) printForwarding(now ops.Forwarding, announced bool) {
	switch {
	case a.json():
		a.encode(now)
	case now.Pod == "":
		a.warn("Its pod has gone; waiting for the next.")
	case announced:
		a.warn("Forwarding again, to Pod %s.", now.Pod)
	default:
		a.say("%s", now.URL)
		a.warn("Forwarding to Pod %s; ctrl+c stops it.", now.Pod)
	}
}
