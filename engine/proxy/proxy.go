// Package proxy says which proxy a pod runs, or would be given, in terms that suit any mesh.
package proxy

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Kind is how a pod is in the mesh.
type Kind string

// The kinds. A gateway counts as a Sidecar: its proxy is in its own pod too.
const (
	None    Kind = ""
	Sidecar Kind = "sidecar"
	Ambient Kind = "ambient"
)

// Proxy is one pod's proxy. The zero value is no proxy.
type Proxy struct {
	Kind Kind
	// Revision names the control plane that configures it. It is "" in a mesh that has only one.
	Revision string
	// Version is the version of its image. It is "" when the image's name does not tell.
	Version string
	// Mismatched is true when the image is not the one of its control plane's version.
	Mismatched bool
	// OldRoots is true when it was given other trust roots than a new pod would be.
	OldRoots bool
}

// InPod reports whether the proxy is a container of the pod, which only a restart can change.
func (p Proxy) InPod() bool { return p.Kind == Sidecar }

// Satisfies reports whether a pod that runs p would gain nothing from a restart that gives it wanted.
func (p Proxy) Satisfies(wanted Proxy) bool {
	if !p.InPod() || !wanted.InPod() {
		return p.InPod() == wanted.InPod()
	}
	sameImage := p.Version == wanted.Version || p.Version == "" || wanted.Version == ""
	return p.Revision == wanted.Revision && sameImage && (!p.OldRoots || wanted.OldRoots)
}

// Name is the proxy as tables and JSON show it, such as 1-29-6 or 1-29-6@1.29.2. It is "" for no proxy.
func (p Proxy) Name() string {
	if !p.InPod() {
		return string(p.Kind)
	}
	name := cmp.Or(p.Revision, p.Version, "unknown")
	if p.Mismatched && p.Revision != "" {
		name += "@" + cmp.Or(p.Version, "pinned")
	}
	if p.OldRoots {
		name += " with old roots"
	}
	return name
}

// String is the proxy in a sentence.
func (p Proxy) String() string { return cmp.Or(p.Name(), "no proxy") }

// MarshalText implements encoding.TextMarshaler.
func (p Proxy) MarshalText() ([]byte, error) { return []byte(p.Name()), nil }

// Set is the proxies of a workload's pods, which differ while it rolls.
type Set []Proxy

// With returns the set with p in it, in the order of their names.
func (s Set) With(p Proxy) Set {
	if slices.Contains(s, p) {
		return s
	}
	return slices.SortedFunc(slices.Values(append(slices.Clone(s), p)), func(a, b Proxy) int { return strings.Compare(a.Name(), b.Name()) })
}

// InPod reports whether any of the proxies is a container of its pod.
func (s Set) InPod() bool { return slices.ContainsFunc(s, Proxy.InPod) }

func (s Set) name() string {
	var names []string
	for _, p := range s {
		if p.Kind != None {
			names = append(names, p.Name())
		}
	}
	return strings.Join(slices.Compact(names), ", ")
}

// String is the set in a sentence.
func (s Set) String() string { return cmp.Or(s.name(), "no proxy") }

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.name()), nil }

// Counts is how many pods run each proxy.
type Counts map[Proxy]int

// ByName sums the counts under the proxies' names.
func (c Counts) ByName() map[string]int {
	named := map[string]int{}
	for p, pods := range c {
		named[p.Name()] += pods
	}
	return named
}

// MarshalJSON implements json.Marshaler.
func (c Counts) MarshalJSON() ([]byte, error) { return json.Marshal(c.ByName()) }
