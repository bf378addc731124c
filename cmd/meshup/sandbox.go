package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"meshup/engine/kube"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/scene"
)

func (a *app) sandboxCommand() *cobra.Command {
	var kubeconfigOut, sceneName string
	var options sandbox.Options
	cmd := &cobra.Command{
		Use: "sandbox", Short: "Run the app on a throwaway local cluster", Args: cobra.NoArgs,
		Long: "Run the app on a throwaway local cluster: a real API server, controllers and scheduler, with simulated pods.\n" +
			"Your kubeconfig and meshup.yaml are never touched.",
		Example: "  meshup sandbox\n  meshup sandbox --scene upgrade\n  meshup sandbox --kubeconfig-out /tmp/sandbox.kubeconfig",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if kubeconfigOut == "" && !a.terminal {
				return problem.Problem{Cause: "the app needs a terminal", Next: "pass --kubeconfig-out FILE to only serve the cluster"}
			}
			if kubeconfigOut == "" && a.options.FileRequired {
				return problem.Problem{
					Object: "-f", Cause: "the sandbox's app never touches your files",
					Next: "serve it with --kubeconfig-out FILE, then run `meshup apply -f … --kubeconfig FILE`",
				}
			}
			if sceneName != "" && sceneName != scene.UpgradeName {
				return problem.Problem{Object: "--scene", Cause: fmt.Sprintf("there is no scene %q", sceneName), Next: "use upgrade"}
			}
			if options.Nodes == 0 { // the sandbox would take that for its default
				return problem.Problem{Object: "--nodes", Cause: "must be at least 1", Next: "leave it out for 3"}
			}
			if err := sandbox.CheckKubeconfigTarget(kubeconfigOut); err != nil {
				return err
			}
			a.warn("Starting the sandbox: a real Kubernetes control plane, with simulated pods.")
			box, err := sandbox.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer box.Stop()
			first := a.home
			if sceneName != "" {
				a.warn("Installing Istio %s and some apps. Their traffic is simulated, and %s fails on %s.", scene.From, scene.Breaks, scene.To)
				if err := scene.Upgrade(cmd.Context(), box, a.options); err != nil {
					return err
				}
				first = func(ctx context.Context) error { return a.canaryScreen(ctx, scene.Intro) }
			}
			if kubeconfigOut != "" {
				return a.serve(cmd.Context(), box, kubeconfigOut)
			}
			return a.appOn(cmd.Context(), box, first)
		},
	}
	cmd.Flags().StringVar(&kubeconfigOut, "kubeconfig-out", "", "only serve the cluster, and write its kubeconfig to this file")
	cmd.Flags().StringVar(&sceneName, "scene", "", "start with something to try: upgrade, a mesh with apps and simulated traffic")
	cmd.Flags().IntVar(&options.Nodes, "nodes", 3, "how many nodes it has")
	cmd.Flags().DurationVar(&options.PodStartDelay, "pod-start", time.Second, "how long a pod takes to start")
	cmd.Flags().DurationVar(&options.Latency, "latency", 0, "a delay to add to every request")
	return cmd
}

func (a *app) serve(ctx context.Context, box *sandbox.Sandbox, path string) error {
	if err := box.WriteKubeconfig(path); err != nil {
		return err
	}
	defer func() { _ = os.Remove(path) }()
	a.say("Ready. Use it with KUBECONFIG=%s; ctrl+c stops it.", path)
	<-ctx.Done()
	return nil
}

// appOn works in a folder of its own.
func (a *app) appOn(ctx context.Context, box *sandbox.Sandbox, first func(context.Context) error) error {
	dir, err := os.MkdirTemp("", "meshup-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(dir) }() // it stays if the wizard saved a file in it
	a.options.File, a.options.Simulated = filepath.Join(dir, ops.DefaultFile), true
	a.options.Connection = kube.Connection{Kubeconfig: box.KubeconfigPath()}
	err = first(ctx)
	if _, missing := os.Stat(a.options.File); missing == nil {
		a.say("The sandbox is gone. Its config is in %s; remove its `context` to use it elsewhere.", a.options.File)
	}
	return err
}
