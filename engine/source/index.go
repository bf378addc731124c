package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"meshup/engine/problem"
)

const indexFile = "index.yaml"

// index keeps only what is needed of an index.yaml, which can run to many megabytes.
type index struct {
	Entries map[string][]release `yaml:"entries"`
}

func (s *Source) indexReleases(ctx context.Context, repo *url.URL, name string) ([]release, error) {
	idx, err := s.indexes.get(ctx, repo.String(), func() (index, error) {
		address := repo.JoinPath(indexFile)
		data, err := s.read(ctx, repo, address)
		if err != nil {
			return index{}, err
		}
		var idx index
		if yaml.Unmarshal(data, &idx) != nil || idx.Entries == nil {
			return index{}, problem.Problem{
				Object: s.where(address), Cause: "not the index of a chart repository",
				Next: "check the repository's URL and any proxy on the way",
			}
		}
		return idx, nil
	})
	if err != nil {
		return nil, err
	}
	if releases := idx.Entries[name]; len(releases) > 0 {
		return releases, nil
	}

	names := slices.Sorted(maps.Keys(idx.Entries))
	p := problem.Problem{
		Object: "chart " + name, Cause: s.where(repo) + " has no chart of that name",
		Next: cmp.Or(s.mirror.advice(), "check the repository's URL"),
	}
	if nearest := problem.Nearest(name, names); nearest != "" && nearest != name {
		p.Next = fmt.Sprintf("did you mean %q?", nearest)
	} else if len(names) > 0 {
		p.Evidence = []string{"its charts include " + strings.Join(names[:min(len(names), 10)], ", ")}
	}
	return nil, p
}

func (s *Source) indexDownload(ctx context.Context, repo *url.URL, name, version string) (archive, error) {
	releases, err := s.indexReleases(ctx, repo, name)
	if err != nil {
		return archive{}, err
	}
	i := slices.IndexFunc(releases, func(r release) bool { return bare(r.Version) == bare(version) })
	if i < 0 {
		return archive{}, s.unknownVersion(repo, name, version, releases)
	}

	listed := releases[i]
	var a archive
	target := listed.address(repo)
	switch {
	case target == nil:
		err = s.damaged(repo, name, version, "the index gives no usable URL for it")
	case target.Scheme == "oci" && !listed.isRelative():
		// The index points into a registry, as oci://HOST/PATH/NAME:TAG.
		folder, last := path.Split(target.Path)
		chart, tag, _ := strings.Cut(last, ":")
		target.Path = strings.TrimRight(folder, "/")
		a, err = s.download(ctx, target, chart, cmp.Or(versionOfTag(tag), listed.Version))
	default:
		a.data, err = s.read(ctx, repo, target)
	}
	if err != nil {
		return archive{}, err
	}

	a.version = listed.Version
	if listed.Digest != "" && !strings.EqualFold(strings.TrimPrefix(listed.Digest, "sha256:"), digest(a.data)) {
		a.mismatch = s.damaged(repo, name, version, "the archive does not match the digest in the index")
	}
	return a, nil
}

func (r release) isRelative() bool { return !strings.Contains(r.URLs[0], "://") }

// address resolves the release's URL as Helm does. It is nil unless it names something to download.
func (r release) address(repo *url.URL) *url.URL {
	if len(r.URLs) == 0 {
		return nil
	}
	target, err := repo.JoinPath(indexFile).Parse(r.URLs[0])
	if err != nil || target.Host == "" {
		return nil
	}
	if r.isRelative() && target.RawQuery == "" && sameOrigin(repo, target) {
		target.RawQuery = repo.RawQuery
	}
	// A mirrored registry that pointed into a registry could send us round in circles.
	registry := target.Scheme == "oci" && (r.isRelative() || repo.Scheme != "oci")
	if target.Scheme != "https" && target.Scheme != "http" && !registry {
		return nil
	}
	return target
}
