package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"meshup/engine/forward"
	"meshup/engine/kube"
)

const (
	// mostReads bounds the pages that are being read at once, and mostTunnels the port forwards that stay open between reads.
	mostReads   = 16
	mostTunnels = 64
	readTimeout = 20 * time.Second
)

var errNoPod = errors.New("it has no ready pod with a proxy")

// pages reads from pods, through port forwards that it keeps for the next read.
type pages struct {
	lifetime context.Context
	cluster  *kube.Cluster
	client   *http.Client
	reads    chan struct{}

	mu      sync.Mutex
	tunnels map[forward.Target]*forward.Tunnel
}

func newPages(lifetime context.Context, cluster *kube.Cluster) *pages {
	client := &http.Client{
		Timeout: readTimeout,
		// This transport knows no proxy, and a pod's redirect must not send meshup anywhere else.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &pages{lifetime: lifetime, cluster: cluster, client: client, reads: make(chan struct{}, mostReads), tunnels: map[forward.Target]*forward.Tunnel{}}
}

func (p *pages) read(ctx context.Context, page Page, parse func(io.Reader) error) error {
	select {
	case p.reads <- struct{}{}:
		defer func() { <-p.reads }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	tunnel, err := p.borrow(page.Target)
	if err != nil {
		return explain(page, err)
	}
	if err := p.get(ctx, tunnel.URL(page.Path), parse); err != nil {
		tunnel.Close()
		return explain(page, err)
	}
	p.giveBack(page.Target, tunnel)
	return nil
}

func (p *pages) get(ctx context.Context, url string, parse func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return errors.New("it does not answer") // the error names only the tunnel's end on this machine
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return errors.New("it answers " + response.Status)
	}
	return parse(response.Body)
}

// borrow takes a tunnel for one read, so that no other read can close it meanwhile.
func (p *pages) borrow(target forward.Target) (*forward.Tunnel, error) {
	p.mu.Lock()
	tunnel := p.tunnels[target]
	delete(p.tunnels, target)
	p.mu.Unlock()
	if tunnel != nil && !isClosed(tunnel.Ended) {
		return tunnel, nil
	}
	return forward.Open(p.lifetime, p.cluster, target, 0)
}

func (p *pages) giveBack(target forward.Target, tunnel *forward.Tunnel) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tunnels[target] != nil || len(p.tunnels) >= mostTunnels {
		tunnel.Close()
		return
	}
	p.tunnels[target] = tunnel
}

func (p *pages) release(targets []forward.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, target := range targets {
		if tunnel := p.tunnels[target]; tunnel != nil {
			tunnel.Close()
			delete(p.tunnels, target)
		}
	}
}

func explain(page Page, err error) error {
	// client-go flattens the API server's refusal into text.
	if strings.Contains(strings.ToLower(err.Error()), "forbidden") {
		return fmt.Errorf("you may not create pods/portforward in namespace %s", page.Namespace)
	}
	return fmt.Errorf("%s: %w", page.Target, err)
}
