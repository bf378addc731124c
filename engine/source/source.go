// Package source fetches charts and manifests from repositories, OCI
// registries, mirrors and the disk, and keeps what is pinned in a cache.
package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"meshup/engine/helm"
	"meshup/engine/problem"
)

// Ref names a chart. With Path, it is a local folder or .tgz. Otherwise Repo is
// an https://, http:// or oci:// URL, and an empty Version means the newest stable one.
type Ref struct{ Repo, Name, Version, Path string }

// Options say where a Source reads and caches.
type Options struct {
	// Mirror is a folder or URL that holds https://HOST/PATH and oci://HOST/PATH
	// at HOST/PATH. With one, nothing else is contacted.
	Mirror string
	// CacheDir defaults to MESHUP_CACHE_DIR, else meshup/charts in the user's cache.
	CacheDir string
}

// Source is safe for many goroutines, and fetches and loads each thing once.
type Source struct {
	mirror mirror
	cache  cache
	// patience is how long a host may stay silent.
	patience time.Duration

	remotes memo[*remote]
	indexes memo[index]
	tags    memo[[]release]
	charts  memo[archive]
	files   memo[[]byte]
}

// archive is a chart with the bytes it came in and its repository's spelling of its version.
type archive struct {
	chart   *helm.Chart
	data    []byte
	version string
}

// New does no I/O.
func New(o Options) *Source {
	m := mirror(o.Mirror)
	return &Source{mirror: m, cache: newCache(o.CacheDir, m), patience: 8 * time.Second}
}

// Chart loads a chart. A pinned one that is cached needs no network.
func (s *Source) Chart(ctx context.Context, ref Ref) (*helm.Chart, error) {
	a, err := s.archive(ctx, ref)
	return a.chart, err
}

// Versions lists a chart's stable versions, newest first, as the repository spells them.
func (s *Source) Versions(ctx context.Context, repo, name string) ([]string, error) {
	u, err := parseRepo(repo)
	if err != nil {
		return nil, err
	}
	releases, err := s.releases(ctx, u, name)
	return stable(releases), err
}

// File returns the manifest at a URL whose content never changes, and caches it
// for good. The error for a missing one matches fs.ErrNotExist.
func (s *Source) File(ctx context.Context, address string) ([]byte, error) {
	u, err := parseURL("the manifest's address", address, "https", "http")
	if err != nil {
		return nil, err
	}
	data, err := s.files.get(ctx, u.String(), func() ([]byte, error) {
		key := s.cache.key(u)
		if _, data, ok := s.cache.read(key); ok {
			return data, nil
		}
		data, err := s.read(ctx, u, u)
		if err != nil {
			return nil, err
		}
		// A proxy's sign-in page must not be cached for good.
		if len(data) == 0 || strings.HasPrefix(http.DetectContentType(data), "text/html") {
			return nil, problem.Problem{Object: s.where(u), Cause: "the answer is empty or a web page, not a manifest", Next: "check the URL and any proxy on the way"}
		}
		s.cache.write(key, "", data)
		return data, nil
	})
	return bytes.Clone(data), err
}

func (s *Source) archive(ctx context.Context, ref Ref) (archive, error) {
	if ref.Path != "" {
		return s.charts.get(ctx, "path\x00"+ref.Path, func() (archive, error) { return openLocal(ref.Path) })
	}
	repo, err := parseRepo(ref.Repo)
	if err != nil {
		return archive{}, err
	}
	if ref.Version == "" {
		if ref.Version, err = s.newest(ctx, repo, ref.Name); err != nil {
			return archive{}, err
		}
	}
	key := s.cache.key(repo, ref.Name, bare(ref.Version))
	return s.charts.get(ctx, key, func() (archive, error) {
		if version, data, ok := s.cache.read(key); ok {
			if chart, err := helm.OpenArchive(data); err == nil {
				return archive{chart, data, version}, nil
			}
		}
		version, data, err := s.download(ctx, repo, ref.Name, ref.Version)
		if err != nil {
			return archive{}, err
		}
		chart, err := helm.OpenArchive(data)
		if err != nil {
			return archive{}, s.damaged(repo, ref.Name, version, "the archive is not a valid chart: "+err.Error())
		}
		s.cache.write(key, version, data)
		return archive{chart, data, version}, nil
	})
}

func openLocal(path string) (archive, error) {
	chart, err := helm.OpenPath(path)
	if err != nil {
		return archive{}, problem.Problem{Object: "chart " + path, Cause: err.Error(), Next: "name a folder that holds Chart.yaml, or a chart's .tgz"}
	}
	return archive{chart: chart}, nil
}

func (s *Source) newest(ctx context.Context, repo *url.URL, name string) (string, error) {
	releases, err := s.releases(ctx, repo, name)
	if err != nil {
		return "", err
	}
	if versions := stable(releases); len(versions) > 0 {
		return versions[0], nil
	}
	return "", problem.Problem{Object: "chart " + name, Cause: s.where(repo) + " has no stable version of it", Next: nearestVersions(releases, "")}
}

// isRegistry reports whether repo is reached by the OCI protocol. In a mirror it has an index like any other.
func (s *Source) isRegistry(repo *url.URL) bool { return repo.Scheme == "oci" && s.mirror == "" }

func (s *Source) releases(ctx context.Context, repo *url.URL, name string) ([]release, error) {
	if s.isRegistry(repo) {
		return s.registryReleases(ctx, repo, name)
	}
	return s.indexReleases(ctx, repo, name)
}

// download returns a chart's verified archive, and its version as the repository spells it.
func (s *Source) download(ctx context.Context, repo *url.URL, name, version string) (string, []byte, error) {
	if s.isRegistry(repo) {
		return s.registryDownload(ctx, repo, name, version)
	}
	return s.indexDownload(ctx, repo, name, version)
}

func (s *Source) damaged(repo *url.URL, name, version, cause string) error {
	return problem.Problem{
		Object: fmt.Sprintf("chart %s %s from %s", name, version, s.where(repo)), Cause: cause,
		Next: cmp.Or(s.mirror.advice(), "try again; if it stays so, tell the repository's owner"),
	}
}
