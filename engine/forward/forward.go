// Package forward reaches a pod's port through the API server, from loopback only.
package forward

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"meshup/engine/kube"
)

// Loopback is the only address that a tunnel listens on.
const Loopback = "127.0.0.1"

// patience bounds the opening of a tunnel, which a node that is down never answers.
const patience = 15 * time.Second

// Target is a port of a pod.
type Target struct {
	Namespace, Pod string
	Port           int
}

func (t Target) String() string {
	return fmt.Sprintf("port %d of Pod %s/%s", t.Port, t.Namespace, t.Pod)
}

// Tunnel is an open port forward.
type Tunnel struct {
	// Port is the local one.
	Port int
	// Ended is closed once the tunnel has been closed, or has lost its pod.
	Ended <-chan struct{}
	Close func()
}

// URL is the address of a path behind the tunnel.
func (t *Tunnel) URL(path string) string {
	return fmt.Sprintf("http://%s:%d%s", Loopback, t.Port, path)
}

// Open forwards a local port, or for 0 any free one, until ctx ends or the tunnel is closed.
func Open(ctx context.Context, cluster *kube.Cluster, target Target, localPort int) (*Tunnel, error) {
	dialer, err := dialerFor(cluster, target)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	ready, ended := make(chan struct{}), make(chan struct{})
	ports := []string{fmt.Sprintf("%d:%d", localPort, target.Port)}
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(ctx, dialer, []string{Loopback}, ports, ready, io.Discard, io.Discard)
	if err != nil {
		stop()
		return nil, err
	}

	failed := make(chan error, 1)
	go func() {
		defer close(ended)
		failed <- forwarder.ForwardPorts()
	}()
	select {
	case <-ready:
	case err = <-failed:
		stop()
		return nil, cmp.Or(err, context.Cause(ctx))
	case <-ctx.Done():
		stop()
		return nil, context.Cause(ctx)
	case <-time.After(patience):
		stop()
		return nil, fmt.Errorf("no answer within %s", patience)
	}

	bound, err := forwarder.GetPorts()
	if err != nil {
		stop()
		return nil, err
	}
	return &Tunnel{Port: int(bound[0].Local), Ended: ended, Close: stop}, nil
}

// dialerFor tries WebSocket and then SPDY, as kubectl does: some proxies in front of an API server pass only one of them.
func dialerFor(cluster *kube.Cluster, target Target) (httpstream.Dialer, error) {
	address := cluster.Typed.CoreV1().RESTClient().Post().Namespace(target.Namespace).Resource("pods").Name(target.Pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(cluster.Config)
	if err != nil {
		return nil, err
	}
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, cluster.Config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	refused := func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) }
	return portforward.NewFallbackDialerForStreaming(webSocket, plain, refused), nil
}
