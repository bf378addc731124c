package spec

import (
	"meshup/engine/component"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
)

// Move is a mesh's way from one version to another.
type Move struct {
	From, To string
	// FromRevision and ToRevision are "" in a mesh that has none.
	FromRevision, ToRevision string
	// Proxies are the versions of the proxies that the move would replace. Some may trail From.
	Proxies []string
}

// PlannedMove is what the check before an upgrade judges.
type PlannedMove struct {
	Move
	Cluster   kube.Reader
	Inventory *record.Inventory
	// Config is the one that the change starts from, and Components are the mesh's as the plan leaves them.
	Config     *yamldoc.Doc
	Components []component.Component
	// Written are the objects that the plan writes, as they will be.
	Written []object.Object
}
