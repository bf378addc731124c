// Package outdated says which installed components have newer versions, and what stands in the way of each.
package outdated

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/versions"
	"meshup/presets"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// Component is one that has a version of its own. A mesh is one, since its other charts follow its control plane.
type Component struct {
	Name      string `json:"name"`
	Installed string `json:"installed"`
	// Tested is the newest that meshup was tested with, and Published the newest in the repository. Either may be unknown.
	Tested    string `json:"tested,omitempty"`
	Published string `json:"published,omitempty"`
	// Unanswered says why the repository's versions are unknown, if it was asked and did not answer.
	Unanswered string `json:"unanswered,omitempty"`

	// Target is the version to go to: the tested one if that is newer, else the published one. It is "" when there is none.
	Target string `json:"target,omitempty"`
	// Kubernetes is the range that upstream supports for Target, if it is known, and Fits says whether this cluster is in it.
	Kubernetes string `json:"kubernetes,omitempty"`
	Fits       bool   `json:"fits"`
	// Hops are the upgrades that lead to Target, in order, and Next is how to take the first.
	Hops []string `json:"hops,omitempty"`
	Next string   `json:"next,omitempty"`

	// Entry names its line in the inventory. Repo and Chart say where its versions are listed.
	Entry       string `json:"-"`
	Repo, Chart string `json:"-"`

	definition spec.Definition
	listing    catalogue.Listing
}

// Installed lists the components, with what the catalogue knows of each.
func Installed(inventory *record.Inventory) (components []Component) {
	for _, entry := range inventory.InOrder() {
		at := slices.IndexFunc(presets.All, func(d spec.Definition) bool { return d.Key == entry.Owner })
		if at < 0 || entry.Chart == "" {
			continue
		}
		c := Component{Name: text.Line(entry.Name), Entry: entry.Name, Installed: text.Line(entry.Version), Chart: entry.Chart, definition: presets.All[at]}
		c.listing = listingOf(entry)
		if mesh := c.definition.Mesh; mesh != nil {
			c.Name = entry.Owner
			if catalogue.All()[mesh.Listing()].Chart != entry.Chart || !isStable(entry, inventory) {
				continue
			}
		}
		c.Repo = c.listing.Repo
		if len(c.listing.Tested) > 0 {
			c.Tested = c.listing.Tested[0]
		}
		components = append(components, c)
	}
	return components
}

// listingOf finds a preset's chart. One of the user's own is not the catalogue's, whatever its name.
func listingOf(entry record.Entry) catalogue.Listing {
	for _, key := range slices.Sorted(maps.Keys(catalogue.All())) {
		if listing := catalogue.All()[key]; listing.Chart == entry.Chart && entry.Owner != "releases" {
			return listing
		}
	}
	return catalogue.Listing{}
}

// isStable picks, among several control planes, the one that the stable tag needs.
func isStable(plane record.Entry, inventory *record.Inventory) bool {
	stableTag := spec.Recall(inventory, plane.Owner)["role/stable"]
	return stableTag == "" || slices.ContainsFunc(inventory.Installed(), func(tag record.Entry) bool {
		return strings.HasSuffix(tag.Name, "-tag-"+stableTag) && slices.Contains(tag.Needs, plane.Name)
	})
}

// Judge works out the target and the way to it. published is what the repository lists, newest first, or nil if it was not asked.
func (c Component) Judge(published []string, kubeVersion string, inventory *record.Inventory) Component {
	if len(published) > 0 {
		c.Published = text.Line(published[0])
	}
	c.Fits = true
	switch {
	case versions.Older(c.Installed, c.Tested):
		c.Target = c.Tested
	case versions.Older(c.Installed, c.Published):
		c.Target = c.Published
	default:
		return c
	}

	c.Kubernetes, c.Fits = c.listing.Support(c.Target, kubeVersion)
	c.Hops = []string{c.Target}
	if c.definition.Hops != nil {
		c.Hops = c.definition.Hops(c.Installed, c.Target, inventory)
	}
	for i, hop := range c.Hops {
		c.Hops[i] = newestPatch(hop, slices.Concat(c.listing.Tested, published))
	}

	c.Next = fmt.Sprintf("set %s to %s, then meshup apply", c.VersionKey(), c.Hops[0])
	if c.definition.Mesh != nil {
		c.Next = "meshup upgrade " + c.Hops[0]
	}
	return c
}

// VersionKey names the place in the config that sets its version.
func (c Component) VersionKey() string {
	if c.definition.Key == "releases" {
		return "the version of release " + c.Name
	}
	return c.definition.Key + ".version"
}

// newestPatch completes a hop that names only a minor version, with the first of the known versions that has it.
func newestPatch(hop string, known []string) string {
	at := slices.IndexFunc(known, func(version string) bool { return versions.Minor(version) == hop })
	if at < 0 {
		return hop
	}
	return text.Line(known[at])
}
