package adopt

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"meshup/engine/gitops"
	"meshup/engine/helm"
	"meshup/engine/problem"
	"meshup/engine/source"
	"meshup/engine/values"
	"meshup/presets"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// adoptable keeps the releases that a block can take over, each with only the values that its user chose.
func (d *draft) adoptable(ctx context.Context, charts *source.Source, foreign []*spec.Foreign) (kept []*spec.Foreign) {
	for _, f := range foreign {
		key, listed := listingOf(f)
		if !listed {
			d.warnOfWrapper(f)
			continue
		}
		if chart := d.published(ctx, charts, key, f); chart != nil {
			f.Own = chosenValues(f.Release, chart)
			kept = append(kept, f)
		}
	}
	return kept
}

// storedInPlace keeps the releases whose records are in their own namespace, and says how to move those of the others.
// Each move blocks, or the file would install the release a second time, unless the release can stay with Flux.
func storedInPlace(ctx context.Context, world spec.World, foreign []*spec.Foreign) (kept []*spec.Foreign, moves problem.List) {
	owners := gitops.NewFinder(ctx, world.Cluster)
	for _, f := range foreign {
		if f.StoredIn() == f.Namespace() {
			kept = append(kept, f)
			continue
		}
		owner, err := owners.OfRelease(f.Namespace(), f.Name())
		if err != nil {
			return nil, problem.From(err)
		}
		key, _ := listingOf(f)
		move := spec.MoveRecords(f.Release).Problem(f.String(), owner)
		move.Warning = owner != nil && !isPartOfMesh(key)
		moves = append(moves, move)
	}
	return kept, moves
}

func listingOf(f *spec.Foreign) (key string, listed bool) {
	for key, listing := range catalogue.All() {
		// A wrapper often has the name of the chart that it wraps.
		wrapsIt := slices.ContainsFunc(f.Subcharts(), func(s helm.Subchart) bool { return s.Name == listing.Chart })
		if f.Listed(listing) && !wrapsIt {
			return key, true
		}
	}
	return "", false
}

func isMesh(listing string) bool {
	return slices.ContainsFunc(presets.All, func(d spec.Definition) bool { return d.Mesh != nil && d.Mesh.Listing() == listing })
}

// isPartOfMesh reports a chart from a mesh's own repository. A gateway is not a part: it often belongs to an app.
func isPartOfMesh(key string) bool {
	listing := catalogue.All()[key]
	return listing.Chart != "gateway" && slices.ContainsFunc(presets.All, func(d spec.Definition) bool {
		return d.Mesh != nil && catalogue.All()[d.Mesh.Listing()].Repo == listing.Repo
	})
}

// published returns the catalogue's chart that a release is of, or nil. Other vendors use the same names.
func (d *draft) published(ctx context.Context, charts *source.Source, key string, f *spec.Foreign) *helm.Chart {
	listing := catalogue.All()[key]
	chart, err := charts.Chart(ctx, source.Ref{Repo: listing.Repo, Name: listing.Chart, Version: f.Version()})
	if err == nil && chart.Home == f.Home() {
		return chart
	}

	leftOut := problem.Problem{
		Warning: !isMesh(key), Object: f.String(), Components: []string{f.Name()},
		Cause: "is left out: its chart is not the one at " + listing.Repo, Next: "go on managing it as you do now",
	}
	if err != nil {
		leftOut.Cause = "is left out: its chart cannot be had"
		leftOut.Evidence = strings.Split(err.Error(), "\n")
		leftOut.Next = "mend that and import again, or go on managing it as you do now"
	}
	d.fail(leftOut)
	return nil
}

// warnOfWrapper names a release that has add-ons as subcharts. A mesh's own import explains one that has its control plane.
func (d *draft) warnOfWrapper(f *spec.Foreign) {
	var names []string
	for _, wrapped := range spec.WrappedCharts(f.Release) {
		if isMesh(wrapped.Key) {
			return
		}
		names = append(names, wrapped.Listing.Chart)
	}
	if len(names) > 0 {
		d.fail(problem.Problem{
			Warning: true, Object: f.String(), Cause: "is left out: its chart, " + f.Chart() + ", wraps " + strings.Join(names, " and "),
			Next: "go on managing it as you do now, or list it under `releases` with its releaseName, namespace, chart and values",
		})
	}
}

// copiedFrom is how many of a chart's defaults a values file has to repeat to count as a copy of the chart's own.
// A few that are repeated were meant, and should hold when the chart's defaults change.
const copiedFrom = 20

// chosenValues leaves out what only came with a copy of the chart's values.yaml. That would hold
// back the images and the defaults of every later version.
func chosenValues(release *helm.Release, chart *helm.Chart) map[string]any {
	defaults := chart.AllDefaults()
	chosen := release.Values()

	edits := withoutDefaults(chosen, defaults)
	if len(values.Leaves(chosen))-len(values.Leaves(edits)) >= copiedFrom {
		chosen = edits
	}

	if release.Repackaged() { // Flux writes a HelmRelease's valuesFiles into the chart
		fromFiles := withoutDefaults(release.Defaults(), defaults)
		values.Overlay(fromFiles, chosen)
		return fromFiles
	}
	return chosen
}

func withoutDefaults(own, defaults map[string]any) map[string]any {
	edits := map[string]any{}
	for key, value := range own {
		usual, hasDefault := defaults[key]
		if hasDefault && reflect.DeepEqual(value, usual) {
			continue
		}

		nested, isMap := value.(map[string]any)
		usualNested, usuallyMap := usual.(map[string]any)
		if !isMap || !usuallyMap {
			edits[key] = value
		} else if inner := withoutDefaults(nested, usualNested); len(inner) > 0 {
			edits[key] = inner
		}
	}
	return edits
}
