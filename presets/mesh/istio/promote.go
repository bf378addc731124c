package istio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/versions"
	"meshup/engine/watch"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

// Promote makes the canary stable, and the stable one old-stable. The rest of
// the workloads restart, then the gateways, and then the canary tag goes.
func Promote() spec.Procedure {
	return procedure(commandPromote, func(s *stage) (*spec.Phase, error) {
		from, _ := s.WithRole(Stable)
		to, started := s.WithRole(Canary)
		switch {
		case s.resumed != nil:
			from, _ = s.named(s.resumed.From)
			if to, started = s.named(s.resumed.To); !started || from.Name == "" {
				return nil, refusal(fmt.Sprintf("the promotion under way is from %s to %s, and the file lacks one of them", s.resumed.From, s.resumed.To), "get the cluster's file with `meshup import`")
			}
		case !started:
			return nil, errNoCanary
		default:
			if old, exists := s.WithRole(OldStable); exists {
				return nil, refusal(old.Name+" is still old-stable", "run `meshup canary retire` first")
			}
			if err := s.canaryFault(to); err != nil {
				return nil, err
			}
		}
		s.set(from.path()+".role", OldStable)
		s.set(to.path()+".role", Stable)
		s.followStable(Canary)
		return s.move(move{
			title: fmt.Sprintf("Promote %s; %s becomes old-stable", to.Version, from.Version), from: from, to: to,
			spareTag: s.Tags.Canary, tagsMove: true, undo: new(Rollback()),
			moves: func(w restart.Workload) bool { return w.To == to.Name && w.From != "" },
			notes: []string{"`meshup canary retire` removes " + from.Name + "; until then `meshup canary rollback` goes back."},
		}), nil
	})
}

// Rollback gives every namespace its own labels back and restarts whatever
// moved. After a promotion it also gives the revisions their earlier roles.
func Rollback() spec.Procedure {
	return procedure(commandRollback, func(s *stage) (*spec.Phase, error) {
		stable, _ := s.WithRole(Stable)
		old, promoted := s.WithRole(OldStable)
		canary, started := s.WithRole(Canary)
		standing := s.Live.Inventory.Step
		m := move{from: canary, to: stable, spareTag: s.Tags.OldStable, keepGoing: true}
		switch {
		case standing != nil && standing.Command == commandRetire:
			return nil, refusal("revision "+standing.From+" is being retired, so there is no way back to it", "finish with `meshup canary retire`")
		case promoted && started:
			return nil, refusal("there is both a canary and an old-stable revision, so the way back is not clear", "edit the roles in the file, and run `meshup apply --allow-downgrade`")
		case promoted:
			m.from, m.to, m.tagsMove = stable, old, true
			s.set(old.path()+".role", Stable)
			s.set(stable.path()+".role", Canary)
		case standing != nil && (standing.Command == commandPromote || standing.Phase == tagsMoving):
			m.tagsMove = true
		case !started && standing == nil:
			return nil, refusal("there is nothing to roll back", "`meshup status` lists the revisions")
		}
		s.followStable(Canary, OldStable)
		m.title = "Roll back to " + m.to.Version
		m.moves = func(w restart.Workload) bool {
			return w.Underway || w.To != "" && w.To != m.from.Name && slices.Contains(strings.Split(w.From, ", "), m.from.Name)
		}
		if m.from.Name != "" {
			// The canary may be the very thing that is broken, so the way back must not wait for it.
			m.hold = []string{istiodName(m.from.Name), tagName(s.Tags.Canary)}
			m.notes = []string{m.from.Name + " is the canary again: shift to it once it is mended, or remove it with `meshup canary retire`."}
		}
		return s.move(m), nil
	})
}

// followStable ends every shift, the gateway's included.
func (s *stage) followStable(gatewayRoles ...string) {
	s.remove("shifted")
	if s.hasGateway() && slices.Contains(gatewayRoles, s.Gateway.Role) {
		s.remove("gateway.role")
	}
	if s.hasGateway() && s.Gateway.Values["revision"] != nil && s.Gateway.Values["revision"] != "" && s.Gateway.Values["revision"] != defaultName {
		s.remove("gateway.values.revision")
	}
}

// tagsMoving marks, in a step's record, that the stable tag is to change revision.
const tagsMoving = "tags"

// move is a promotion or a rollback.
type move struct {
	// spareTag is the tag whose role no revision has afterwards.
	spareTag            string
	title               string
	from, to            Revision
	tagsMove, keepGoing bool
	moves               func(restart.Workload) bool
	hold, notes         []string
	undo                *spec.Procedure
}

// move lays out the phases. Each decides from the cluster as it finds it, so a second run passes quickly over what the first finished.
func (s *stage) move(m move) *spec.Phase {
	step := record.Step{From: m.from.Name, To: m.to.Name}
	if m.tagsMove {
		step.Phase = tagsMoving
	}
	then := func(phase spec.Phase) func(spec.Snapshot) (*spec.Phase, error) {
		return func(snapshot spec.Snapshot) (*spec.Phase, error) {
			phase.Doc, phase.Step, phase.AllowDowngrade = snapshot.Doc, step, true
			return &phase, nil
		}
	}
	tidy := spec.Phase{Title: "Tidy the tags", Prune: isTag, Notes: m.notes}
	if !m.tagsMove {
		tidy.Hold = m.hold
	}
	// By now no workload depends on the outcome, so a broken canary must not leave the cluster locked to this step.
	tidy.Harmless = true
	gateways := spec.Phase{Title: "Move the gateways", Hold: m.hold, Restart: m.moves, KeepGoing: m.keepGoing, Undo: m.undo, Then: then(tidy)}
	first := &spec.Phase{
		Title: m.title, Step: step, AllowDowngrade: true, KeepGoing: m.keepGoing, Undo: m.undo, Then: then(gateways),
		// A new chart version rolls the gateway's pods, so it waits for the workloads too.
		Hold:    append([]string{GatewayName}, m.hold...),
		Restart: func(w restart.Workload) bool { return m.moves(w) && !w.Gateway }, RestartLater: m.moves,
		Later: []string{"the tag " + m.spareTag + " is removed, if it is there and nothing names it"},
	}
	if s.hasGateway() {
		first.Later = slices.Insert(first.Later, 0, "the gateway follows "+m.to.Name+", after the other workloads")
	}
	if m.tagsMove {
		first.Warnings = s.gatewaysThatRoll(m.from)
	}
	return first
}

// gatewaysThatRoll warns of Gateway API gateways and waypoints, which istiod rolls the moment their tag moves.
func (s *stage) gatewaysThatRoll(from Revision) (warnings problem.List) {
	kind := schema.GroupVersionKind{Group: gatewayapi.Group, Version: "v1", Kind: "Gateway"}
	for _, gateway := range watch.ByName(spec.Watched[object.Object](s.Live, kind, "")) {
		follows := object.Label(gateway, revLabel)
		if namespace := spec.WatchedOne[*corev1.Namespace](s.Live, object.Namespace(gateway.GetNamespace())); namespace != nil {
			follows = cmp.Or(follows, namespace.Labels[revLabel])
		}
		follows = cmp.Or(follows, defaultName)
		if !strings.HasPrefix(object.Text(gateway.Object, "spec", "gatewayClassName"), "istio") || follows != defaultName && follows != s.Tags.Stable {
			continue
		}
		cause := "follows the tag " + follows + ", so it rolls at once when that tag moves, outside the gated batches"
		if !versions.AtLeast(from.Version, "1.30.2") && (versions.Minor(from.Version) != "1.29" || !versions.AtLeast(from.Version, "1.29.5")) {
			cause += "; under istiod " + from.Version + " its old pods lose their routes meanwhile"
		}
		warnings = append(warnings, problem.Problem{
			Warning: true, Object: object.RefOf(gateway).String(), Cause: cause,
			Next: "to move it at a time of your choosing, first label it " + revLabel + "=" + from.Name,
		})
	}
	return warnings
}
