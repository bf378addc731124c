package plan

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/values"
)

// Installed is what Helm's records say of a release.
type Installed struct {
	// History is every stored revision. Latest is the last, and Deployed the last that succeeded; either may be nil.
	History          []helm.Head
	Latest, Deployed *helm.Release

	// previous is what stored revisions may have put in the cluster, and revisions are the ones that it comes from.
	previous  []object.Object
	revisions []*helm.Release
}

func (i Installed) nextRevision() int {
	if i.Latest == nil {
		return 1
	}
	return i.Latest.Revision() + 1
}

// Reading is what one plan reads of the cluster.
type Reading struct {
	*Planner
	live *liveObjects
	cpu  chan struct{}
	// ahead holds the reads of releases that have begun, and that no step has taken yet.
	ahead sync.Map
}

type releaseKey struct{ namespace, name string }

func (p *Planner) newReading(ctx context.Context) *Reading {
	return &Reading{Planner: p, live: newLiveObjects(ctx, p.Cluster), cpu: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

// ReadAhead starts on all that the inventory lists, for a plan whose request is still being put together.
// Whoever needs something gets the error in reading it.
func (p *Planner) ReadAhead(ctx context.Context) *Reading {
	r := p.newReading(ctx)
	for _, entry := range p.Inventory.Installed() {
		r.expectEntry(ctx, entry)
	}
	return r
}

func (r *Reading) expectEntry(ctx context.Context, entry record.Entry) {
	for _, namespace := range entry.Namespaces {
		r.live.expect(object.Namespace(namespace.Name))
	}
	for _, ref := range entry.Kept {
		if ref.Kind == object.KindCRD {
			r.live.expect(ref)
		}
	}
	if entry.Release == "" {
		return
	}

	r.live.expect(object.Namespace(entry.Namespace))
	read := sync.OnceValues(func() (Installed, error) { return r.readInstalled(ctx, entry.Namespace, entry.Release) })
	r.ahead.Store(releaseKey{entry.Namespace, entry.Release}, read)
	go func() { _, _ = read() }()
}

// installed gives each caller objects of its own, since a step changes them.
func (r *Reading) installed(ctx context.Context, namespace, name string) (Installed, error) {
	if read, begun := r.ahead.LoadAndDelete(releaseKey{namespace, name}); begun {
		return read.(func() (Installed, error))()
	}
	return r.readInstalled(ctx, namespace, name)
}

// readInstalled goes back to the last good revision, since those that failed after it may have written objects too.
func (r *Reading) readInstalled(ctx context.Context, namespace, name string) (found Installed, err error) {
	if found.History, err = r.Store.History(ctx, namespace, name); err != nil {
		return found, err
	}

	seen := map[string]bool{}
	for _, head := range slices.Backward(found.History) {
		stored, err := r.Store.Load(ctx, head)
		if err != nil {
			return found, err
		}
		if found.Latest == nil {
			found.Latest = stored
		}
		if head.Status == helm.Uninstalled {
			break
		}

		var objects []object.Object
		err = r.withCPU(func() (err error) {
			objects, err = stored.Objects()
			return err
		})
		if err != nil {
			return found, err
		}
		r.Masker.Add(values.Secrets(stored.Values(), stored.SecretPaths())...)
		found.revisions = append(found.revisions, stored)
		found.previous = r.addPrevious(found.previous, seen, objects, namespace)
		if head.Status.Good() {
			found.Deployed = stored
			break
		}
		if head.Status == helm.Uninstalling {
			break
		}
	}

	r.live.expectInstalled(found.previous, name, namespace)
	return found, nil
}

// addPrevious adds an older revision's objects. Where a newer one has the same
// object, its fields join the newer one's: either may be what the cluster has.
func (r *Reading) addPrevious(previous []object.Object, seen map[string]bool, older []object.Object, namespace string) []object.Object {
	for _, o := range older {
		r.Masker.Add(diff.SecretsIn(o)...)
		r.Cluster.Kinds.SettleNamespace(o, namespace)
		key := object.RefOf(o).Key()
		if !seen[key] {
			seen[key] = true
			previous = append(previous, o)
			continue
		}
		newer := previous[slices.IndexFunc(previous, func(p object.Object) bool { return object.RefOf(p).Key() == key })]
		diff.Join(newer, o)
	}
	return previous
}

// withCPU runs heavy work a few at a time, so that the first steps finish early rather than all late.
func (r *Reading) withCPU(work func() error) error {
	r.cpu <- struct{}{}
	defer func() { <-r.cpu }()
	return work()
}
