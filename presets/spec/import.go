package spec

import (
	"context"
	"maps"
	"slices"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
)

// Import is one preset's part in writing a config from the Helm releases that a cluster
// runs. Env.Doc is the config so far, and what goes wrong is gathered in Env.Problems.
//
// A preset only says which release goes in which block. Afterwards, whichever of its own
// values would change a release's objects is pinned in that block to what is installed. Releases
// of the catalogue's charts that no preset takes go under `releases`.
type Import struct {
	*Env
	// All are the releases that meshup does not manage yet. Every preset shares them.
	All []*Foreign
	// Resources are the custom resources that Adopt was given, by the full path of their spec.
	Resources map[string]object.Object
}

// Foreign is a release that another program installed.
type Foreign struct {
	*helm.Release
	// Own starts as the user's values, and is what the config will hold.
	Own map[string]any
	// Block is the full path of the block that has taken it, or nil.
	Block  yamldoc.Path
	lifted [][]string
}

// Releases returns the releases of a catalogue entry's chart that no block has taken.
func (i *Import) Releases(listing string) []*Foreign {
	return slices.DeleteFunc(slices.Clone(i.All), func(f *Foreign) bool { return f.Block != nil || !f.Listed(catalogue.All()[listing]) })
}

// ReleaseOf returns the one of Releases that holds a live object, or nil.
func (i *Import) ReleaseOf(listing string, live object.Object) *Foreign {
	name, namespace := helm.Owner(live)
	for _, f := range i.Releases(listing) {
		if f.Name() == name && f.Namespace() == namespace {
			return f
		}
	}
	return nil
}

// Listed reports whether the release's chart goes by the name of a catalogue entry's.
func (f *Foreign) Listed(listing catalogue.Listing) bool {
	return f.IsOf(listing.Chart) && (listing.Keyword == "" || slices.Contains(f.Keywords(), listing.Keyword))
}

// Release is the first of Releases, or nil. It is nil too when the config already has the preset's block at path.
func (i *Import) Release(listing, path string) *Foreign {
	if found := i.Releases(listing); len(found) > 0 && len(i.Doc.Keys(i.Path(path))) == 0 {
		return found[0]
	}
	return nil
}

// Set writes a key of the preset's block.
func (i *Import) Set(path string, value any) {
	if doc, err := i.Doc.Set(i.Path(path), value); !i.Fail(err) {
		i.Doc = doc
	}
}

// Take puts a release in the chart block at path. implied is what the block means
// when it is empty: its Version, Namespace and ReleaseName are written only where they differ.
func (i *Import) Take(path string, f *Foreign, implied Release) {
	f.Block = i.Path(path)
	if !i.Doc.Has(f.Block) {
		i.Set(path, struct{}{})
	}
	state := func(key, installed, implied string) {
		if installed != implied {
			i.Set(path+"."+key, installed)
		}
	}
	state("version", f.Version(), implied.Version)
	state("namespace", f.Namespace(), implied.Namespace)
	state("releaseName", f.Name(), implied.ReleaseName)
}

// TakeAddon is Take for a preset whose own block is its chart block. It returns nil when the cluster has no such release.
func (i *Import) TakeAddon(listing, releaseName string) *Foreign {
	f := i.Release(listing, "")
	if f != nil {
		i.Take("", f, Release{ReleaseName: releaseName, Namespace: catalogue.All()[listing].Namespace})
	}
	return f
}

// ImportAddon is the Definition.Import of a preset that has nothing to do but TakeAddon.
func ImportAddon(listing, releaseName string) func(context.Context, *Import) {
	return func(_ context.Context, i *Import) { i.TakeAddon(listing, releaseName) }
}

// SetFrom moves the user's value at a dotted key, if there is one, to the setting at path.
func (i *Import) SetFrom(path string, f *Foreign, key string) {
	value := f.Get(key)
	isSecret := len(values.SecretLooking(map[string]any{"setting": value})) > 0 // it must stay a value, to be withheld
	if value != nil && !isSecret {
		i.Set(path, f.Lift(key))
	}
}

// Adopt writes an operator's resource at path, which is a key like Kiali's `spec`.
// Secret fields are left out, which leaves them as they are in the cluster.
func (i *Import) Adopt(path string, live object.Object) {
	fields := object.Plain(object.Map(live.Object, "spec"))
	for _, secret := range values.MaybeSecret(fields, nil) {
		// A list is written whole or not at all.
		if item := slices.IndexFunc(secret, func(key string) bool { return strings.Trim(key, "0123456789") == "" }); item > 0 {
			secret = secret[:item]
		}
		values.Remove(fields, secret)
	}
	i.Resources[i.Path(path).String()] = live
	if len(withoutBlanks(fields)) > 0 {
		i.Set(path, fields)
	}
}

// withoutBlanks drops the empty maps that an operator's webhook fills a resource with.
func withoutBlanks(fields map[string]any) map[string]any {
	maps.DeleteFunc(fields, func(_ string, value any) bool {
		nested, isMap := value.(map[string]any)
		return isMap && len(withoutBlanks(nested)) == 0
	})
	return fields
}

// Get returns the user's value at a dotted key, or nil.
func (f *Foreign) Get(key string) any { return values.Get(f.Own, key) }

// Pin sets a value at a dotted key, unless the user has.
func (f *Foreign) Pin(key string, value any) {
	if leaf := (values.Leaf{Path: strings.Split(key, "."), Value: value}); !leaf.In(f.Own) {
		leaf.Put(f.Own)
	}
}

// Lift takes the value at a dotted key out of the user's, because a setting
// says it or because it is meshup's to set. What meshup sets there is not pinned.
func (f *Foreign) Lift(key string) any {
	value, path := f.Get(key), strings.Split(key, ".")
	values.Remove(f.Own, path)
	f.lifted = append(f.lifted, path)
	return value
}

// Lifted reports whether a path is at or under a key that Lift was given.
func (f *Foreign) Lifted(path []string) bool {
	return slices.ContainsFunc(f.lifted, func(key []string) bool { return len(path) >= len(key) && slices.Equal(path[:len(key)], key) })
}
