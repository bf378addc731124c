package istio

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/kit/precheck"
	"meshup/presets/mesh/istio/upgradeaudit"
	"meshup/presets/spec"
)

// move asks for the check before an upgrade. A step that is taken up again has been through it.
func (c canary) move(stable, candidate slot) *spec.Move {
	if c.Resumed() != nil {
		return nil
	}
	move := &spec.Move{From: stable.Version, To: candidate.Version, FromRevision: stable.Name, ToRevision: candidate.Name}
	for _, w := range c.Workloads {
		for _, p := range w.From {
			if p.Revision == stable.Name && p.Version != "" && !w.Pinned() && !slices.Contains(move.Proxies, p.Version) {
				move.Proxies = append(move.Proxies, p.Version)
			}
		}
	}
	return move
}

// MovesBetween implements spec.Mesh. A revision that the applied config has was checked when it came.
func (mesh) MovesBetween(applied, wanted *yamldoc.Doc, inventory *record.Inventory) (moves []spec.Move) {
	before := layoutOf(applied, inventory)
	stable, _ := before.withRole(Stable)
	if _, installed := inventory.Entry(istiodName(stable.Name)); !installed {
		return nil
	}
	for _, candidate := range layoutOf(wanted, inventory).Slots {
		known, _ := before.named(candidate.Name)
		if known.Version != candidate.Version && versions.Older(stable.Version, candidate.Version) {
			moves = append(moves, spec.Move{From: stable.Version, To: candidate.Version, FromRevision: stable.Name, ToRevision: candidate.Name})
		}
	}
	return moves
}

// CheckMove implements spec.Mesh.
func (mesh) CheckMove(ctx context.Context, move spec.PlannedMove) problem.List {
	notes := precheck.Load(spec.Istio)
	reading := precheck.Read(ctx, move.Cluster, slices.Concat(upgradeaudit.Whole, notes.Kinds(move.From, move.To)))
	for _, kind := range upgradeaudit.Labelled {
		reading.List(ctx, kind, upgradeaudit.RevisionLabel)
	}
	for _, crd := range upgradeaudit.BoundedCRDs() {
		reading.Get(ctx, crd)
	}
	cluster, unread := reading.Wait()

	for kind, objects := range cluster.Objects {
		cluster.Objects[kind] = slices.DeleteFunc(objects, func(o object.Object) bool { return comesWithIstiod(o, move.Inventory) })
	}
	cluster.Settings = precheck.SettingsOf(slices.DeleteFunc(slices.Clone(move.Components), func(c component.Component) bool {
		entry, _ := move.Inventory.Entry(c.Name)
		return entry.Chart == "istiod" && c.Name != istiodName(move.ToRevision)
	}))
	return slices.Concat(
		unread,
		upgradeaudit.Audit(upgradeaudit.Upgrade{Move: move.Move, Objects: cluster.Objects, Written: move.Written, Bounds: notes.GatewayAPI}),
		notes.Judge(move.From, move.To, cluster, upgradeaudit.Findings(cluster, Read(move.Config).Namespace, runsAmbient(move.Inventory))),
	)
}

// comesWithIstiod reports an object of a revision's own release, such as the EnvoyFilters of older charts.
func comesWithIstiod(o object.Object, inventory *record.Inventory) bool {
	release, namespace := helm.Owner(o)
	return slices.ContainsFunc(inventory.Installed(), func(e record.Entry) bool {
		return e.Chart == "istiod" && e.Release == release && e.Namespace == namespace
	})
}
