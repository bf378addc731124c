// Package proxy stands between clients and the API server, to delay, record and fail requests.
package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// maxRequests bounds the record; on reaching it the older half is dropped.
const maxRequests = 200_000

// Request is one call to the API server.
type Request struct {
	Method string
	Path   string
	// Query is the raw query string.
	Query string
	// Write is true if the request can change the cluster: it is no read, dry run, review or port forward.
	Write bool
}

// Proxy is a loopback TLS reverse proxy. It holds no credentials: clients' own pass through.
type Proxy struct {
	// URL is the address that clients use.
	URL string

	server    *http.Server
	transport http.RoundTripper
	upstream  http.Handler
	latency   time.Duration

	mu        sync.Mutex
	requests  []Request
	intercept func(Request) int
	// reachable ends with an outage, and takes the open requests with it.
	reachable context.Context
	cutOff    context.CancelFunc
}

// Start listens on a random loopback port and forwards to the API server of config.
func Start(config *rest.Config, cert tls.Certificate, latency time.Duration) (*Proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(config))
	if err != nil {
		return nil, err
	}

	upgrading := rest.AnonymousClientConfig(config)
	upgrading.NextProtos = []string{"http/1.1"}
	upgrades, err := rest.TransportFor(upgrading)
	if err != nil {
		return nil, err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	silent := log.New(io.Discard, "", 0)
	p := &Proxy{URL: "https://" + listener.Addr().String(), latency: latency, transport: transport}
	p.reachable, p.cutOff = context.WithCancel(context.Background())
	p.upstream = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     byUpgrade{transport, upgrades},
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeStatus(w, apierrors.NewServiceUnavailable(err.Error()).ErrStatus)
		},
	}
	p.server = &http.Server{
		Handler:   p,
		ErrorLog:  silent,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{cert}},
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: 1000},
	}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // returns when Stop closes it
	return p, nil
}

// Stop closes the listener and every connection.
func (p *Proxy) Stop() {
	_ = p.server.Close()
	utilnet.CloseIdleConnectionsFor(p.transport)
}

// Requests returns the recorded requests, oldest first.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Reset forgets the recorded requests.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// Intercept replaces the function that may answer a request with an error status.
func (p *Proxy) Intercept(decide func(Request) int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = decide
}

// Outage fails every request, open ones included, until end is called.
func (p *Proxy) Outage() (end func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cutOff()
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.reachable, p.cutOff = context.WithCancel(context.Background())
	})
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	reachable := p.reachable
	p.mu.Unlock()
	if reachable.Err() != nil {
		writeStatus(w, apierrors.NewServiceUnavailable("the sandbox's API server is away").ErrStatus)
		return
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(reachable, cancel)()
	p.upstream.ServeHTTP(w, r.WithContext(ctx))
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.RawQuery, Write: isWrite(r)}
	if decide := p.record(request); decide != nil {
		if code := decide(request); code != 0 {
			status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "", 0, false).ErrStatus
			if code == http.StatusConflict {
				status.Reason = metav1.StatusReasonConflict // rather than AlreadyExists, which a POST would get
			}
			status.Message = "the sandbox failed this request on purpose: " + http.StatusText(code)
			writeStatus(w, status)
			return
		}
	}
	select {
	case <-time.After(p.latency):
		p.forward(w, r)
	case <-r.Context().Done():
	}
}

func (p *Proxy) record(request Request) (intercept func(Request) int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.requests) == maxRequests {
		p.requests = slices.Delete(p.requests, 0, maxRequests/2)
	}
	p.requests = append(p.requests, request)
	return p.intercept
}

func isWrite(r *http.Request) bool {
	switch {
	case r.Method == http.MethodGet, r.Method == http.MethodHead, r.URL.Query().Has("dryRun"), strings.HasSuffix(r.URL.Path, "/portforward"):
		return false
	case strings.HasPrefix(r.URL.Path, "/apis/authorization.k8s.io/"), strings.HasPrefix(r.URL.Path, "/apis/authentication.k8s.io/"):
		return false
	case r.Method == http.MethodDelete:
		// A deletion carries its options in the body, as JSON or protobuf.
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var options metav1.DeleteOptions
		if err == nil {
			_, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options)
		}
		return err != nil || len(options.DryRun) == 0
	}
	return true
}

func writeStatus(w http.ResponseWriter, status metav1.Status) {
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // the client may have gone
}

// byUpgrade sends a request to change protocols over HTTP/1.1, since HTTP/2 has no such thing.
type byUpgrade struct{ usual, upgrades http.RoundTripper }

func (t byUpgrade) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Upgrade") != "" {
		return t.upgrades.RoundTrip(r)
	}
	return t.usual.RoundTrip(r)
}
