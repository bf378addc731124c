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
	"slices"
	"strings"
	"time"

	"meshup/engine/helm"
	"meshup/engine/problem"
	"meshup/engine/versions"
)

// Ref names a chart. With Path, it is a local folder or .tgz. Otherwise Repo is
// an https://, http:// or oci:// URL, and an empty Version means the newest stable one.
// A range, such as ^1.0, means the newest in it.
type Ref struct{ Repo, Name, Version, Path string }

// Options say where a Source reads and caches.
type Options struct {
	// Mirror is a folder or URL that holds https://HOST/PATH and oci://HOST/PATH
	// at HOST/PATH. With one, nothing else is contacted.
	Mirror string
	// CacheDir defaults to MESHUP_CACHE_DIR, else meshup/charts in the user's cache.
	CacheDir string
	// CAFile holds more CAs to trust, for every repository, registry and mirror.
	CAFile string
}

// Source is safe for many goroutines, and fetches and loads each thing once.
type Source struct {
	mirror mirror
	cache  cache
	caFile string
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
	// mismatch is set when the bytes are not those that the index lists. Such an archive is never cached.
	mismatch error
}

// New does no I/O.
func New(o Options) *Source {
	m := mirror(o.Mirror)
	return &Source{mirror: m, cache: newCache(o.CacheDir, m), caFile: o.CAFile, patience: helmsPatience}
}

// CheckDigest names the refusal of a chart whose archive is not the one that its repository's index lists.
const CheckDigest problem.Check = "chart-digest"

// Chart loads a chart. A pinned one that is cached needs no network.
func (s *Source) Chart(ctx context.Context, ref Ref) (*helm.Chart, error) {
	a, err := s.verifiedArchive(ctx, ref)
	return a.chart, err
}

// ChartWithDoubts is Chart for a caller whose user can accept CheckDigest. The chart must not be installed unless they do.
func (s *Source) ChartWithDoubts(ctx context.Context, ref Ref) (*helm.Chart, problem.List, error) {
	a, err := s.archive(ctx, ref)
	doubts := problem.From(a.mismatch)
	for i := range doubts {
		doubts[i].Check = CheckDigest
	}
	return a.chart, doubts, err
}

func (s *Source) verifiedArchive(ctx context.Context, ref Ref) (archive, error) {
	a, err := s.archive(ctx, ref)
	if a.mismatch != nil {
		return archive{}, a.mismatch
	}
	return a, err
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
			return nil, problem.Problem{
				Object: s.where(u), Cause: "the answer is empty or a web page, not a manifest", Next: "check the URL and any proxy on the way",
			}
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
	if ref.Version == "" || versions.IsRange(ref.Version) {
		if ref.Version, err = s.newest(ctx, repo, ref.Name, ref.Version); err != nil {
			return archive{}, err
		}
	}

	key := s.cache.key(repo, ref.Name, bare(ref.Version))
	return s.charts.get(ctx, key, func() (archive, error) {
		if version, data, ok := s.cache.read(key); ok {
			if chart, err := helm.OpenArchive(data); err == nil {
				return archive{chart: chart, data: data, version: version}, nil
			}
		}

		a, err := s.download(ctx, repo, ref.Name, ref.Version)
		if err != nil {
			return archive{}, err
		}
		if a.chart, err = helm.OpenArchive(a.data); err != nil {
			return archive{}, s.damaged(repo, ref.Name, a.version, "the archive is not a valid chart: "+err.Error())
		}
		if a.mismatch == nil {
			s.cache.write(key, a.version, a.data)
		}
		return a, nil
	})
}

func openLocal(path string) (archive, error) {
	chart, err := helm.OpenPath(path)
	if err != nil {
		return archive{}, problem.Problem{Object: "chart " + path, Cause: err.Error(), Next: "name a folder that holds Chart.yaml, or a chart's .tgz"}
	}
	return archive{chart: chart}, nil
}

// newest picks as Helm does: the version that is spelled like the range, else the newest in it. No range means any stable version.
func (s *Source) newest(ctx context.Context, repo *url.URL, name, within string) (string, error) {
	releases, err := s.releases(ctx, repo, name)
	if err != nil {
		return "", err
	}
	if within != "" && slices.ContainsFunc(releases, func(r release) bool { return bare(r.Version) == bare(within) }) {
		return within, nil
	}
	for _, version := range newestFirst(releases) {
		if versions.InRange(version.Original(), cmp.Or(within, "*")) {
			return version.Original(), nil
		}
	}

	if within != "" {
		return "", s.unknownVersion(repo, name, "in the range "+within, releases)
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

// download returns a chart's archive, yet to be opened.
func (s *Source) download(ctx context.Context, repo *url.URL, name, version string) (archive, error) {
	if s.isRegistry(repo) {
		version, data, err := s.registryDownload(ctx, repo, name, version)
		return archive{data: data, version: version}, err
	}
	return s.indexDownload(ctx, repo, name, version)
}

func (s *Source) damaged(repo *url.URL, name, version, cause string) error {
	return problem.Problem{
		Object: fmt.Sprintf("chart %s %s from %s", name, version, s.where(repo)), Cause: cause,
		Next: cmp.Or(s.mirror.advice(), "try again; if it stays so, tell the repository's owner"),
	}
}
