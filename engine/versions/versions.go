// Package versions orders the versions of charts, images and Kubernetes.
package versions

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Minor cuts a version down to major.minor.
func Minor(version string) string {
	v, err := semver.NewVersion(version)
	if err != nil {
		return version
	}
	return fmt.Sprintf("%d.%d", v.Major(), v.Minor())
}

// AtLeast reports whether version is floor or later. A pre-release counts as its
// release, and a version that cannot be read as the newest.
func AtLeast(version, floor string) bool { return Compare(version, floor) >= 0 }

// Compare orders versions as AtLeast does.
func Compare(a, b string) int {
	core := func(version string) *semver.Version {
		v, err := semver.NewVersion(version)
		if err != nil {
			return semver.New(1<<31, 0, 0, "", "")
		}
		return semver.New(v.Major(), v.Minor(), v.Patch(), "", "")
	}
	return core(a).Compare(core(b))
}

// Older reports whether a is known to come before b. A pre-release comes before its release.
func Older(a, b string) bool {
	first, errA := semver.NewVersion(a)
	second, errB := semver.NewVersion(b)
	return errA == nil && errB == nil && first.LessThan(second)
}

// IsRange reports whether text, such as ^1.0 or 1.2, stands for many versions rather than one.
func IsRange(text string) bool {
	_, notVersion := semver.NewVersion(text)
	_, notRange := semver.NewConstraint(text)
	return notRange == nil && text != "" && (notVersion != nil || strings.Count(text, ".") < 2)
}

// InRange reports whether a version is in a range. A pre-release is only in one that names a pre-release.
func InRange(version, within string) bool {
	v, badVersion := semver.NewVersion(version)
	constraint, badRange := semver.NewConstraint(within)
	return badVersion == nil && badRange == nil && constraint.Check(v)
}

// MinorsBetween is how many minor versions to is ahead of from.
func MinorsBetween(from, to string) int {
	a, errA := semver.NewVersion(from)
	b, errB := semver.NewVersion(to)
	if errA != nil || errB != nil {
		return 0
	}
	return (int(b.Major())-int(a.Major()))*100 + int(b.Minor()) - int(a.Minor())
}

// Hops lists the way from one version to another, at most width minor versions at a time. Each but the last is only major.minor.
func Hops(from, to string, width int) (way []string) {
	start, err := semver.NewVersion(from)
	for minor := width; err == nil && minor < MinorsBetween(from, to); minor += width {
		way = append(way, fmt.Sprintf("%d.%d", start.Major(), int(start.Minor())+minor))
	}
	return append(way, to)
}
