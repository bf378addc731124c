package main

import (
	"strings"

	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/presets/spec"
)

func (a *app) certsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "certs", GroupID: groupOperate, Short: "Show when the mesh's certificates expire, and rotate Linkerd's", Args: cobra.NoArgs,
		Example: "  meshup certs\n  meshup certs -o json\n  meshup certs rotate issuer",
		RunE: func(cmd *cobra.Command, _ []string) error {
			certificates, err := a.session().Certificates(cmd.Context())
			if err != nil {
				return err
			}
			if a.json() {
				a.encodeIndented(map[string][]spec.Certificate{"certificates": append([]spec.Certificate{}, certificates...)}, "  ")
				return nil
			}
			var b strings.Builder
			certificateTable(&b, certificates)
			a.say("%s", strings.TrimSpace(b.String()))
			return nil
		},
	}
	rotate := &cobra.Command{
		Use: "rotate", Short: "Replace one kind of Linkerd's certificates", Args: cobra.NoArgs,
		Long:    "Replace one kind of Linkerd's certificates. It shows what it will write and restart, then asks.\nIf it is cut short, run it again.",
		Example: "  meshup certs rotate issuer",
		RunE: func(*cobra.Command, []string) error {
			return problem.Problem{Object: "meshup certs rotate", Cause: "needs to know what to rotate", Next: "add webhooks, issuer or anchor"}
		},
	}
	step := func(use, short, flags string, intent func() ops.Intent) *cobra.Command {
		sub := &cobra.Command{
			Use: use, Short: short, Example: "  meshup certs rotate " + use + flags, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				chosen := intent()
				chosen.Flags = a.flags
				return a.change(cmd.Context(), chosen)
			},
		}
		rotate.AddCommand(sub)
		return sub
	}
	step("webhooks", "Renew the webhooks' certificates; no workload is touched", " --yes", ops.RotateWebhooks)
	step("issuer", "Renew the issuer under the same trust anchor; no workload is touched", " --yes -o json", ops.RotateIssuer)
	anchor := step("anchor", "Move to a new trust anchor; every meshed workload restarts three times, in gated batches", " --batch-size 10",
		func() ops.Intent { return ops.RotateAnchor(a.flags) })
	a.addWriteFlags(rotate)
	a.addRestartFlags(anchor)
	cmd.AddCommand(rotate)
	return cmd
}
