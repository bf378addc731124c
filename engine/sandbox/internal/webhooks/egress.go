// Package webhooks answers every connection that the API server makes into the cluster:
// admission and conversion webhooks, aggregated APIs and the kubelets. It dials nothing.
package webhooks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/fault"
	"meshup/engine/sandbox/internal/nodes"
	"meshup/engine/sandbox/internal/pki"
)

// Server is the far end of the API server's egress socket.
type Server struct {
	cluster    *cluster.Cluster
	kubelet    http.Handler
	servicesAt func(ip string) []*corev1.Service
	nodesAt    func(ip string) []*corev1.Node

	tunnels  *tunnelListener
	outer    *http.Server // takes CONNECT requests
	inner    *http.Server // serves what is sent through them
	ownCerts sync.Map     // host name to *pki.Pair
}

// tunnel is a connection that was accepted for a backend.
type tunnel struct {
	net.Conn
	handler http.Handler
}

type handlerKey struct{}

// Listen serves on a Unix socket until Stop.
func Listen(c *cluster.Cluster, socket string, kubelet http.Handler) (*Server, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	s := &Server{cluster: c, kubelet: kubelet, tunnels: newTunnelListener(listener.Addr())}
	s.servicesAt = c.Services.Index("address", func(service *corev1.Service) []string { return service.Spec.ClusterIPs })
	s.nodesAt = cluster.Watch(c, c.Client.CoreV1().RESTClient(), "nodes", &corev1.Node{}).Index("address", nodeAddresses)

	silent := log.New(io.Discard, "", 0)
	s.outer = &http.Server{Handler: http.HandlerFunc(s.connect), ErrorLog: silent}
	s.inner = &http.Server{
		ErrorLog: silent,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, handlerKey{}, conn.(*tls.Conn).NetConn().(tunnel).handler)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Context().Value(handlerKey{}).(http.Handler).ServeHTTP(w, r)
		}),
	}
	// One call to a connection, so that each meets the pods, faults and certificate of its moment.
	s.inner.SetKeepAlivesEnabled(false)
	go func() { _ = s.outer.Serve(listener) }() // both return when Stop closes them
	go func() { _ = s.inner.Serve(s.tunnels) }()
	return s, nil
}

// Stop closes the socket and every connection.
func (s *Server) Stop() {
	_ = s.outer.Close()
	_ = s.inner.Close()
}

func nodeAddresses(node *corev1.Node) []string {
	var addresses []string
	for _, address := range node.Status.Addresses {
		addresses = append(addresses, address.Address)
	}
	return addresses
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	handler, cert, err := s.route(r.RequestURI)
	if err != nil {
		// The API server quotes the status line in its error.
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 dial tcp %s: %v\r\nContent-Length: 0\r\n\r\n", r.RequestURI, err)
		_ = conn.Close()
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // a broken connection fails the handshake next
	s.tunnels.offer(tls.Server(tunnel{Conn: conn, handler: handler}, &tls.Config{Certificates: []tls.Certificate{cert.TLS}}))
}

var errRefused = errors.New("connect: connection refused")

// route finds who answers at an address, as a real cluster's network would.
func (s *Server) route(address string) (http.Handler, *pki.Pair, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	if port == strconv.Itoa(nodes.KubeletPort) && len(s.nodesAt(host)) > 0 {
		cert, err := s.ownCertificate(host)
		return s.kubelet, cert, err
	}

	services := s.servicesAt(host)
	if len(services) == 0 {
		return nil, nil, errRefused
	}
	service, pod := services[0], s.cluster.Backend(services[0])
	if pod == nil || s.cluster.Faults.OnService(service, fault.LateWebhook) {
		return nil, nil, errRefused
	}

	cert := s.cluster.ServingSecret(service, pod)
	if signer, given := s.cluster.Signers.Load(pod.UID); given {
		cert, err = signer.(*pki.Pair).Serving(cluster.Host(service))
	} else if cert == nil {
		cert, err = s.ownCertificate(cluster.Host(service))
	}
	return &backend{cluster: s.cluster, service: service, pod: pod}, cert, err
}

// ownCertificate stands for the one that a program makes for itself at start.
func (s *Server) ownCertificate(host string) (*pki.Pair, error) {
	if cert, ok := s.ownCerts.Load(host); ok {
		return cert.(*pki.Pair), nil
	}
	cert, err := s.cluster.CA.Serving(host)
	if err == nil {
		s.ownCerts.Store(host, cert)
	}
	return cert, err
}

// tunnelListener hands established tunnels to an http.Server.
type tunnelListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newTunnelListener(addr net.Addr) *tunnelListener {
	return &tunnelListener{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *tunnelListener) offer(conn net.Conn) {
	select {
	case l.conns <- conn:
	case <-l.closed:
		_ = conn.Close()
	}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnelListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *tunnelListener) Addr() net.Addr { return l.addr }
