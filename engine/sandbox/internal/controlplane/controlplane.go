// Package controlplane runs a real etcd, API server, controller manager and scheduler
// as child processes that listen only on loopback and Unix sockets.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"meshup/engine/sandbox/internal/pki"
)

const (
	startTimeout = 3 * time.Minute
	// etcd takes a Unix socket's name in the form host:port, relative to its working directory.
	etcdSocket     = "etcd:0"
	etcdPeerSocket = "peer:0"
)

// ControlPlane is the four programs and the folder that holds their state.
type ControlPlane struct {
	// Dir is private to the user, and is removed by Stop.
	Dir string
	// Serving is the API server's certificate, valid for 127.0.0.1.
	Serving *pki.Pair

	ca        *pki.Pair
	token     string
	port      string
	programs  map[string]string
	removeDir func()
	client    kubernetes.Interface

	mu      sync.Mutex
	running map[string]*process
}

// New prepares the folder and the credentials, and starts nothing.
func New() (*ControlPlane, error) {
	c := &ControlPlane{token: rand.Text(), running: map[string]*process{}}
	var err error
	if c.programs, err = findPrograms(); err != nil {
		return nil, err
	}
	if c.ca, err = pki.NewCA("meshup sandbox"); err != nil {
		return nil, err
	}
	if c.Serving, err = c.ca.Serving("127.0.0.1", "localhost"); err != nil {
		return nil, err
	}
	if c.port, err = freePort(); err != nil {
		return nil, err
	}
	if c.client, err = kubernetes.NewForConfig(c.RESTConfig()); err != nil {
		return nil, err
	}
	if c.Dir, c.removeDir, err = newFolder(); err != nil {
		return nil, err
	}
	if err := c.writeFiles(); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// freePort picks from below the ephemeral range, so that no outgoing connection
// takes the port before the API server binds it, or while that restarts.
func freePort() (string, error) {
	var err error
	for range 100 {
		port := strconv.Itoa(15000 + mathrand.IntN(17000))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", fmt.Errorf("finding a free loopback port: %w", err)
}

// EgressSocket is where the API server sends every connection that it would make into the cluster.
func (c *ControlPlane) EgressSocket() string { return filepath.Join(c.Dir, "egress.sock") }

// RESTConfig returns an administrator's unthrottled access, straight to the API server.
func (c *ControlPlane) RESTConfig() *rest.Config {
	return &rest.Config{
		Host:            "https://127.0.0.1:" + c.port,
		BearerToken:     c.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.CertPEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

// Start returns once the API server is ready and the controllers are at work.
func (c *ControlPlane) Start(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.run(etcd, etcdFlags()); err != nil {
		return err
	}
	err := c.await(ctx, "etcd", func(context.Context) error {
		_, err := os.Stat(filepath.Join(c.Dir, etcdSocket))
		return err
	})
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	if err := errors.Join(c.run(controllerManager, controllerManagerFlags()), c.run(scheduler, clientFlags())); err != nil {
		return err
	}

	return c.await(ctx, "the controller manager", func(ctx context.Context) error {
		_, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// RestartAPIServer kills the API server and waits for a new one at the same address.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, ok := c.running[apiServer]
	if !ok {
		return errors.New("the sandbox has been stopped")
	}
	old.kill()
	return c.startAPIServer(ctx)
}

// Stop kills the programs and removes their folder.
func (c *ControlPlane) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.running {
		p.kill()
	}
	clear(c.running)
	c.removeDir()
}

func (c *ControlPlane) startAPIServer(ctx context.Context) error {
	if err := c.run(apiServer, c.apiServerFlags()); err != nil {
		return err
	}
	return c.await(ctx, "the API server", func(ctx context.Context) error {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func (c *ControlPlane) run(name string, args []string) error {
	p, err := startProcess(c.Dir, c.programs[name], args...)
	if err == nil {
		c.running[name] = p
	}
	return err
}

// await repeats check until it passes, and gives up at once if a program exits.
func (c *ControlPlane) await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, p := range c.running {
		go p.watch(ctx, fail)
	}
	var last error
	err := wait.PollUntilContextTimeout(ctx, 40*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("%s was not ready after %s: %w", what, startTimeout, last)
	}
}
