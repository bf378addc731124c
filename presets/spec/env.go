package spec

import (
	"context"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/once"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
)

// World is the cluster that a config is planned against.
type World struct {
	// Cluster is nil when rendering without one.
	Cluster   *kube.Cluster
	Store     *helm.Store
	Facts     kube.Facts
	Inventory *record.Inventory
	// Phase is what the config is being built for, and Flags are the user's choices for it. Both are zero when only rendering.
	Phase PhaseID
	Flags Flags
	// WayBack is true while getting away from a failure, which no check that could be accepted may hold up.
	WayBack bool
}

// InStep reports whether the config is built for a step, such as a canary's, and so from the copy in the cluster.
func (w World) InStep() bool { return w.Phase.Command != "" && w.Phase.Command != Apply }

// Files reads the files that a config names, by their path as it writes them.
type Files interface {
	// Read also keeps the content, for the copy of the config in the cluster.
	Read(path string) ([]byte, error)
	// ReadPrivate keeps nothing. Use it for secret values and keys.
	ReadPrivate(path string) ([]byte, error)
	// List returns the YAML and JSON files in a folder and below it, by paths that Read takes. Any other path stands for itself.
	List(path string) ([]string, error)
	// Getenv returns an environment variable that the config names.
	Getenv(name string) string
	// FromCluster reports the cluster's copy of the config, which may not read this machine's secrets.
	FromCluster() bool
	// Path says where a path leads on this machine.
	Path(path string) string
}

// Env is what one preset works with. What goes wrong in its methods is gathered
// in Problems, so that a preset reads as a straight story and all faults are reported at once.
type Env struct {
	World
	// Stack has its Platform filled in: detected if unsaid, never "gcp", and "" for a generic one.
	Stack  Stack
	Offers *Offers
	Files  Files
	Doc    *yamldoc.Doc
	// Key is the preset's. The paths that methods take are dotted, and relative to it.
	Key string

	Problems problem.List
	// Remembered is what the inventory is to hold for this preset after the run.
	Remembered map[string]string

	reads    *once.Map[object.Ref, object.Object]
	releases map[string]*helm.Release
}

// Path is the full path of a key of the preset's block.
func (e *Env) Path(path string) yamldoc.Path {
	return yamldoc.P(e.Key).Child(yamldoc.P(strings.TrimPrefix(path, "."))...)
}

// Refuse reports a setting that cannot work.
func (e *Env) Refuse(path, cause, next string) {
	e.Problems = append(e.Problems, problem.Problem{At: e.Doc.At(e.Path(path)), Object: e.Path(path).String(), Cause: cause, Next: next})
}

// Warn reports a setting that works, with a risk.
func (e *Env) Warn(path, cause, next string) {
	e.Refuse(path, cause, next)
	e.Problems[len(e.Problems)-1].Warning = true
}

// CheckDuration refuses a duration that is written as zero or less. Zero would pass for one that is left out.
// A step lets it pass, since the user cannot correct the cluster's copy of the config while a step stands.
func (e *Env) CheckDuration(path string, duration time.Duration) {
	_, written := e.Doc.Text(e.Path(path))
	if written && duration <= 0 && !e.InStep() {
		e.Refuse(path, "must be more than 0", "write how long, such as 15m or 8760h, or remove the key for the default")
	}
}

// Fail reports an error, if there is one, and says whether there was. A problem of an accepted check becomes a warning.
func (e *Env) Fail(err error) bool {
	e.Problems = append(e.Problems, e.Flags.Overrule(problem.From(err), e.WayBack)...)
	return err != nil
}

// Reader reads the cluster, which is empty when there is none.
func (w World) Reader() kube.Reader {
	if w.Cluster == nil {
		return kube.Empty{}
	}
	return w.Cluster
}

// Get returns a live object, or nil.
func (e *Env) Get(ctx context.Context, ref object.Ref) object.Object {
	found, err := e.objects().Get(ref, e.fetch(ctx, ref))
	e.Fail(err)
	if found == nil {
		return nil
	}
	return found.DeepCopy()
}

// Prefetch starts reading objects that Get or Secret will be asked for, so that their round trips overlap.
func (e *Env) Prefetch(ctx context.Context, refs ...object.Ref) {
	for _, ref := range refs {
		e.objects().Start(ref, e.fetch(ctx, ref))
	}
}

// objects is made at first use, so that each preset's copy of an Env has its own.
func (e *Env) objects() *once.Map[object.Ref, object.Object] {
	if e.reads == nil {
		e.reads = &once.Map[object.Ref, object.Object]{}
	}
	return e.reads
}

func (e *Env) fetch(ctx context.Context, ref object.Ref) func() (object.Object, error) {
	reader := e.Reader()
	return func() (object.Object, error) { return reader.Get(ctx, ref) }
}

// Find lists objects in order to detect something. What the user may not list is not found.
func (e *Env) Find(ctx context.Context, apiVersion, kind, namespace, selector string) []object.Object {
	return e.FindLater(ctx, apiVersion, kind, namespace, selector)()
}

// FindLater starts a Find whose round trip is to overlap with others, and returns the function that waits for it.
func (e *Env) FindLater(ctx context.Context, apiVersion, kind, namespace, selector string) func() []object.Object {
	reader := e.Reader()
	list := sync.OnceValues(func() ([]object.Object, error) { return reader.List(ctx, apiVersion, kind, namespace, selector) })
	go func() { _, _ = list() }()

	return func() []object.Object {
		found, err := list()
		if !apierrors.IsForbidden(err) {
			e.Fail(err)
		}
		return found
	}
}

// Serves reports whether the cluster has a kind now, at any version. It costs no request.
func (w World) Serves(group, kind string) bool {
	if w.Cluster == nil {
		return false
	}
	_, served := w.Cluster.Kinds.AnyVersion(schema.GroupVersionKind{Group: group, Kind: kind})
	return served
}

// Installed returns the last good revision of a release, or nil.
func (e *Env) Installed(ctx context.Context, namespace, name string) *helm.Release {
	if e.Cluster == nil || helm.ValidName(name) != nil || len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil
	}
	key := namespace + "/" + name
	if release, read := e.releases[key]; read {
		return release
	}

	release, err := e.Store.LastGood(ctx, namespace, name)
	e.Fail(err)
	if e.releases == nil {
		e.releases = map[string]*helm.Release{}
	}
	e.releases[key] = release
	return release
}

// Recall returns what the last run remembered, by key.
func (e *Env) Recall() map[string]string { return Recall(e.Inventory, e.Key) }

// Recall returns what a preset remembered in an inventory.
func Recall(inventory *record.Inventory, presetKey string) map[string]string {
	recalled := map[string]string{}
	for key, value := range inventory.Remembered {
		if own, ok := strings.CutPrefix(key, presetKey+"/"); ok {
			recalled[own] = value
		}
	}
	return recalled
}

// Remember keeps a value, which must not be secret, in the inventory. It is
// stored before anything is applied. What a run does not remember again is forgotten.
func (e *Env) Remember(key, value string) { e.Remembered[e.Key+"/"+key] = value }
