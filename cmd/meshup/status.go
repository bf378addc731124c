package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"meshup/engine/text"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
	"meshup/presets/spec"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use: "status", GroupID: groupOperate, Short: "Show the health of what is installed; exit 1 if something is unhealthy", Args: cobra.NoArgs,
		Example: "  meshup status\n  meshup status --watch\n  meshup status -o json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch && a.screens() {
				return a.monitorScreen(cmd.Context())
			}
			if watch {
				return a.watchStatus(cmd.Context())
			}
			return a.status(cmd.Context())
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep watching: the monitor on a terminal, else each change as it comes")
	return cmd
}

type statusDocument struct {
	Cluster ops.Cluster `json:"cluster"`
	*monitor.Picture
}

func (a *app) status(ctx context.Context) error {
	watcher, cluster, err := a.session().Monitor(ctx)
	if err != nil {
		return err
	}
	picture, err := watcher.Once(ctx)
	if err != nil {
		return err
	}

	status := statusDocument{cluster, picture}
	if a.json() {
		a.encodeIndented(status, "  ")
	} else {
		a.say("%s", status)
	}
	if !status.Healthy {
		return exitCode(exitFailure)
	}
	return nil
}

func (a *app) watchStatus(ctx context.Context) error {
	watcher, cluster, err := a.session().Monitor(ctx)
	if err != nil {
		return err
	}
	last := ""
	watcher.Watch(ctx, func(picture *monitor.Picture) {
		status := statusDocument{cluster, picture}
		stillFilling := picture.Partial && picture.StaleSince.IsZero()
		if stillFilling || status.String() == last {
			return
		}
		last = status.String()
		if a.json() {
			a.encode(status)
		} else {
			a.say("--- %s\n%s", time.Now().Format(time.TimeOnly), last)
		}
	})
	return ctx.Err()
}

func (s statusDocument) String() string {
	var b strings.Builder
	verdict := "healthy"
	if !s.Healthy {
		verdict = "unhealthy"
	} else if len(s.Components) == 0 {
		verdict = "nothing that meshup knows is installed"
	}

	fmt.Fprintf(&b, "Cluster %s, Kubernetes %s: %s\n", s.Cluster.Context, s.Cluster.Kubernetes, verdict)
	if !s.StaleSince.IsZero() {
		fmt.Fprintf(&b, "Stale: the cluster has not answered since %s\n", s.StaleSince.Format(time.TimeOnly))
	}
	if s.Lock != nil {
		fmt.Fprintf(&b, "Being changed by %s\n", s.Lock)
	}

	addTable(&b, "  COMPONENT\tVERSION\tHEALTH\t", rows(s.Components, func(c monitor.Component) string {
		if !c.Managed {
			c.Message += " (not installed by meshup)"
		}
		return fmt.Sprintf("%s %s\t%s\t%s\t%s", c.Health.Symbol(), c.Name, c.Version, c.Health, c.Message)
	}))
	addTable(&b, "CONTROL PLANE\tVERSION\tROLE\tTAGS\tPROXIES", rows(s.ControlPlanes, func(p monitor.ControlPlane) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%d", p.Name, p.Version, cmp.Or(p.Role, "-"), cmp.Or(strings.Join(p.Tags, ", "), "-"), p.Proxies)
	}))
	gateways := slices.DeleteFunc(slices.Clone(s.Components), func(c monitor.Component) bool { return c.Address == "" })
	addTable(&b, "GATEWAY\tADDRESS", rows(gateways, func(c monitor.Component) string { return c.Name + "\t" + c.Address }))
	if gateway := s.Roles.Gateway; gateway.Revision != "" {
		fmt.Fprintf(&b, "The gateway runs %s (%s).\n", gateway.Revision, gateway.Version)
	}

	addTable(&b, "ROLLING\tSTATE", rows(s.Rollouts, func(r monitor.Rollout) string { return text.Line(r.String()) + "\t" + r.Message }))
	certificateTable(&b, s.Certificates)
	if len(s.Findings) > 0 {
		fmt.Fprintf(&b, "\n%s\n", s.Findings.Report())
	}
	if len(s.Forbidden) > 0 {
		fmt.Fprintf(&b, "\nThis picture is incomplete: you may not list and watch %s.\n", strings.Join(s.Forbidden, ", "))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func certificateTable(b *strings.Builder, certificates []spec.Certificate) {
	addTable(b, "CERTIFICATE\tEXPIRES\tLEFT\tRENEWED BY", rows(certificates, func(c spec.Certificate) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s", c.Name, c.NotAfter.Format(time.DateOnly), c.Left(time.Now()), cmp.Or(c.RenewedBy, "you"))
	}))
}
