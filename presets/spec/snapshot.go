package spec

import (
	"slices"

	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/yamldoc"
)

// Snapshot is all that a procedure decides from. It is plain values, so a procedure is tested with no cluster.
type Snapshot struct {
	Command Command
	Args    []string
	Flags   Flags
	// Config is the one that was last applied.
	Config *yamldoc.Doc
	// Inventory has the step that is under way, if there is one.
	Inventory *record.Inventory
	// Waves are the namespaces that an upgrade moves first, in order.
	Waves [][]string
	Observed
}

// Resumed returns the record that an unfinished run of this same command left, or nil.
func (s Snapshot) Resumed() *record.Step {
	if step := s.Inventory.Step; step != nil && Command(step.Command) == s.Command {
		return step
	}
	return nil
}

// Observed is what really runs in a cluster, whatever the config and the records say.
type Observed struct {
	ControlPlanes []ControlPlane
	// Follows says what each namespace's labels ask for, such as a tag. It is "" for one outside the mesh.
	Follows map[string]string
	// Workloads are read only for a command that moves proxies, and Trust only for one that rotates certificates.
	Workloads []restart.Workload
	Trust     Trust
}

// ControlPlane finds a revision by its name.
func (o Observed) ControlPlane(name string) (ControlPlane, bool) {
	at := slices.IndexFunc(o.ControlPlanes, func(plane ControlPlane) bool { return plane.Name == name })
	if at < 0 {
		return ControlPlane{}, false
	}
	return o.ControlPlanes[at], true
}

// Trust is the state of a mesh's certificates.
type Trust struct {
	// Fingerprints identifies each certificate in use, by its name.
	Fingerprints map[string]string
	// Lapsed is true when expiry has left no proxy a valid certificate.
	Lapsed bool
	// OldRoots names the pods that trust other roots than the published ones. Stopping counts such pods that are on their way out.
	OldRoots []string
	Stopping int
}
