// Package sandbox runs a throwaway Kubernetes cluster: a real etcd, API server, controller
// manager and scheduler, with simulated nodes, webhooks and operators. Containers never run.
// It needs neither root nor Docker, and connects to nothing but itself.
package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"meshup/engine/problem"
	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/controlplane"
	"meshup/engine/sandbox/internal/nodes"
	"meshup/engine/sandbox/internal/operators"
	"meshup/engine/sandbox/internal/proxy"
	"meshup/engine/sandbox/internal/traffic"
	"meshup/engine/sandbox/internal/webhooks"
)

// Sandbox is a running cluster. Its methods are safe for concurrent use.
type Sandbox struct {
	controlPlane *controlplane.ControlPlane
	cluster      *cluster.Cluster
	kubelet      *nodes.Kubelet
	proxy        *proxy.Proxy
	traffic      *traffic.Simulation

	stops    []func() // in the order of starting
	stopOnce sync.Once
}

// Start returns once the cluster can run pods. ctx bounds only the start: the cluster
// then lives until Stop, or until this process dies.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	if runtime.GOOS != "linux" {
		return nil, problem.Problem{
			Object: "sandbox",
			Cause:  "the sandbox is Linux only, as are the Kubernetes server programs that it runs",
			Next:   "run it in a Linux VM or container, or point meshup at a kind or minikube cluster",
		}
	}
	s := &Sandbox{}
	if err := s.start(ctx, opts); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context, opts Options) error {
	machines, err := opts.machines()
	if err != nil {
		return err
	}
	if s.controlPlane, err = controlplane.New(); err != nil {
		return err
	}
	s.stops = append(s.stops, s.controlPlane.Stop)

	if s.cluster, err = cluster.New(s.RESTConfig()); err != nil {
		return err
	}
	s.stops = append(s.stops, s.cluster.Stop)
	s.kubelet = nodes.NewKubelet(s.cluster, machines.Count, opts.PodStartDelay, operators.Register(s.cluster))
	nodes.AssignLoadBalancers(s.cluster)
	nodes.ProvisionVolumes(s.cluster)

	s.traffic = traffic.New(s.cluster)
	egress, err := webhooks.Listen(s.cluster, s.controlPlane.EgressSocket(), s.traffic.Beside(s.kubelet.Handler()))
	if err != nil {
		return err
	}
	s.stops = append(s.stops, egress.Stop)

	if s.proxy, err = proxy.Start(s.RESTConfig(), s.controlPlane.Serving.TLS, opts.Latency); err != nil {
		return err
	}
	s.stops = append(s.stops, s.proxy.Stop)
	if err := os.WriteFile(s.KubeconfigPath(), s.Kubeconfig(), 0o600); err != nil {
		return err
	}

	if err := s.controlPlane.Start(ctx); err != nil {
		return err
	}
	if err := nodes.Register(ctx, s.cluster, machines); err != nil {
		return err
	}
	if !opts.NoDefaultStorageClass {
		if err := nodes.CreateDefaultStorageClass(ctx, s.cluster); err != nil {
			return err
		}
	}
	return s.cluster.Start(ctx)
}

// Stop ends the cluster and removes its files. It may be called more than once.
func (s *Sandbox) Stop() {
	s.stopOnce.Do(func() {
		for _, stop := range slices.Backward(s.stops) {
			stop()
		}
	})
}

// Kubeconfig returns an administrator's self-contained kubeconfig, with the context "sandbox".
// Requests made with it are delayed by Options.Latency, recorded, and open to Intercept.
func (s *Sandbox) Kubeconfig() []byte { return s.KubeconfigFor("") }

// KubeconfigFor is like Kubeconfig, for a user who has only the rights that RBAC grants.
func (s *Sandbox) KubeconfigFor(user string, groups ...string) []byte {
	return s.controlPlane.Kubeconfig(s.proxy.URL, user, groups)
}

// KubeconfigPath names a private file that holds Kubeconfig until Stop.
func (s *Sandbox) KubeconfigPath() string { return filepath.Join(s.controlPlane.Dir, "kubeconfig") }

// RESTConfig returns an administrator's access for a test's own set-up and checks.
// Its requests are not delayed, recorded, intercepted or throttled.
func (s *Sandbox) RESTConfig() *rest.Config { return s.controlPlane.RESTConfig() }

// RestartAPIServer kills the API server, and returns once a new one is ready at the same
// address. Watches break, and meanwhile requests made with the kubeconfig get status 503.
func (s *Sandbox) RestartAPIServer(ctx context.Context) error {
	return s.controlPlane.RestartAPIServer(ctx)
}
