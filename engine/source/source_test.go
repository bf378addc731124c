package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachThingIsFetchedOnce(t *testing.T) {
	home := isolate(t)
	repo := newSite(t, "v1.9.0", "v1.10.0", "v2.0.0-rc.1")
	server := serve(t, repo)
	s := New(Options{})
	var group sync.WaitGroup
	for _, version := range []string{"", "1.10.0", "v1.10.0", "", "1.10.0"} {
		group.Go(func() {
			chart, err := s.Chart(t.Context(), Ref{Repo: server.URL + "/", Name: "demo", Version: version})
			if assert.NoError(t, err) {
				assert.Equal(t, "v1.10.0", chart.Version)
			}
		})
	}
	group.Wait()
	versions, err := s.Versions(t.Context(), server.URL, "demo")
	require.NoError(t, err)
	assert.Equal(t, []string{"v1.10.0", "v1.9.0"}, versions)
	assert.Equal(t, map[string]int{"/index.yaml": 1, "/demo-v1.10.0.tgz": 1}, repo.hits)

	require.NoError(t, os.Truncate(cached(t, home)[0], 100))
	requireLoads(t, Options{}, server.URL, "1.10.0", "v1.10.0")
	assert.Equal(t, 2, repo.hits["/demo-v1.10.0.tgz"], "a damaged entry is fetched again")
	server.Close()
	requireLoads(t, Options{}, server.URL, "1.10.0", "v1.10.0")
}

func TestBadChartsAreExplainedAndNotCached(t *testing.T) {
	home := isolate(t)
	repo := newSite(t, "1.0.0", "1.2.0")
	repo.files["/junk.tgz"] = []byte("junk")
	repo.list("3.0.0", "junk.tgz", "")
	repo.list("4.0.0", "demo-1.0.0.tgz", digest(nil))
	repo.list("5.0.0", "file://"+write(t, home, "own.tgz", string(pack(t, "demo", "5.0.0"))), "")
	server := serve(t, repo)
	for version, want := range map[string]string{
		"3.0.0": "not a valid chart", "4.0.0": "does not match the digest", "5.0.0": "no usable URL", "1.1.0": "1.2.0, 1.0.0",
	} {
		_, err := load(t, Options{}, server.URL, version)
		assert.ErrorContains(t, err, want)
	}
	_, err := New(Options{}).Chart(t.Context(), Ref{Repo: server.URL, Name: "dmeo"})
	assert.ErrorContains(t, err, `did you mean "demo"?`)
	assert.Empty(t, cached(t, home))
}

func TestLocalChart(t *testing.T) {
	home := isolate(t)
	chart, err := New(Options{}).Chart(t.Context(), Ref{Path: write(t, home, "own.tgz", string(pack(t, "own", "1.0.0")))})
	require.NoError(t, err)
	assert.Equal(t, "own", chart.Name)
	_, err = New(Options{}).Chart(t.Context(), Ref{Path: t.TempDir()})
	assert.ErrorContains(t, err, "Chart.yaml")
}

func TestFile(t *testing.T) {
	isolate(t)
	files := newSite(t)
	files.files["/crds.yaml"], files.files["/portal.yaml"] = []byte("kind: A\n"), []byte("<html>sign in</html>")
	server := serve(t, files)
	for range 2 {
		data, err := New(Options{}).File(t.Context(), server.URL+"/crds.yaml")
		require.NoError(t, err)
		assert.Equal(t, "kind: A\n", string(data))
	}
	assert.Equal(t, 1, files.hits["/crds.yaml"])
	_, err := New(Options{}).File(t.Context(), server.URL+"/gone.yaml")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = New(Options{}).File(t.Context(), server.URL+"/portal.yaml")
	assert.ErrorContains(t, err, "web page")
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	home := isolate(t)
	elsewhere := serve(t, withPassword(newSite(t, "2.0.0")))
	repo := newSite(t, "1.0.0")
	repo.list("2.0.0", elsewhere.URL+"/demo-2.0.0.tgz", "")
	repo.list("3.0.0", "moved.tgz", "")
	mux := http.NewServeMux()
	mux.Handle("/", repo)
	mux.Handle("/moved.tgz", http.RedirectHandler(elsewhere.URL+"/demo-2.0.0.tgz", http.StatusFound))
	server := serve(t, withPassword(mux))

	_, err := load(t, Options{}, server.URL, "1.0.0")
	require.ErrorContains(t, err, "helm repo add")
	entry := fmt.Sprintf("repositories:\n- name: own\n  url: %s/\n  username: ann\n  password: hunter2\n", server.URL)
	write(t, home, "repositories.yaml", entry)
	requireLoads(t, Options{}, server.URL, "1.0.0", "1.0.0")
	for _, version := range []string{"2.0.0", "3.0.0"} {
		_, err = load(t, Options{}, server.URL, version)
		require.ErrorContains(t, err, "401")
	}
	write(t, home, "repositories.yaml", entry+"  pass_credentials_all: true\n")
	requireLoads(t, Options{}, server.URL, "2.0.0", "2.0.0")
}

func TestCredentialsInAURLStaySecret(t *testing.T) {
	home := isolate(t)
	server := serve(t, withPassword(newSite(t, "1.0.0")))
	repo := strings.Replace(server.URL, "://", "://ann:hunter2@", 1) + "?token=hunter2"
	requireLoads(t, Options{}, repo, "1.0.0", "1.0.0")
	entry, err := os.ReadFile(cached(t, home)[0])
	require.NoError(t, err)
	assert.NotContains(t, string(entry), "hunter2")

	_, unknown := load(t, Options{}, repo, "9.0.0")
	_, invalid := load(t, Options{}, strings.Replace(repo, "hunter2@", "hunter2%@", 1), "9.0.0")
	server.Close()
	_, refused := load(t, Options{}, repo, "9.0.0")
	for _, err := range []error{unknown, invalid, refused} {
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	home := isolate(t)
	server := unstarted(t, newSite(t, "1.0.0"))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	_, err := load(t, Options{}, server.URL, "")
	require.ErrorContains(t, err, "--ca-file")

	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile := write(t, home, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	keyFile := write(t, home, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	write(t, home, "repositories.yaml",
		fmt.Sprintf("repositories: [{name: own, url: %q, caFile: %q, certFile: %[2]q, keyFile: %q}]", server.URL, certFile, keyFile))
	requireLoads(t, Options{}, server.URL, "", "1.0.0")
}

func TestPassingFailuresAreRetried(t *testing.T) {
	isolate(t)
	repo := newSite(t, "1.0.0")
	var requests, refusals atomic.Int32
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.Header().Set("Content-Length", "1000")
		default:
			repo.ServeHTTP(w, r)
		}
	}))
	requireLoads(t, Options{}, server.URL, "", "1.0.0")

	down := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refusals.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	_, err := load(t, Options{}, down.URL, "")
	assert.ErrorContains(t, err, "502")
	assert.EqualValues(t, maxTries, refusals.Load())
}

func TestSilenceAndCancellation(t *testing.T) {
	isolate(t)
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/midway") {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}))
	s := New(Options{})
	s.patience = 50 * time.Millisecond
	for _, path := range []string{"/", "/midway"} {
		_, err := s.Versions(t.Context(), server.URL+path, "demo")
		assert.ErrorContains(t, err, "stopped answering")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := New(Options{}).Chart(ctx, Ref{Repo: server.URL, Name: "demo", Version: "1.0.0"})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestSavedMirrorWorksAlone(t *testing.T) {
	isolate(t)
	assets := newSite(t, "2.0.0")
	assets.files["/v1/crds.yaml"] = []byte("kind: A\n")
	elsewhere := serve(t, assets)
	repo := newSite(t, "v1.0.0", "3.0.0")
	repo.list("2.0.0", elsewhere.URL+"/demo-2.0.0.tgz", "")
	server := serve(t, repo)
	dir, manifest := t.TempDir(), elsewhere.URL+"/v1/crds.yaml"
	for _, version := range []string{"1.0.0", "2.0.0", "1.0.0"} {
		require.NoError(t, New(Options{}).SaveMirror(t.Context(), dir, []Ref{
			{Repo: server.URL, Name: "demo", Version: version},
			{Path: "own"},
		}, []string{manifest}))
	}
	requireLoads(t, Options{}, server.URL, "3.0.0", "3.0.0")
	clear(repo.hits)
	clear(assets.hits)

	served := serve(t, withPassword(http.FileServer(http.Dir(dir))))
	for _, location := range []string{dir, strings.Replace(served.URL, "://", "://ann:hunter2@", 1)} {
		o := Options{Mirror: location}
		requireLoads(t, o, server.URL, "", "2.0.0")
		versions, err := New(o).Versions(t.Context(), server.URL, "demo")
		require.NoError(t, err)
		assert.Equal(t, []string{"2.0.0", "v1.0.0"}, versions)
		data, err := New(o).File(t.Context(), manifest)
		require.NoError(t, err)
		assert.Equal(t, "kind: A\n", string(data))
		_, err = New(o).File(t.Context(), manifest+".gone")
		assert.ErrorIs(t, err, fs.ErrNotExist)
		_, err = load(t, o, server.URL, "3.0.0")
		assert.ErrorContains(t, err, "meshup mirror", "upstream's cached copy is not the mirror's")
	}
	assert.Empty(t, repo.hits)
	assert.Empty(t, assets.hits)
}

func TestMirrorKeepsAnIndexInside(t *testing.T) {
	home := isolate(t)
	dir := filepath.Join(home, "mirror")
	data := pack(t, "demo", "1.0.0")
	write(t, home, "outside.tgz", string(data))
	repo := newSite(t)
	repo.list("1.0.0", "https://127.0.0.1:2/demo.tgz", "")
	repo.list("2.0.0", "%2e%2e/%2e%2e/outside.tgz", "")
	repo.list("3.0.0", "https://../outside.tgz", "")
	require.NoError(t, mirror(dir).saveFile("https://127.0.0.1:1/index.yaml", repo.files["/index.yaml"]))
	require.NoError(t, mirror(dir).saveFile("https://127.0.0.1:2/demo.tgz", data))

	requireLoads(t, Options{Mirror: dir}, "https://127.0.0.1:1", "1.0.0", "1.0.0")
	for version, want := range map[string]string{"2.0.0": "not found", "3.0.0": "no place in a mirror"} {
		_, err := load(t, Options{Mirror: dir}, "https://127.0.0.1:1", version)
		assert.ErrorContains(t, err, want)
	}
}

func TestAServerThatAsksForAPauseGetsIt(t *testing.T) {
	isolate(t)
	repo := newSite(t, "1.0.0")
	readyAt := sync.OnceValue(func() time.Time { return time.Now().Add(time.Second) })
	var refusals atomic.Int32
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/closed"):
			w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		case time.Now().Before(readyAt()):
			refusals.Add(1)
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			repo.ServeHTTP(w, r)
		}
	}))
	requireLoads(t, Options{}, server.URL, "1.0.0", "1.0.0")
	assert.EqualValues(t, 1, refusals.Load())

	_, err := load(t, Options{}, server.URL+"/closed", "1.0.0")
	assert.ErrorContains(t, err, "503 Service Unavailable, and asks for a pause of")
}

type slowly struct{ delay time.Duration }

func (s slowly) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-time.After(s.delay):
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func TestASlowRepositoryGetsAsLongAsHelmGivesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for delay, want := range map[time.Duration]error{119 * time.Second: nil, 121 * time.Second: errSilent} {
			patient := transport{base: slowly{delay}, patience: New(Options{}).patience}
			_, err := patient.RoundTrip(httptest.NewRequest(http.MethodGet, "http://127.0.0.1/index.yaml", nil))
			assert.ErrorIs(t, err, want, delay)
		}
	})
}

func TestARangeTakesTheNewestVersionInIt(t *testing.T) {
	isolate(t)
	repo := serve(t, newSite(t, "1.0.0", "v1.4.2", "1.5.0-rc.1", "2.0.0", "3.1", "3.1.5")).URL
	for within, want := range map[string]string{"^1.0": "v1.4.2", "1.0": "1.0.0", ">=1 <3": "2.0.0", "~1.5.0-0": "1.5.0-rc.1", "3.1": "3.1"} {
		requireLoads(t, Options{}, repo, within, want)
	}
	_, err := load(t, Options{}, repo, "^4")
	assert.ErrorContains(t, err, "has no version in the range ^4")
}
