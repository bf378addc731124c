package spec

import (
	"slices"

	"meshup/engine/problem"
	"meshup/engine/yamldoc"
)

// Procedure is what a command does: its phases, in order. A mesh writes one from a Snapshot, and writes nothing else.
// Every phase may be repeated, so a run that was killed is finished by the same command.
type Procedure struct {
	Title  string
	Phases []Phase
	// Args, From and To go in the cluster's record of the step, from which it is taken up again.
	Args     []string
	From, To string
	// Move is set by a procedure that begins an upgrade, and has it checked first. The way back never sets it.
	Move *Move
	// TakesFromFile lists the keys of the user's file that the step is about. All else comes from the config that was last applied.
	TakesFromFile []string
	// WayBack marks a procedure that gets away from a failure. What is already broken never holds it up.
	WayBack bool
	// Problems are shown with the plan, and Notes after a success.
	Problems problem.List
	Notes    []string
}

// Phase is one round of "edit the config, plan, apply, restart, observe".
type Phase struct {
	PhaseID
	Title string
	// Edit changes the config, in the cluster and in the user's file. It is nil for a phase that leaves it as it is.
	Edit Edit
	// Writes are the components that it may write. Removes names those that it takes away, if the config no longer has them.
	Writes  Scope
	Removes []string
	// Restarts are the workloads that it moves to their new proxy, once the components are in place.
	Restarts Selection
	// End is what must be seen in the cluster before the next phase begins, or the command says Done.
	End End

	// Undo is the way back if the phase fails, or "".
	Undo Command

	AllowDowngrade bool
	// KeepGoing restarts every batch, and goes on to the next phase, even if a workload is unhealthy.
	KeepGoing bool
	// FreesOnFailure clears the step's record even when the phase fails, since it leaves nothing half done.
	FreesOnFailure bool
	// NeedsPreviousPhase marks a phase that cannot be planned until the one before has run. It must need no chart that an earlier one does not.
	NeedsPreviousPhase bool
}

// PhaseID tells the presets which phase they are building for. Name also goes in the cluster's record.
type PhaseID struct {
	Command Command
	Name    string
}

// Edit is a change to a config, as plain data. Applying it twice is the same as applying it once.
type Edit interface {
	Apply(*yamldoc.Doc) (*yamldoc.Doc, error)
}

// Scope is a set of components. The zero value is empty.
type Scope struct {
	// Everything is the whole config, and Mesh the mesh's own components. AddOns are the installed add-ons that need the mesh.
	Everything, Mesh, AddOns bool
	// Named are further components of the mesh, and Except those to leave out.
	Named, Except []string
}

// Includes reports whether a component is in the scope.
func (s Scope) Includes(name string, ofMesh, tiedAddOn bool) bool {
	included := s.Everything || s.Mesh && ofMesh || s.AddOns && tiedAddOn || slices.Contains(s.Named, name)
	return included && !slices.Contains(s.Except, name)
}

// NeedsMesh refuses an Edit of a config whose block for a mesh is gone, or turned off.
func NeedsMesh(doc *yamldoc.Doc, key, title string) error {
	if IsOn(doc, key) {
		return nil
	}
	return problem.Problem{At: doc.At(nil), Cause: "no longer has " + title, Next: "put its block back, or get the cluster's config with `meshup import`"}
}
