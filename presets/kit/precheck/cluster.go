package precheck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"meshup/engine/component"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/values"
)

// CheckUnread refuses an upgrade for which part of the cluster could not be read.
const CheckUnread problem.Check = "not-checked"

// Cluster is what the check goes by, as plain values.
type Cluster struct {
	// Settings are the user's own values for the mesh's charts.
	Settings         []Setting
	Namespaces, Pods []kube.Metadata
	Objects          map[Kind][]object.Object
}

// Setting is one value, at a dotted key.
type Setting struct {
	Component, Key string
	Value          any
}

// String leaves out the value, which may be secret.
func (s Setting) String() string { return "the value " + s.Key + " of " + s.Component }

// SettingsAt returns the settings whose key has one of these runs of whole parts in it.
func (c Cluster) SettingsAt(parts ...string) []Setting {
	return slices.DeleteFunc(slices.Clone(c.Settings), func(s Setting) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains("."+s.Key+".", "."+part+".") })
	})
}

// IsTrue reports whether a setting is true, as a boolean or as text.
func (c Cluster) IsTrue(key string) bool {
	return slices.ContainsFunc(c.SettingsAt(key), func(s Setting) bool { return fmt.Sprint(s.Value) == "true" })
}

// SettingsOf lists what the user's own layers set in these components.
func SettingsOf(components []component.Component) (settings []Setting) {
	for _, c := range components {
		if c.Release == nil || c.Release.Only != nil { // the values of such a release are another's
			continue
		}
		layers := slices.DeleteFunc(slices.Clone(c.Release.Values), func(layer values.Layer) bool { return layer.Origin == values.FromMeshup })
		merged, _ := values.Merge(layers, nil, true) // the plan reports a layer that does not merge
		for _, leaf := range values.Leaves(merged.Values) {
			if leaf.Value != nil {
				settings = append(settings, Setting{Component: c.Name, Key: strings.Join(leaf.Path, "."), Value: leaf.Value})
			}
		}
	}
	return settings
}

// Reading is a cluster that is being read, all at once. What cannot be read is remembered, and never taken for empty.
type Reading struct {
	reader kube.Reader
	all    sync.WaitGroup

	mu      sync.Mutex
	cluster Cluster
	asked   map[Kind]bool
	unread  []string
}

// Read starts with the namespaces, the running pods' metadata and every object of some kinds.
func Read(ctx context.Context, reader kube.Reader, kinds []Kind) *Reading {
	r := &Reading{reader: reader, cluster: Cluster{Objects: map[Kind][]object.Object{}}, asked: map[Kind]bool{}}
	r.all.Go(func() {
		pods, err := reader.RunningPods(ctx, func(kube.Metadata) bool { return true })
		r.keep(err, func() { r.cluster.Pods = pods })
	})
	r.all.Go(func() {
		namespaces, err := reader.List(ctx, "v1", "Namespace", "", "")
		r.keep(err, func() {
			for _, namespace := range namespaces {
				r.cluster.Namespaces = append(r.cluster.Namespaces, kube.MetadataOf(object.RefOf(namespace), namespace))
			}
		})
	})
	for _, kind := range kinds {
		r.List(ctx, kind, "")
	}
	return r
}

// List adds the objects of a kind that match a label selector. Only the first call for a kind counts, so ask for the most first.
func (r *Reading) List(ctx context.Context, kind Kind, selector string) {
	if r.asked[kind] {
		return
	}
	r.asked[kind] = true
	r.all.Go(func() {
		found, err := r.reader.List(ctx, kind.APIVersion, kind.Name, "", selector)
		r.keep(err, func() { r.cluster.Objects[kind] = found })
	})
}

// Get adds one object, if it exists.
func (r *Reading) Get(ctx context.Context, ref object.Ref) {
	r.all.Go(func() {
		found, err := r.reader.Get(ctx, ref)
		r.keep(err, func() {
			if kind := (Kind{APIVersion: ref.APIVersion, Name: ref.Kind}); found != nil {
				r.cluster.Objects[kind] = append(r.cluster.Objects[kind], found)
			}
		})
	})
}

func (r *Reading) keep(err error, store func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range problem.From(err) {
		r.unread = append(r.unread, p.Headline())
	}
	if err == nil {
		store()
	}
}

// Wait returns what was read, and a refusal that lists what was not.
func (r *Reading) Wait() (Cluster, problem.List) {
	r.all.Wait()
	if len(r.unread) == 0 {
		return r.cluster, nil
	}
	slices.Sort(r.unread)
	return r.cluster, problem.List{{
		Check: CheckUnread, Object: "the upgrade", Cause: "was not checked against what could not be read, so it may drop a policy or a route",
		Evidence: problem.Some(r.unread), Next: "get the right to list these in all namespaces, or mend what serves them",
	}}
}
