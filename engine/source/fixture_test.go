package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// isolate hides the user's own logins and cache, and returns the folder that stands in for them.
func isolate(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(dir, "repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(dir, "registry.json"))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("MESHUP_CACHE_DIR", filepath.Join(dir, "cache"))
	return dir
}

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func cached(t *testing.T, home string) []string {
	entries, err := filepath.Glob(filepath.Join(home, "cache", "*"))
	require.NoError(t, err)
	return entries
}

func pack(t *testing.T, name, version string) []byte {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	files := tar.NewWriter(zipped)
	text := fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: name + "/Chart.yaml", Mode: 0o644, Size: int64(len(text))}))
	_, err := io.WriteString(files, text)
	require.NoError(t, err)
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())
	return buffer.Bytes()
}

// site is a chart repository that counts its requests.
type site struct {
	mu    sync.Mutex
	files map[string][]byte
	hits  map[string]int
}

// newSite lists the versions of a chart named demo.
func newSite(t *testing.T, versions ...string) *site {
	s := &site{files: map[string][]byte{"/index.yaml": []byte("apiVersion: v1\nentries:\n  demo:\n")}, hits: map[string]int{}}
	for _, version := range versions {
		data := pack(t, "demo", version)
		s.files["/demo-"+version+".tgz"] = data
		s.list(version, "demo-"+version+".tgz", digest(data))
	}
	return s
}

func (s *site) list(version, url, sum string) {
	s.files["/index.yaml"] = fmt.Appendf(s.files["/index.yaml"], "  - {version: %q, urls: [%q], digest: %q}\n", version, url, sum)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hits[r.URL.Path]++
	if data, ok := s.files[r.URL.Path]; ok {
		_, _ = w.Write(data)
	} else {
		http.NotFound(w, r)
	}
}

func unstarted(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := unstarted(t, handler)
	server.Start()
	return server
}

func withPassword(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// load returns the version of chart demo that a new Source gets.
func load(t *testing.T, o Options, repo, version string) (string, error) {
	chart, err := New(o).Chart(t.Context(), Ref{Repo: repo, Name: "demo", Version: version})
	if err != nil {
		return "", err
	}
	return chart.Version, nil
}

func requireLoads(t *testing.T, o Options, repo, version, want string) {
	t.Helper()
	got, err := load(t, o, repo, version)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
