package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// Intent is something that the user wants done. Session.Plan turns it into a Change.
type Intent struct {
	// Command names it as the command line does, such as "apply" or "canary promote".
	Command string
	// Config is set when the intent is to apply a config, which screens may then edit.
	Config *config.Config
	Flags  Flags

	overrides bool
	rollBack  []string
	draft     func(ctx context.Context, c *Change) error
}

// Flags are the choices that loosen a safe default.
type Flags struct {
	Prune, AllowDowngrade, RollbackOnFailure, DeleteData bool
	// Accept names the checks to go on past.
	Accept []problem.Check
}

// Apply is the intent to make the cluster match a config. The config's file is saved first, if it was edited.
func Apply(cfg *config.Config, flags Flags) Intent {
	return Intent{Command: "apply", Config: cfg, Flags: flags, draft: func(_ context.Context, c *Change) error {
		c.config, c.phase = c.Intent.Config, &spec.Phase{AllowDowngrade: flags.AllowDowngrade}
		if flags.Prune {
			c.phase.Prune = func(record.Entry) bool { return true }
		}
		return nil
	}}
}

// RollBack is the intent to return components whose upgrade failed to their last good revision. The config stays as it is.
func RollBack(names []string) Intent {
	return Intent{Command: "roll back", rollBack: names, draft: func(_ context.Context, c *Change) error {
		c.phase = &spec.Phase{Title: "Roll back"}
		return nil
	}}
}

// Restart is the intent to restart workloads whose proxy is stale. Only in
// namespaces that are named does that include taking a proxy away.
func Restart(namespaces []string) Intent {
	return Intent{Command: "restart", draft: func(ctx context.Context, c *Change) error {
		for _, name := range namespaces {
			if found, err := c.world.Cluster.Get(ctx, object.Namespace(name)); err != nil {
				return err
			} else if found == nil {
				return problem.Problem{Object: "Namespace " + name, Cause: "does not exist", Next: "check its spelling; `meshup status` lists the meshed ones"}
			}
		}
		c.phase = &spec.Phase{Title: "Restart stale proxies", Restart: func(w restart.Workload) bool {
			return len(namespaces) == 0 && w.To != "" || slices.Contains(namespaces, w.Namespace)
		}}
		return nil
	}}
}

const commandUninstall = "uninstall"

// Uninstall is the intent to remove components, or whole blocks such as istio; with no names, all of them.
func Uninstall(names []string, flags Flags) Intent {
	return Intent{Command: commandUninstall, Flags: flags, draft: func(_ context.Context, c *Change) error {
		known := removable(c.world.Inventory.Components) // the removed ones too, so that a second run succeeds
		for _, name := range names {
			if !slices.Contains(known, name) {
				next := "name one of: " + strings.Join(known, ", ")
				if len(known) == 0 {
					next = "meshup has installed nothing here; `meshup import` and `meshup apply` take over what others did"
				}
				return problem.Problem{Object: name, Cause: fmt.Sprintf("is not installed on %s", c.Cluster.Context), Next: next}
			}
		}
		c.phase = &spec.Phase{Title: "Uninstall", Prune: func(entry record.Entry) bool {
			return len(names) == 0 || slices.Contains(names, entry.Name) || slices.Contains(names, blockName(entry))
		}}
		return nil
	}}
}

func blockName(entry record.Entry) string { return strings.TrimPrefix(entry.Owner, "addons.") }

// Perform is the intent to take a day-two step, with the config file if there is one, else the cluster's copy.
func Perform(procedure spec.Procedure, flags Flags) Intent {
	return Intent{Command: procedure.Command, Flags: flags, overrides: procedure.Overrides, draft: func(ctx context.Context, c *Change) error {
		return c.draftPhase(ctx, procedure)
	}}
}
