// Package helm is the only importer of the Helm SDK. It offers the rest of
// meshup a few verbs that are safe to call from many goroutines.
package helm

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"meshup/engine/object"
	"meshup/engine/once"
)

// Chart is a loaded chart. It is never changed, so goroutines may share it.
type Chart struct {
	Name, Version, AppVersion, Home string
	// KubeVersion is the chart's own constraint on Kubernetes, if it has one.
	KubeVersion string
	// Digest identifies the chart's files, however they were packed.
	Digest string
	// Size is the bytes in those files.
	Size int

	pristine *chart.Chart
	// fromStore is true of a revision's chart, whose subcharts are gone and have left their defaults behind.
	fromStore   bool
	allDefaults func() map[string]any
	// parsedCRDs holds the objects of each file under crds/, by its name.
	parsedCRDs once.Map[string, []object.Object]
}

// OpenArchive loads a chart from the bytes of its .tgz.
func OpenArchive(data []byte) (*Chart, error) {
	return wrap(loader.LoadArchive(bytes.NewReader(data)))
}

// OpenPath loads a chart from a folder or a .tgz on disk.
func OpenPath(path string) (*Chart, error) {
	return wrap(loader.Load(path))
}

func wrap(loaded *chart.Chart, err error) (*Chart, error) {
	if err != nil {
		return nil, err
	}
	files := slices.SortedFunc(slices.Values(loaded.Raw), func(a, b *chart.File) int {
		return strings.Compare(a.Name, b.Name)
	})
	sum, size := sha256.New(), 0
	for _, f := range files {
		size += len(f.Data)
		_, _ = fmt.Fprintf(sum, "%s\x00%d\x00", f.Name, len(f.Data))
		sum.Write(f.Data)
	}

	meta := loaded.Metadata
	return &Chart{
		Name: meta.Name, Version: meta.Version, AppVersion: meta.AppVersion, Home: meta.Home, KubeVersion: meta.KubeVersion,
		Digest: fmt.Sprintf("%x", sum.Sum(nil)), Size: size, pristine: loaded,
		allDefaults: sync.OnceValue(func() map[string]any {
			all, _ := chartutil.CoalesceValues(clone(loaded), nil) // it fails only on values that a render reports too
			return PlainValues(all)
		}),
	}, nil
}

// File returns one of the chart's own files, such as values-ha.yaml.
func (c *Chart) File(name string) ([]byte, bool) {
	for _, f := range c.pristine.Raw {
		if f.Name == name {
			return f.Data, true
		}
	}
	return nil, false
}

// forStore returns the chart as Helm stores it: without the subcharts that values turn off, and with the others' defaults.
func (c *Chart) forStore(values map[string]any) *chart.Chart {
	stored := clone(c.pristine)
	if !c.fromStore {
		_ = chartutil.ProcessDependenciesWithMerge(stored, copyValues(values)) // the render has done the same
	}
	return stored
}
