package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"

	"meshup/engine/helm"
	"meshup/engine/problem"
)

// remote is the way to one repository: its client and its credentials.
type remote struct {
	client *http.Client
	home   *url.URL
	access helm.RepositoryAccess
}

// remote finds Helm's settings for home, or else for the others. A user in the URL wins over Helm's.
func (s *Source) remote(ctx context.Context, home *url.URL, others ...string) (*remote, error) {
	return s.remotes.get(ctx, home.String(), func() (*remote, error) {
		access, err := helm.FindRepositoryAccess(append([]string{home.String(), anonymous(home).String()}, others...)...)
		if err != nil {
			return nil, err
		}
		if s.caFile != "" {
			if access.TLS, err = alsoTrusting(access.TLS, s.caFile); err != nil {
				return nil, err
			}
		}
		if home.User != nil {
			access.Username = home.User.Username()
			access.Password, _ = home.User.Password()
		}
		return &remote{newClient(access.TLS, s.patience, home.Scheme == "oci"), home, access}, nil
	})
}

// alsoTrusting adds the CAs in a file to those that config, which may be nil, trusts.
func alsoTrusting(config *tls.Config, caFile string) (*tls.Config, error) {
	config = cmp.Or(config, &tls.Config{})
	refusal := problem.Problem{Object: "--ca-file " + caFile, Next: "name a file that holds the CA's certificate in PEM"}

	certificates, err := os.ReadFile(caFile)
	if err == nil && config.RootCAs == nil {
		config.RootCAs, err = x509.SystemCertPool()
	}
	if err != nil {
		refusal.Cause = err.Error()
		return nil, refusal
	}
	if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(certificates, []byte("\uFEFF"))) {
		refusal.Cause = "holds no PEM certificate"
		return nil, refusal
	}
	return config, nil
}

// read returns what target holds, by way of the mirror if there is one. home is
// the repository that led to target, whose credentials apply.
func (s *Source) read(ctx context.Context, home, target *url.URL) ([]byte, error) {
	data, err := s.route(ctx, home, target)
	if err != nil {
		return nil, s.explain(target, err)
	}
	return data, nil
}

func (s *Source) route(ctx context.Context, home, target *url.URL) ([]byte, error) {
	var others []string
	switch {
	case s.mirror.isFolder():
		file, err := s.mirror.file(target)
		if err != nil {
			return nil, err
		}
		return os.ReadFile(file)
	case s.mirror != "":
		root, err := s.mirror.root()
		if err != nil {
			return nil, err
		}
		if home, err = s.mirror.url(home); err != nil {
			return nil, err
		}
		if target, err = s.mirror.url(target); err != nil {
			return nil, err
		}
		others = []string{anonymous(root).String()}
	}

	r, err := s.remote(ctx, home, others...)
	if err != nil {
		return nil, err
	}
	return r.get(ctx, target)
}

func (r *remote) get(ctx context.Context, target *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "meshup")
	if path.Ext(target.Path) != ".yaml" {
		// Some servers label a .tgz as gzip-encoded, and it would be unpacked before its digest is checked.
		request.Header.Set("Accept-Encoding", "identity")
	}
	if r.access.Username+r.access.Password != "" && (r.access.PassCredentials || sameOrigin(r.home, target)) {
		request.SetBasicAuth(r.access.Username, r.access.Password)
	}

	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	return io.ReadAll(response.Body)
}

// missing is a problem that also matches fs.ErrNotExist.
type missing struct{ problem.Problem }

func (m missing) Unwrap() []error { return []error{m.Problem, fs.ErrNotExist} }

// explain turns a failure to read target into a problem that holds no credential.
func (s *Source) explain(target *url.URL, err error) error {
	if known, ok := errors.AsType[problem.Problem](err); ok {
		return known
	}
	for wrapped, ok := errors.AsType[*url.Error](err); ok; wrapped, ok = errors.AsType[*url.Error](err) {
		err = wrapped.Err // its own text repeats the whole URL
	}
	if broken, ok := errors.AsType[*net.OpError](err); ok && broken.Source != nil {
		// This end's port differs on each connection, and would make one failure look like many.
		err = &net.OpError{Op: broken.Op, Net: broken.Net, Addr: broken.Addr, Err: broken.Err}
	}

	p := problem.Problem{
		Object: s.where(target), Cause: err.Error(),
		Next: "check the address, the network and HTTPS_PROXY; without a network, use --mirror",
	}
	if s.mirror != "" {
		p.Next = "check that the mirror can be read from here"
	}

	status, _ := errors.AsType[statusError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case status == http.StatusNotFound || errors.Is(err, fs.ErrNotExist):
		p.Cause, p.Next = "not found", cmp.Or(s.mirror.advice(), "check the address and the version")
		return missing{p}
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && s.isRegistry(target):
		p.Next = "check the chart's name, and sign in with `helm registry login " + target.Host + "`"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		p.Next = "give Helm the credentials with `helm repo add NAME URL --username USER`"
	case status != 0:
		p.Next = "try again later, or use another mirror or repository"
	case untrusted:
		p.Next = "trust its CA with --ca-file FILE"
	}

	// A mirror that cannot be reached or trusted fails alike for every path.
	_, unreachable := errors.AsType[*net.OpError](err)
	if root, err := s.mirror.root(); err == nil && (unreachable || untrusted) {
		p.Object = display(root)
	}
	return p
}

// where names the place that u is really read from.
func (s *Source) where(u *url.URL) string {
	if s.mirror.isFolder() {
		if file, err := s.mirror.file(u); err == nil {
			return file
		}
	} else if mirrored, err := s.mirror.url(u); err == nil {
		return display(mirrored)
	}
	return display(u)
}
