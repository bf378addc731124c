package source

import (
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/problem"
)

// release is one version of a chart in a repository. A registry gives only Version.
type release struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

func bare(version string) string { return strings.TrimPrefix(version, "v") }

// newestFirst sorts the versions, leaving out repeats and those that are not semantic.
func newestFirst(releases []release) []*semver.Version {
	var versions []*semver.Version
	for _, r := range releases {
		if v, err := semver.NewVersion(r.Version); err == nil {
			versions = append(versions, v)
		}
	}
	slices.SortStableFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	return slices.CompactFunc(versions, func(a, b *semver.Version) bool { return bare(a.Original()) == bare(b.Original()) })
}

func stable(releases []release) []string {
	var names []string
	for _, v := range newestFirst(releases) {
		if v.Prerelease() == "" {
			names = append(names, v.Original())
		}
	}
	return names
}

// nearestVersions advises the versions on either side of wanted, with pre-releases only where they may be meant.
func nearestVersions(releases []release, wanted string) string {
	const shown = 5
	versions := newestFirst(releases)
	want, err := semver.NewVersion(wanted)
	if len(stable(releases)) > 0 && (err != nil || want.Prerelease() == "") {
		versions = slices.DeleteFunc(versions, func(v *semver.Version) bool { return v.Prerelease() != "" })
	}
	if len(versions) == 0 {
		return "check the chart's name and repository"
	}

	at := 0
	if err == nil {
		at, _ = slices.BinarySearchFunc(versions, want, func(v, want *semver.Version) int { return want.Compare(v) })
	}
	from := max(0, min(at-shown/2, len(versions)-shown))
	var names []string
	for _, v := range versions[from:min(from+shown, len(versions))] {
		names = append(names, v.Original())
	}
	return "choose one of the nearest versions: " + strings.Join(names, ", ")
}

func (s *Source) unknownVersion(repo *url.URL, name, version string, releases []release) error {
	p := problem.Problem{Object: "chart " + name, Cause: s.where(repo) + " has no version " + version, Next: nearestVersions(releases, version)}
	if s.mirror != "" {
		p.Next += "; or " + s.mirror.advice()
	}
	return p
}
