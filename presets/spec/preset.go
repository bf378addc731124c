// Package spec is what a preset implements, and what it is given to work with.
// Presets never import each other: they meet in Offers.
package spec

import (
	"context"

	"meshup/engine/component"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
)

// Definition registers a preset: a mesh or an add-on.
type Definition struct {
	// Key is the path of its block in the config file, such as istio or addons.kiali.
	Key string
	// Title and Summary name it, and say in a line what it is for.
	Title, Summary string
	// About says more, for the wizard, where an add-on stands under the heading Group. Both are optional.
	About, Group string
	// New returns its settings with their defaults, for the block to be decoded over.
	// Their fields carry the tags yaml, doc and, for a closed set, enum.
	New func() Preset
	// Questions are asked, in order, while its block is on.
	Questions []Question
	// Unavailable says why it cannot be chosen with the answers so far, or "". Optional.
	Unavailable func(*Survey) string
	// Describe returns its lines in the wizard's "Your stack". Optional: the title serves.
	Describe func(*Survey) []string
	// Detect offers what the cluster already has of it, whether or not its block is on. It runs before any Offer. Optional.
	Detect func(context.Context, *Env)
	// Found says, for the wizard's first step, what the cluster already has of it, or "". Optional.
	Found func(*Survey) string
	// Guard says what forbids removing some of its components. It needs no config. Optional.
	Guard func(context.Context, Removal) problem.List
	// GuardChange says what forbids a change to components that stay, such as one that renames their workloads. Optional.
	GuardChange func(context.Context, Removal) problem.List
	// Findings reports what is inconsistent in a running installation. Optional.
	Findings func(*Live) problem.List
	// Import writes its block from the releases that another program installed. Optional.
	Import func(context.Context, *Import)
	// Hops lists the versions that an upgrade has to go through, the last included. Optional: without it, any upgrade is one hop.
	Hops func(from, to string, inventory *record.Inventory) []string
	// Mesh is set for a mesh, of which a config has at most one.
	Mesh Mesh
}

// Preset is the decoded block of a mesh or an add-on.
type Preset interface {
	// On is false when the block says `enabled: false`.
	On() bool
	// Offer checks the settings and fills in what others can use. Presets offer in the order of their registration.
	Offer(ctx context.Context, env *Env)
	// Components is called once all have offered and none has refused, for all presets at once.
	Components(ctx context.Context, env *Env) []component.Component
}

// Removal is what a Guard judges: all that a plan takes away.
type Removal struct {
	Cluster   kube.Reader
	Inventory *record.Inventory
	// Going lists this preset's components that are to be removed.
	Going []record.Entry
	// Changing lists those that are installed, stay and are written.
	Changing []record.Entry
	// Written are the objects that the same plan writes, as they will be.
	Written []object.Object
	// Goes reports whether a component, of any preset, is removed by the same plan.
	Goes func(name string) bool
	// Deletes reports whether the same plan deletes an object, as when a component that stays stops rendering it.
	Deletes func(object.Ref) bool
	// Staying are the components that the same plan keeps or installs. It is empty in an uninstall.
	Staying    []component.Component
	DeleteData bool
}
