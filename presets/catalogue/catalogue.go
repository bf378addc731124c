// Package catalogue lists the charts that meshup knows, with their tested versions.
package catalogue

import (
	"io/fs"
	"maps"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"meshup/assets"
	"meshup/engine/versions"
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

// All returns every listing by its key. It must not be changed.
var All = sync.OnceValue(func() map[string]Listing {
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
	bounds, known := l.Kubernetes[versions.Minor(version)]
	if !known {
		return "", true
	}
	cluster := versions.Minor(kubeVersion)
	inRange := versions.AtLeast(cluster, bounds[0]) && versions.AtLeast(bounds[1], cluster)
	return bounds[0] + "–" + bounds[1], kubeVersion == "" || inRange
}
