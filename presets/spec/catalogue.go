package spec

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"meshup/assets"
)

// Listing is the catalogue's entry for a chart, or for a manifest.
type Listing struct {
	Repo      string `yaml:"repo"`
	Chart     string `yaml:"chart"`
	Namespace string `yaml:"namespace"`
	// Keyword tells the chart from others of the same name, for names as common as "base".
	Keyword string `yaml:"keyword"`
	// Manifest is a URL with {version} in it.
	Manifest string `yaml:"manifest"`
	// Tested lists versions, newest first.
	Tested []string `yaml:"tested"`
	// Default is for when the newest tested version is not the one to start on.
	Default string `yaml:"default"`
	// Kubernetes maps major.minor to the first and last Kubernetes that upstream supports.
	Kubernetes map[string][2]string `yaml:"kubernetes"`
}

// Catalogue returns every listing by its key. It must not be changed.
var Catalogue = sync.OnceValue(func() map[string]Listing {
	all := map[string]Listing{}
	names, err := fs.Glob(assets.Catalogue, "catalogue/*.yaml")
	utilruntime.Must(err)
	for _, name := range names {
		data, err := assets.Catalogue.ReadFile(name)
		utilruntime.Must(err)
		var listings map[string]Listing
		utilruntime.Must(yaml.Unmarshal(data, &listings))
		maps.Copy(all, listings)
	}
	return all
})

// DefaultVersion is the version for a new installation.
func (l Listing) DefaultVersion() string {
	if l.Default == "" && len(l.Tested) > 0 {
		return l.Tested[0]
	}
	return l.Default
}

// ManifestURL is the manifest's address at a version.
func (l Listing) ManifestURL(version string) string {
	return strings.ReplaceAll(l.Manifest, "{version}", version)
}

// Support returns the Kubernetes range that upstream supports for a version,
// such as "1.32–1.36", and whether kubeVersion is in it. An unknown range is "", and fits.
func (l Listing) Support(version, kubeVersion string) (supported string, fits bool) {
	bounds, known := l.Kubernetes[Minor(version)]
	if !known {
		return "", true
	}
	cluster := Minor(kubeVersion)
	return bounds[0] + "–" + bounds[1], kubeVersion == "" || AtLeast(cluster, bounds[0]) && AtLeast(bounds[1], cluster)
}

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
