package change

import (
	"context"
	"maps"
	"slices"

	"meshup/engine/event"
	"meshup/engine/ledger"
	"meshup/engine/record"
	"meshup/engine/restart"
)

// recorder keeps meshup's records, and the user's file, in step with one phase.
type recorder struct {
	job   job
	phase *Phase
	// entries is the inventory as the components now stand, and saved as the cluster has it.
	entries, saved *record.Inventory
	step           *record.Step
	unproven       []record.Unproven
	// stored is the config that the phase has left in the cluster, if it wrote one. erased is true once the records are gone.
	stored *record.Config
	erased bool
}

func newRecorder(j job, phase *Phase) *recorder {
	recorded := phase.from.Inventory
	r := &recorder{job: j, phase: phase, entries: phase.ledger().Before(), saved: recorded, unproven: recorded.Unproven}
	if j.isStep() {
		r.step = new(*j.record)
		r.step.Phase = phase.Name
	}
	return r
}

// idle reports whether a phase leaves the cluster and its records as they are, and so needs no lock.
func (p *Phase) idle() bool {
	return !p.writes() && p.from.Inventory.Step == nil && p.configIsStored() && p.ledger().Current()
}

func (p *Phase) configIsStored() bool {
	wanted := p.built.Record
	return wanted == nil || sameConfig(wanted, p.from.stored)
}

func sameConfig(a, b *record.Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Text == b.Text && maps.Equal(a.Files, b.Files)
}

// begin stores what the phase is about to do. The step's record goes first: it is what tells a second run that the config may be the next one already.
// rolling are the workloads that the phase's writes themselves will set rolling.
func (r *recorder) begin(ctx context.Context, rolling []restart.Workload) error {
	for _, w := range rolling {
		r.unproven = withUnproven(r.unproven, w)
	}
	if !r.phase.idle() {
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	if err := r.saveFile(); err != nil {
		return err
	}
	if r.phase.configIsStored() {
		return nil
	}
	return r.saveConfig(ctx, r.phase.built.Record)
}

func (r *recorder) saveConfig(ctx context.Context, config *record.Config) error {
	err := record.Save(ctx, r.phase.from.Cluster, config.Object())
	if err == nil {
		r.stored = config
	}
	return err
}

func (r *recorder) saveFile() error {
	if r.job.Applies() {
		return r.job.base.Save()
	}
	if r.job.file == nil {
		return nil
	}
	file, err := r.job.editedFile(r.phase.index)
	if err != nil {
		return nil // the plan has said so, and went on only because this is the way back
	}
	return file.Save()
}

func (r *recorder) applied(outcomes []event.Outcome) { r.entries = r.phase.ledger().After(outcomes) }

func withUnproven(unproven []record.Unproven, w restart.Workload) []record.Unproven {
	if slices.ContainsFunc(unproven, func(u record.Unproven) bool { return u.Ref == w.Ref }) {
		return unproven
	}
	return append(slices.Clone(unproven), record.Unproven{Ref: w.Ref, Before: w.Before})
}

// proving stores which of the workloads that the phase is about have yet to pass. Other entries stay.
func (r *recorder) proving(ctx context.Context, about, unproven []restart.Workload) error {
	r.unproven = slices.DeleteFunc(slices.Clone(r.unproven), func(u record.Unproven) bool { return has(about, u.Ref) && !has(unproven, u.Ref) })
	for _, w := range unproven {
		r.unproven = withUnproven(r.unproven, w)
	}
	return r.save(ctx)
}

// forgetAllBut drops the entries of workloads that no longer exist.
func (r *recorder) forgetAllBut(existing []restart.Workload) {
	r.unproven = slices.DeleteFunc(slices.Clone(r.unproven), func(u record.Unproven) bool { return !has(existing, u.Ref) })
}

// end stores how the phase went. It works after an interrupt too, so that what did finish is on record.
func (r *recorder) end(ctx context.Context, outcomes []event.Outcome, stepIsOver bool) error {
	if r.phase.idle() && r.saved == r.phase.from.Inventory {
		return nil
	}
	ctx, cancel := evenIfInterrupted(ctx)
	defer cancel()
	if stepIsOver {
		r.step = nil
	}

	if r.job.Flags.DeleteData && len(r.entries.Components) == 0 {
		r.erased = true
		return record.Erase(ctx, r.phase.from.Cluster)
	}
	if err := r.save(ctx); err != nil || !r.cameToNothing(outcomes) {
		return err
	}
	return r.saveConfig(ctx, r.phase.from.stored)
}

// cameToNothing reports an apply that was rolled back with no part of it left. A colleague's next step must not start from its config.
func (r *recorder) cameToNothing(outcomes []event.Outcome) bool {
	ended := func(state event.State) bool {
		return slices.ContainsFunc(outcomes, func(o event.Outcome) bool { return o.State == state })
	}
	rolledBack := r.job.Applies() && r.job.Flags.RollbackOnFailure && ended(event.Failed)
	return rolledBack && r.phase.from.stored != nil && !ended(event.Done) && !ended(event.Stopped)
}

// inventory is the whole record as it should be now.
func (r *recorder) inventory() *record.Inventory {
	inventory := *r.entries
	inventory.Step, inventory.Unproven = r.step, r.unproven
	return &inventory
}

func (r *recorder) save(ctx context.Context) error {
	inventory := r.inventory()
	if ledger.Same(inventory, r.saved) {
		return nil
	}
	if err := record.Save(ctx, r.phase.from.Cluster, inventory.Object()); err != nil {
		return err
	}
	r.saved = inventory
	return nil
}
