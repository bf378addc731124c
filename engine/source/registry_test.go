package source

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"oras.land/oras-go/v2"
	orasremote "oras.land/oras-go/v2/registry/remote"
)

// newRegistry holds the tags of charts/demo.
func newRegistry(t *testing.T, tags ...string) http.Handler {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	store, err := orasremote.NewRepository(serve(t, handler).Listener.Addr().String() + "/charts/demo")
	require.NoError(t, err)
	store.PlainHTTP = true
	for _, tag := range tags {
		layer, err := oras.PushBytes(t.Context(), store, "application/vnd.cncf.helm.chart.content.v1.tar+gzip", pack(t, "demo", versionOfTag(tag)))
		require.NoError(t, err)
		manifest, err := oras.PackManifest(t.Context(), store, oras.PackManifestVersion1_0, "application/vnd.cncf.helm.config.v1+json",
			oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}})
		require.NoError(t, err)
		require.NoError(t, store.Tag(t.Context(), manifest, tag))
	}
	return handler
}

func TestRegistry(t *testing.T) {
	isolate(t)
	server := serve(t, newRegistry(t, "v1.0.0", "1.1.0_build", "2.0.0-rc.1"))
	repo := "oci://" + server.Listener.Addr().String() + "/charts"
	requireLoads(t, Options{}, repo, "", "1.1.0+build")
	requireLoads(t, Options{}, repo, "1.0.0", "v1.0.0")
	_, err := load(t, Options{}, repo, "1.0.5")
	assert.ErrorContains(t, err, "1.1.0+build, v1.0.0")
	_, err = load(t, Options{}, repo+"/other", "1.0.0")
	assert.ErrorContains(t, err, "not found")

	pointing := newSite(t)
	pointing.list("1.0.0", repo+"/demo:v1.0.0", "")
	requireLoads(t, Options{}, serve(t, pointing).URL, "", "v1.0.0")

	dir := t.TempDir()
	require.NoError(t, New(Options{}).SaveMirror(t.Context(), dir, []Ref{{Repo: repo, Name: "demo"}}, nil))
	server.Close()
	requireLoads(t, Options{}, repo, "v1.0.0", "v1.0.0")
	requireLoads(t, Options{Mirror: dir, CacheDir: t.TempDir()}, repo, "", "1.1.0+build")
}

func TestRegistryLogins(t *testing.T) {
	home := isolate(t)
	host := serve(t, withPassword(newRegistry(t, "1.0.0"))).Listener.Addr().String()
	repo := "oci://" + host + "/charts"
	login := func(file, password string) string {
		return write(t, home, file, fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ann:"+password))))
	}
	login("config.json", "stale")
	_, err := load(t, Options{}, repo, "1.0.0")
	require.ErrorContains(t, err, "helm registry login")

	helmLogins := login("registry.json", "hunter2")
	requireLoads(t, Options{CacheDir: t.TempDir()}, repo, "1.0.0", "1.0.0")
	require.NoError(t, os.Truncate(helmLogins, 0))
	login("config.json", "hunter2")
	requireLoads(t, Options{CacheDir: t.TempDir()}, repo, "1.0.0", "1.0.0")
}

func TestARegistryWithItsOwnCA(t *testing.T) {
	home := isolate(t)
	server := unstarted(t, newRegistry(t, "1.0.0"))
	server.StartTLS()
	repo := "oci://" + server.Listener.Addr().String() + "/charts"

	_, err := load(t, Options{}, repo, "1.0.0")
	require.ErrorContains(t, err, "--ca-file")
	_, err = load(t, Options{CAFile: write(t, home, "junk.pem", "junk")}, repo, "1.0.0")
	require.ErrorContains(t, err, "holds no PEM certificate")

	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	asWindowsSavesIt := "\uFEFF" + strings.ReplaceAll(ca, "\n", "\r\n")
	requireLoads(t, Options{CAFile: write(t, home, "ca.pem", asWindowsSavesIt)}, repo, "^1", "1.0.0")
}
