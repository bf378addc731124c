package source

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	maxDownload = 128 << 20
	maxTries    = 4
	maxRedirect = 10
	// helmsPatience is Helm's limit for a request. Some repositories build their index on demand.
	helmsPatience = 2 * time.Minute
	// dialTimeout is far shorter, so that a network with no way out is soon named.
	dialTimeout = 10 * time.Second
)

var (
	errSilent   = errors.New("the host stopped answering")
	errTooLarge = fmt.Errorf("the download is larger than the limit of %d MiB", maxDownload>>20)
	errCutShort = errors.New("the download was cut short")

	passingStatuses = []int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}
)

type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// transport reads each answer whole, so that one broken midway is retried too.
// It limits silence rather than total time, so that a slow link still works.
type transport struct {
	base     http.RoundTripper
	patience time.Duration
	// private refuses plain HTTP beyond this machine.
	private bool
}

func newClient(config *tls.Config, patience time.Duration, private bool) *http.Client {
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second,
	}
	return &http.Client{
		Transport: transport{base, patience, private},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if len(via) >= maxRedirect {
				return errors.New("too many redirects")
			}
			next.Header.Del("Referer") // it would carry the query
			if !sameOrigin(next.URL, via[0].URL) {
				next.Header.Del("Authorization")
			}
			return nil
		},
	}
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.private && request.URL.Scheme != "https" && !isLoopback(request.URL) {
		return nil, fmt.Errorf("the registry sent meshup to %s without TLS", request.URL.Host)
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = 200*time.Millisecond, 2
	return backoff.Retry(request.Context(), func() (*http.Response, error) {
		response, err := t.attempt(request)
		if err != nil && !isPassing(err) {
			return nil, backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries))
}

func (t transport) attempt(original *http.Request) (response *http.Response, err error) {
	ctx, cancel := context.WithCancelCause(original.Context())
	defer cancel(nil)
	watchdog := time.AfterFunc(t.patience, func() { cancel(errSilent) })
	defer watchdog.Stop()

	request := original.Clone(ctx)
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}

	var body []byte
	if response, err = t.base.RoundTrip(request); err == nil {
		body, err = io.ReadAll(io.LimitReader(watched{response.Body, func() { watchdog.Reset(t.patience) }}, maxDownload+1))
		_ = response.Body.Close()
		if err != nil {
			err = errCutShort
		}
	}

	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case len(body) > maxDownload:
		return nil, errTooLarge
	case slices.Contains(passingStatuses, response.StatusCode):
		return nil, t.refusal(response)
	}
	response.Body, response.Request = io.NopCloser(bytes.NewReader(body)), original
	return response, nil
}

// refusal has the next try wait as long as the server asks, unless that is beyond the transport's patience.
func (t transport) refusal(response *http.Response) error {
	status := statusError(response.StatusCode)
	pause := retryAfter(response.Header.Get("Retry-After"))
	switch {
	case pause <= 0:
		return status
	case pause > t.patience:
		return backoff.Permanent(fmt.Errorf("%w, and asks for a pause of %s", status, pause.Round(time.Second)))
	}
	return fmt.Errorf("%w (%w)", status, &backoff.RetryAfterError{Duration: pause})
}

// retryAfter reads the header in either form: seconds, or a date.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32) // a missing or bad header asks for nothing
	return time.Duration(seconds) * time.Second
}

// isPassing reports a failure that another try may not meet. Silence is not one: it has had its time.
func isPassing(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsTemporary && !dns.IsTimeout
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "read" || op.Op == "write"
	}
	_, status := errors.AsType[statusError](err)
	return status || errors.Is(err, errCutShort) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// watched reports each sign of life from a reader.
type watched struct {
	io.Reader
	alive func()
}

func (w watched) Read(p []byte) (int, error) {
	w.alive()
	return w.Reader.Read(p)
}
