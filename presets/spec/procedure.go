package spec

import (
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/yamldoc"
)

// Procedure is a day-two step, such as a promotion or a certificate rotation.
type Procedure struct {
	// Command is how the user asks for it, without arguments, such as "canary promote".
	Command string
	// Owner is the key of its mesh. Only that mesh's components, and the installed ones tied to them, are planned.
	Owner string
	// Overrides is true for the way back, which may run while another step's record stands.
	Overrides bool
	// Next says what to do now. It is a pure function: it writes nothing, and may
	// be called again until the watches have caught up. It must cope with any
	// state that a killed run can leave.
	Next func(Snapshot) (*Phase, error)
}

// Snapshot is what a procedure decides from.
type Snapshot struct {
	// Doc is the user's file if there is one, else Applied.
	Doc *yamldoc.Doc
	// Applied is the config that the cluster keeps. It is nil if there is none.
	Applied *yamldoc.Doc
	// Live has the inventory, with the step under way if there is one.
	Live *Live
	// Proxies is nil when the cluster does not run the mesh.
	Proxies Proxies
}

// Phase is one round of "edit the config, plan, apply, restart".
type Phase struct {
	Title string
	// Doc is the config to apply and to store.
	Doc *yamldoc.Doc
	// Step has its Phase, From and To filled in. It is stored before the first write, presets
	// find it in Env.Inventory while the phase is planned, and it is cleared after the last phase.
	Step record.Step
	// Harmless phases clear that record even when they fail, as nothing is left half done.
	Harmless       bool
	AllowDowngrade bool
	// Hold names components to leave as they are in this phase.
	Hold []string
	// Prune picks, among the mesh's components that the config no longer has, those to remove. Optional.
	Prune func(record.Entry) bool
	// Restart picks, among workloads with a stale proxy, those to restart once the plan is applied. Optional.
	Restart func(restart.Workload) bool
	// RestartLater picks those that later phases will restart, for the preview. Optional.
	RestartLater func(restart.Workload) bool
	// KeepGoing restarts every batch, and goes on to the next phase, even if one is unhealthy.
	KeepGoing bool
	Warnings  problem.List
	// Later describes the phases to come, a line each, and Then makes the next of them. They run unasked.
	Later []string
	Then  func(Snapshot) (*Phase, error)
	// Undo is offered when the phase fails. Optional.
	Undo *Procedure
	// Notes are shown when it has succeeded.
	Notes []string
}
