// Package component describes what is to be installed, with no knowledge of
// why. A component is one row of the progress view.
package component

import (
	"context"
	"time"

	"meshup/engine/diff"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/problem"
	"meshup/engine/source"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
)

// Component is applied in the order of its fields: namespaces, then manifests
// and objects, then the release. All but the release outlive its removal.
type Component struct {
	Name string
	// Owner is the key of the config block that the component comes from.
	Owner string
	// Block is the path of the chart block that takes the user's values, if there is one.
	Block yamldoc.Path
	// At is where the component is in the user's file.
	At problem.Position
	// Version is the release's chart version, or that of the manifests.
	Version string
	// Needs names the components that must be ready first.
	Needs []string
	// NeedsOnlyWritten names those of its needs whose objects only have to exist. It starts while their pods do.
	NeedsOnlyWritten []string
	// Replaces names components whose work this one has taken over. They are removed once it is in place.
	Replaces []string
	// Timeout bounds the whole of the component's work. Zero takes the run's.
	Timeout time.Duration

	Namespaces []Namespace
	Relabels   []Relabel
	// Manifests are URLs of YAML, such as CRDs that no chart carries. A
	// kustomization.yaml stands for the files that it lists.
	Manifests []string
	// CRDsOf takes the CRDs, and nothing else, from another component's release,
	// for when they must land before the rest of it.
	CRDsOf *Release
	// Objects are applied outside Helm, which keeps keys out of its history.
	Objects []object.Object
	Release *Release

	// Data names objects that the component's own pods make, such as a root CA. They go only with --delete-data.
	Data []object.Ref

	// Transform is applied to everything that the release renders, hooks included.
	Transform patch.Transform
	// NotDrift lists the fields that a controller takes over after the first write.
	NotDrift []diff.Field
	// Ready says how to tell that an operator has reconciled a custom resource.
	Ready []Condition
	// Probes prove that the component's webhooks answer.
	Probes []Probe
	// Late fills in what is known only once the needs are ready. It is given
	// copies of the release's objects, just before they are written.
	Late func(ctx context.Context, cluster kube.Reader, objects []object.Object) error
	// Images are those that its pods start by themselves, and that none of its objects names.
	Images []string
	// Secrets are values to mask, beyond those that are known to be secret.
	Secrets []string
	// Notes are shown after a successful run: how to use what was installed.
	Notes []string
}

// Namespace is created if missing, and given these labels and annotations.
// Those that an earlier run gave it, and this one does not, are taken off.
type Namespace struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Users marks a namespace of the user's own workloads, which is never deleted.
	Users bool `json:"users,omitempty"`
}

// Relabel changes labels on an object that stays the user's: it is not
// created if missing, and the labels are not taken off later. "" removes a label.
type Relabel struct {
	Ref    object.Ref
	Labels map[string]string
}

// Release is a Helm release: of a chart, or of Objects when Chart is zero.
type Release struct {
	Name, Namespace string
	Chart           source.Ref
	// Values are merged in order, the last on top.
	Values []values.Layer
	// ChartValues names files inside the chart, such as values-ha.yaml, that go under Values.
	ChartValues []string
	// Only, when set, keeps just the rendered objects that carry these labels,
	// and stores them under a chart of the release's own name.
	Only map[string]string
	// Rename gives rendered objects other names, by their own.
	Rename map[string]string
	// SecretsFrom names a release in the same namespace. Until this one is installed, secret values that cannot be resolved are that one's.
	SecretsFrom string
	// ReplacedValues lists top-level values that meshup does the work of by other means, so that adopting the release may drop them.
	ReplacedValues []string
	// Objects are the content of a release that has no chart.
	Objects []object.Object
	// SkipSchema is for charts whose schema rejects their own defaults.
	SkipSchema bool
	// Rewindable releases may move to a lower version without --allow-downgrade.
	Rewindable bool
}

// Condition makes objects of a kind wait for their operator. With Type set,
// that status condition must be True; with Field set, it must hold Value.
type Condition struct {
	Kind  string   `json:"kind"`
	Type  string   `json:"type,omitempty"`
	Field []string `json:"field,omitempty"`
	Value string   `json:"value,omitempty"`
}

// Probe is a dry-run create that passes once the webhooks on its way answer.
// A ready Deployment does not prove that.
type Probe struct {
	// Waiting says what is awaited, such as "the injector to answer".
	Waiting string
	Object  object.Object
	// Accept, when set, tells from the object that comes back that the webhook was called at all.
	Accept func(object.Object) bool
}
