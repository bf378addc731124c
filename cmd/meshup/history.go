package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"meshup/engine/problem"
	"meshup/presets/ops"
)

func (a *app) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "history [ID]", GroupID: groupOperate, Short: "Show who changed what, in the last 20 runs", Args: cobra.MaximumNArgs(1),
		Long:    "List the last 20 runs that wrote to the cluster. With a run's ID, also show how it changed the config.",
		Example: "  meshup history\n  meshup history 12",
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := runID(args)
			if err != nil {
				return err
			}
			runs, err := a.session().History(cmd.Context())
			if err != nil {
				return err
			}
			if id != 0 {
				runs = slices.DeleteFunc(runs, func(run ops.PastRun) bool { return run.ID != id })
			}

			switch {
			case id != 0 && len(runs) == 0:
				return problem.Problem{Object: "run " + args[0], Cause: "is not in the history", Next: "`meshup history` lists the runs that are"}
			case a.json():
				a.encodeIndented(struct {
					Runs []ops.PastRun `json:"runs"`
				}{runs}, "  ")
			case len(runs) == 0:
				a.say("No run is on record here.")
			default:
				a.printRuns(runs, id != 0)
			}
			return nil
		},
	}
}

func (a *app) printRuns(runs []ops.PastRun, withDiff bool) {
	a.say("%s", table("ID\tWHEN\tWHO\tCOMMAND\tOUTCOME\tCONFIG", rows(runs, func(run ops.PastRun) string {
		when := run.Started.Local().Format(time.DateTime)
		return fmt.Sprintf("%d\t%s\t%s\t%s\t%s\t%s", run.ID, when, run.Who, run.Command, run.Outcome, run.Changed())
	})))
	if withDiff && runs[0].Diff != "" {
		a.say("\n%s", strings.TrimSuffix(runs[0].Diff, "\n"))
	}
}

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo [ID]", GroupID: groupOperate, Short: "Go back to the config from before a run", Args: cobra.MaximumNArgs(1),
		Long: "Go back to the config from before a run, by default the last that changed it. It shows the plan and asks.\n" +
			"It deletes no data, and takes a mesh's version back by the canary's rollback.",
		Example: "  meshup undo\n  meshup undo 12 --dry-run",
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := runID(args)
			if err != nil {
				return err
			}
			intent, err := a.session().Undo(cmd.Context(), id, a.flags)
			if err != nil {
				return err
			}
			return a.change(cmd.Context(), intent)
		},
	}
	a.addWriteFlags(cmd)
	a.addRestartFlags(cmd)
	return cmd
}

// runID reads an optional ID. It is 0 when there is none.
func runID(args []string) (int, error) {
	if len(args) == 0 {
		return 0, nil
	}
	id, err := strconv.Atoi(args[0])
	if err != nil || id < 1 {
		return 0, problem.Problem{Object: strconv.Quote(args[0]), Cause: "is not a run's ID", Next: "`meshup history` lists them"}
	}
	return id, nil
}
