package change

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets/spec"
)

// These are the procedures that need no mesh to write them. Each has one phase.

func applying(intent Intent, inventory *record.Inventory) spec.Procedure {
	phase := spec.Phase{PhaseID: spec.PhaseID{Command: spec.Apply}, Writes: spec.Scope{Everything: true}, AllowDowngrade: intent.Flags.AllowDowngrade}
	if undone := intent.Undoes; undone != nil {
		phase.Removes = undone.Installed
		return spec.Procedure{
			Title: fmt.Sprintf("Go back to the config from before run %d", undone.Run), Phases: []spec.Phase{phase},
			Notes: []string{"Your own file is as it was. Take the change out of it too, or the next `meshup apply` brings it back."},
		}
	}
	if intent.Repairs {
		return spec.Procedure{Title: "Repair", Phases: []spec.Phase{phase}}
	}
	if intent.Flags.Prune {
		for _, entry := range inventory.Components {
			phase.Removes = append(phase.Removes, entry.Name)
		}
	}
	return spec.Procedure{Phases: []spec.Phase{phase}}
}

// uninstalling removes components, or whole blocks such as istio; with no names, all of them.
func uninstalling(names []string, now state) (spec.Procedure, error) {
	known := Removable(now.Inventory.Components) // the removed ones too, so that a second run succeeds
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		next := "name one of: " + strings.Join(known, ", ")
		if len(known) == 0 {
			next = "meshup has installed nothing here; `meshup import` and `meshup apply` take over what others did"
		}
		return spec.Procedure{}, problem.Problem{Object: name, Cause: "is not installed on " + now.Cluster.Context, Next: next}
	}

	var phase spec.Phase
	for _, entry := range now.Inventory.Components {
		if len(names) == 0 || slices.Contains(names, entry.Name) || slices.Contains(names, blockName(entry)) {
			phase.Removes = append(phase.Removes, entry.Name)
		}
	}
	return spec.Procedure{Title: "Uninstall", Phases: []spec.Phase{phase}}, nil
}

func blockName(entry record.Entry) string { return strings.TrimPrefix(entry.Owner, "addons.") }

// Removable lists the names that an uninstall takes: the entries' own, and their blocks'.
func Removable(entries []record.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, text.Line(entry.Name), text.Line(blockName(entry)))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// restarting restarts the workloads whose proxy is stale. Only in namespaces that are named does that include taking a proxy away.
func restarting(ctx context.Context, namespaces []string, now state) (spec.Procedure, error) {
	for _, name := range namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return spec.Procedure{}, problem.Problem{
				Cause: fmt.Sprintf("%q is not a namespace's name", name),
				Next:  "name whole namespaces, as in `meshup restart shop payments`; --leave-out spares a workload in them",
			}
		}
		found, err := now.Cluster.Get(ctx, object.Namespace(name))
		if err != nil {
			return spec.Procedure{}, err
		}
		if found == nil {
			return spec.Procedure{}, problem.Problem{
				Object: "Namespace " + name, Cause: "does not exist", Next: "check its spelling; `meshup status` lists the meshed ones",
			}
		}
	}
	stale := spec.Selection{Applications: true, Gateways: true, Namespaces: namespaces, Adds: true, Removes: len(namespaces) > 0}
	return spec.Procedure{Title: "Restart stale proxies", Phases: []spec.Phase{{Restarts: stale}}}, nil
}
