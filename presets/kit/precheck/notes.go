// Package precheck tells which of a mesh's upgrade notes apply to a cluster. The notes are data, in assets/upgrades.
package precheck

import (
	"bytes"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"meshup/assets"
	"meshup/engine/problem"
	"meshup/engine/versions"
)

// Notes is all that meshup knows of the differences between one mesh's versions.
type Notes struct {
	Mesh string `yaml:"mesh"`
	// Covers are the first and the last minor version between which the notes were collected.
	Covers [2]string `yaml:"covers"`
	// Upstream is where to read of other versions.
	Upstream   string  `yaml:"upstream"`
	Notes      []Note  `yaml:"notes"`
	GatewayAPI []Bound `yaml:"gatewayAPI"`
}

// Note is one change. It is reported when an upgrade crosses Since, and the cluster holds something that it affects.
type Note struct {
	Since string `yaml:"since"`
	// Effect completes "from this version on,".
	Effect string `yaml:"effect"`
	Next   string `yaml:"next"`
	// Check makes the note block, until that name is accepted. Without one it is a warning.
	Check problem.Check `yaml:"check"`

	// Requires names a finding that must not be empty, and OnlyWith a value that must be true.
	Requires string `yaml:"requires"`
	OnlyWith string `yaml:"onlyWith"`
	// Unless lists the values by which the user has settled the matter.
	Unless []string `yaml:"unless"`

	// The rest say what is affected: values by part of their path, pods and namespaces by text in an annotation,
	// objects by their content, and whatever the mesh's own code finds under a name.
	Settings    []string  `yaml:"settings"`
	Annotations []string  `yaml:"annotations"`
	Objects     []Objects `yaml:"objects"`
	Finding     string    `yaml:"finding"`
}

// Kind names a kind of object.
type Kind struct {
	APIVersion string `yaml:"apiVersion"`
	Name       string `yaml:"kind"`
}

// Objects chooses those of a kind whose annotations and spec, as compact JSON, match Has and do not match Lacks.
type Objects struct {
	Kind  `yaml:",inline"`
	Has   *regexp.Regexp `yaml:"has"`
	Lacks *regexp.Regexp `yaml:"lacks"`
}

// Bound is the range of Gateway API bundles in which a mesh reads a kind, from a version on. An empty end is open.
type Bound struct {
	Kind   string `yaml:"kind"`
	Since  string `yaml:"since"`
	Oldest string `yaml:"oldest"`
	Newest string `yaml:"newest"`
}

// Load returns the notes of the mesh with that key.
func Load(mesh string) Notes {
	data, err := assets.Upgrades.ReadFile("upgrades/" + mesh + ".yaml")
	utilruntime.Must(err)

	var notes Notes
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	utilruntime.Must(decoder.Decode(&notes))
	return notes
}

// crossed lists the notes that lie between two versions. A move to an older version crosses none.
func (n Notes) crossed(from, to string) []Note {
	return slices.DeleteFunc(slices.Clone(n.Notes), func(note Note) bool {
		return versions.AtLeast(from, note.Since) || !versions.AtLeast(to, note.Since)
	})
}

// Kinds lists what the notes between two versions look at.
func (n Notes) Kinds(from, to string) (kinds []Kind) {
	for _, note := range n.crossed(from, to) {
		for _, objects := range note.Objects {
			kinds = append(kinds, objects.Kind)
		}
	}
	return kinds
}
