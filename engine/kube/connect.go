// Package kube is meshup's connection to one cluster: shared clients, the kinds
// that the cluster serves, and reads and writes that ride out passing errors.
package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // OIDC in a kubeconfig
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"meshup/engine/problem"
)

const connectTimeout = 5 * time.Second

// Connection holds kubectl's connection flags.
type Connection struct {
	Kubeconfig, Context, Server, Token, CertificateAuthority string
	// As and AsGroups are whom to impersonate.
	As       string
	AsGroups []string
	// NoPrompt keeps a credential plugin from reading the terminal.
	NoPrompt bool
}

// Cluster is a connected cluster. It is safe for concurrent use.
type Cluster struct {
	Context string
	Server  string
	// Version is the API server's, such as v1.34.3-gke.100.
	Version string
	// Kubeconfig is a value for $KUBECONFIG that leads a program in any folder to the same files.
	Kubeconfig string

	Config   *rest.Config
	Typed    kubernetes.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	Kinds    *Kinds

	discovery *discovery.DiscoveryClient
	clockSkew atomic.Int64
	fence     atomic.Pointer[Fence]
}

func (c Connection) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = c.Kubeconfig, nil, false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.Context}
	overrides.ClusterInfo.Server = c.Server
	overrides.ClusterInfo.CertificateAuthority = c.CertificateAuthority
	overrides.AuthInfo.Token = c.Token
	overrides.AuthInfo.Impersonate, overrides.AuthInfo.ImpersonateGroups = c.As, c.AsGroups
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Contexts lists the kubeconfig's contexts and names the one in use, without any network.
func (c Connection) Contexts() (all []string, current string, err error) {
	raw, err := c.loader().RawConfig()
	if err != nil {
		return nil, "", problem.Problem{Object: "kubeconfig", Cause: err.Error(), Next: "fix the file, or name another with --kubeconfig or KUBECONFIG"}
	}
	return slices.Sorted(maps.Keys(raw.Contexts)), cmp.Or(c.Context, raw.CurrentContext), nil
}

func (c Connection) restConfig() (*rest.Config, string, error) {
	all, current, err := c.Contexts()
	if err != nil {
		return nil, "", err
	}
	config, err := c.loader().ClientConfig()
	switch {
	case err == nil:
		return config, current, nil
	case len(all) == 0:
		return nil, "", problem.Problem{
			Object: "kubeconfig", Cause: "none found, so there is no cluster to work on",
			Next: "set KUBECONFIG or pass --kubeconfig; `meshup sandbox` tries meshup without a cluster",
		}
	case !slices.Contains(all, current):
		cause := fmt.Sprintf("has no context %q", current)
		if current == "" {
			cause = "has no current context"
		}
		return nil, "", problem.Problem{Object: "kubeconfig", Cause: cause, Next: "pass --context with one of: " + strings.Join(all, ", ")}
	}
	return nil, "", problem.Problem{Object: "context " + current, Cause: err.Error(), Next: "fix it in the kubeconfig, or pass another with --context"}
}

// Connect proves that the cluster answers and accepts the credentials, within
// seconds, and learns which kinds it serves.
func Connect(ctx context.Context, conn Connection) (*Cluster, error) {
	config, name, err := conn.restConfig()
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = conn.NoPrompt
		config.ExecProvider.StdinUnavailableMessage = "sign in first, for instance by running `kubectl version`"
	}
	cluster, err := ConnectWith(ctx, config, name)
	if err != nil {
		return nil, err
	}
	cluster.Kubeconfig = conn.files()
	return cluster, nil
}

func (c Connection) files() string {
	var files []string
	for _, file := range c.loader().ConfigAccess().GetLoadingPrecedence() {
		absolute, _ := filepath.Abs(file) // without a working directory, a relative one could not have been read
		files = append(files, absolute)
	}
	return strings.Join(files, string(filepath.ListSeparator))
}

// ConnectWith is Connect for a config that is already at hand, with the name to show for it.
func ConnectWith(ctx context.Context, config *rest.Config, name string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	c := &Cluster{Context: cmp.Or(name, config.Host), Server: config.Host, Config: config}
	config.QPS = -1 // the server's priority and fairness does the limiting; callers bound their own concurrency
	config.UserAgent = "meshup"
	config.WarningHandlerWithContext = warningRelay{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next, c} })
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fencedTransport{next, c} })
	timeout := connectTimeout
	if config.ExecProvider != nil {
		timeout = 2 * time.Minute // the plugin may be waiting for a sign-in in a browser
	}
	if err := c.makeClients(); err != nil {
		return nil, c.explain(err)
	}

	attempt, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := c.discover(attempt); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, c.explain(err)
	}
	return c, nil
}

func (c *Cluster) makeClients() error {
	shared, err := rest.HTTPClientFor(c.Config)
	if err != nil {
		return err
	}
	protobuf := rest.CopyConfig(c.Config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	protobuf.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	var typedErr, dynamicErr, metadataErr, discoveryErr error
	c.Typed, typedErr = kubernetes.NewForConfigAndClient(protobuf, shared)
	c.Dynamic, dynamicErr = dynamic.NewForConfigAndClient(c.Config, shared)
	c.Metadata, metadataErr = metadata.NewForConfigAndClient(c.Config, shared)
	c.discovery, discoveryErr = discovery.NewDiscoveryClientForConfigAndClient(c.Config, &http.Client{Transport: withoutCoreIndex{shared.Transport}})
	return errors.Join(typedErr, dynamicErr, metadataErr, discoveryErr)
}

func (c *Cluster) explain(err error) problem.Problem {
	p := problem.Problem{Object: fmt.Sprintf("cluster %s (%s)", c.Context, c.Server)}
	if c.Context == c.Server {
		p.Object = "cluster " + c.Server
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	message := err.Error()
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err), strings.Contains(message, "tls: expired certificate"):
		p.Cause = "refused the credentials; they may have expired"
		p.Next = "sign in again, or pass another --context or --token"
	case strings.Contains(message, "getting credentials"):
		p.Cause, p.Evidence = "its credential plugin failed", strings.Split(message, "\n")
		p.Next = "sign in again; `kubectl version` shows what the plugin needs"
	case untrusted:
		p.Cause, p.Evidence = "its certificate is not trusted", []string{message}
		p.Next = "fetch a fresh kubeconfig, or pass --certificate-authority"
	default:
		p.Cause, p.Evidence = "cannot be reached", []string{message}
		p.Next = "check the network or VPN and that the cluster is running, or pass another --context"
	}
	return p
}

// Now is the API server's time, to the second. Machines that share a lock
// agree on it even when their own clocks do not.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.clockSkew.Load())) }

type clockReader struct {
	next    http.RoundTripper
	cluster *Cluster
}

func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || !strings.HasSuffix(request.URL.Path, "/version") {
		return response, err
	}
	// The header has whole seconds, so a smaller difference is not skew.
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && time.Until(date).Abs() > 2*time.Second {
		r.cluster.clockSkew.Store(int64(time.Until(date)))
	}
	return response, nil
}
